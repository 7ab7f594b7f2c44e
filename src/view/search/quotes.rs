//! Recognising the pieces of a text in others, as a summary or a note quotes them.

use foldhash::HashSet;

/// This many words in a row are a quotation, and so is a whole sentence of half as many.
pub(super) const RUN: usize = 6;
/// A text with fewer words than that counts whole, if they have this many bytes.
const LEAST_BYTES: usize = 5;

/// The hash of each run of words. Case, spacing and punctuation do not count.
#[derive(Default)]
pub(super) struct Quotes {
    runs: HashSet<u64>,
    hasher: foldhash::quality::RandomState,
}

/// A path or an address is one word. Where scripts put no spaces between words, each character is one.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let stands_alone = |c: char| matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}');
    let pieces = text.split_whitespace().flat_map(move |run| run.split_inclusive(stands_alone));
    pieces.map(|it| it.trim_matches(|c: char| !c.is_alphanumeric())).filter(|word| !word.is_empty())
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split(['\n', '。', '！', '？']);
    lines.flat_map(|it| it.split(". ")).flat_map(|it| it.split("! ")).flat_map(|it| it.split("? "))
}

impl Quotes {
    fn hash(&self, value: impl std::hash::Hash) -> u64 {
        std::hash::BuildHasher::hash_one(&self.hasher, value)
    }

    fn hashes(&self, text: &str) -> Vec<u64> {
        words(text).map(|word| self.hash(word.to_lowercase())).collect()
    }

    pub(super) fn add(&mut self, text: &str) {
        for sentence in sentences(text) {
            let words = self.hashes(sentence);
            for run in words.windows(words.len().clamp(RUN / 2, RUN)) {
                self.runs.insert(self.hash(run));
            }
        }
    }

    /// For a text that is all of its message.
    pub(super) fn add_if_short(&mut self, text: &str) {
        let all = self.hashes(text);
        if all.len() < RUN && words(text).map(str::len).sum::<usize>() >= LEAST_BYTES {
            self.runs.insert(self.hash(&all[..]));
        }
    }

    /// The bytes of the first quotation in `text`.
    pub(super) fn find(&self, text: &str) -> Option<std::ops::Range<usize>> {
        let all = self.hashes(text);
        let (first, length) = (0..all.len()).find_map(|first| {
            let is_known =
                |length: &usize| self.runs.contains(&self.hash(&all[first..first + length]));
            Some((first, (1..=RUN.min(all.len() - first)).find(is_known)?))
        })?;
        let start = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
        let (first, last) = words(text).nth(first).zip(words(text).nth(first + length - 1))?;
        Some(start(first)..start(last) + last.len())
    }
}
