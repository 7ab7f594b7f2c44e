//! Which sentences are worth quoting, and how several of them become one point.

use super::cues::{Cue, Words};
use super::point::{Kind, Point};
use super::prose::{self, Block};
use crate::message::estimate;

/// A passage takes no further sentence once it has this many tokens.
pub(super) const PASSAGE_TOKENS: u64 = 100;

/// The sentences that tell something and can stand alone.
pub(super) fn statements(block: Block) -> impl Iterator<Item = (String, Words)> {
    block.sentences.into_iter().filter_map(|sentence| {
        let words = Words::of(&sentence);
        // What a trailing colon leads to was code or a call, and is gone.
        let stem = sentence.trim_end_matches(prose::is_colon);
        let dangles =
            stem.len() < sentence.len() && !words.has(Cue::Reason) && !words.is_decision();
        (!dangles && !is_filler(&words, 2) && !prose::is_question(&sentence))
            .then(|| (stem.to_owned(), words))
    })
}

pub(super) fn is_filler(words: &Words, least: usize) -> bool {
    let count = words.count();
    count < least || count < 8 && !words.is_specific() && words.has(Cue::Courtesy)
}

/// The leading `sentences` as one point.
pub(super) fn passage(kind: Kind, sentences: impl IntoIterator<Item = String>) -> Option<Point> {
    let mut tokens = 0;
    let text = prose::join(sentences.into_iter().take_while(|sentence| {
        let has_room = tokens < PASSAGE_TOKENS;
        tokens += estimate(sentence);
        has_room
    }));
    let text = text.trim_end_matches(prose::is_colon);
    (!text.is_empty()).then(|| Point::new(kind, text))
}
