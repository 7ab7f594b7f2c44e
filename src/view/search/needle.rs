//! Matching text without regard to case or spacing, and quoting the match.

use std::fmt;
use std::ops::Range;

use memchr::memmem::Finder;

use crate::error::{Error, Result};

/// The characters that an excerpt has on each side of its match.
const MARGIN_CHARS: usize = 50;
/// A longer match is quoted only this far.
const MATCH_CHARS: usize = 200;

pub(crate) struct Needle {
    finder: Finder<'static>,
    /// Kept between texts to save allocating.
    folded: String,
}

/// What is searched for is often a secret, so it stays out of logs.
impl fmt::Debug for Needle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Needle").finish_non_exhaustive()
    }
}

impl Needle {
    pub(crate) fn new(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::bad_request("the text to search for is blank"));
        }
        let mut folded = String::new();
        text.chars().for_each(|c| fold(c, &mut folded));
        Ok(Self { finder: Finder::new(&folded).into_owned(), folded })
    }

    /// The first match with its surroundings, and where in them it is.
    pub(crate) fn excerpt(&mut self, text: &str) -> Option<(String, Range<usize>)> {
        self.folded.clear();
        text.chars().for_each(|c| fold(c, &mut self.folded));
        let start = self.finder.find(self.folded.as_bytes())?;
        let end = start + self.finder.needle().len();

        // Folding changes lengths, so the place in `text` is found by folding it again.
        let mut found = 0..text.len();
        self.folded.clear();
        for (at, c) in text.char_indices() {
            if self.folded.len() <= start {
                found.start = at;
            }
            fold(c, &mut self.folded);
            if self.folded.len() >= end {
                found.end = at + c.len_utf8();
                break;
            }
        }
        Some(quote(text, found))
    }
}

fn fold(c: char, folded: &mut String) {
    match c {
        _ if c.is_whitespace() => folded.extend((!folded.ends_with(' ')).then_some(' ')),
        _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
        // Its lower case is an i with a second dot, which nobody types.
        'İ' => folded.push('i'),
        // Passing through upper case joins ß with ss, and ς with σ.
        _ => folded
            .extend(c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)),
    }
}

pub(super) fn quote(text: &str, found: Range<usize>) -> (String, Range<usize>) {
    let forward = |from: usize, chars: usize| {
        text[from..].char_indices().nth(chars).map_or(text.len(), |(at, _)| from + at)
    };
    let before = text[..found.start].char_indices().rev().take(MARGIN_CHARS);
    let from = before.last().map_or(0, |(at, _)| at);
    let end = found.end.min(forward(found.start, MATCH_CHARS));
    let to = forward(end, MARGIN_CHARS);
    let (opening, closing) =
        (if from > 0 { "…" } else { "" }, if to < text.len() { "…" } else { "" });
    let matched = opening.len() + found.start - from..opening.len() + end - from;
    (format!("{opening}{}{closing}", &text[from..to]), matched)
}
