//! The requests from which sequences are drawn.

use proptest::prelude::*;
use turnstore::{Compact, FlushOutcome, FlushPhase};

use crate::support::{call, filler, reply, result, user};

pub const OWNERS: [&str; 2] = ["one", "two"];

#[derive(Clone, Debug)]
pub enum Request {
    Append(Vec<String>),
    Begin(FlushPhase),
    Whisper,
    Remember,
    CompactFlush,
    End(FlushOutcome),
    Compact(Compact),
    /// Each of these counts back from the newest revision.
    Cut(u64),
    Reset(Option<u64>),
    Rewind(u64),
    Pop,
    Wait,
    /// Appends a text that no other message has.
    Confide,
    /// Erases one message, counted back from the newest, and every text that has been confided,
    /// each through the session to which it was confided.
    Erase(usize),
    /// Of another session, which has just been written to.
    PruneOther,
    /// Of the session, and all that it was forked from.
    Prune,
    /// Sends an earlier write again under its key, counted back from the newest.
    Retry(usize),
    Restart,
    /// Gives it one of a few owners, and a title.
    Describe(&'static str),
    /// Forks it at a revision counted back from the newest, and goes on in the fork.
    Fork(u64),
}

/// Few ids, so that calls go unanswered and results come late, twice or unasked.
fn messages() -> impl Strategy<Value = Vec<String>> {
    let id = || prop::sample::select(&["a", "b", "c"][..]);
    let size = || prop::sample::select(&[1, 60, 300, 2100][..]).prop_map(filler);
    let one = prop_oneof![
        3 => size().prop_map(|text| vec![user(&text)]),
        2 => size().prop_map(|text| vec![reply(&text[..text.len().min(1200)])]),
        1 => Just(vec![reply("NO_REPLY")]),
        8 => (id(), size()).prop_map(|(id, text)| vec![call(&[id], "edit", id), result(id, &text)]),
        1 => (id(), id()).prop_map(|(a, b)| vec![call(&[a, b], "read", "f")]),
        1 => (id(), size()).prop_map(|(id, text)| vec![result(id, &text)]),
    ];
    prop::collection::vec(one, 1..12).prop_map(|groups| groups.concat())
}

pub fn request() -> impl Strategy<Value = Request> {
    use {FlushOutcome::*, FlushPhase::*};
    prop_oneof![
        10 => messages().prop_map(Request::Append),
        5 => prop::sample::select(&[Preflight, PostReply][..]).prop_map(Request::Begin),
        3 => Just(Request::Whisper),
        1 => Just(Request::Remember),
        1 => Just(Request::CompactFlush),
        4 => prop::sample::select(&[Completed, Completed, Failed, Interrupted][..]).prop_map(Request::End),
        5 => prop::sample::select(&[Compact::Automatic, Compact::Manual][..]).prop_map(Request::Compact),
        1 => (0..20u64).prop_map(Request::Cut),
        1 => prop::option::of(0..20u64).prop_map(Request::Reset),
        3 => (0..30u64).prop_map(Request::Rewind),
        2 => Just(Request::Pop),
        1 => Just(Request::Wait),
        3 => Just(Request::Confide),
        2 => (0..30usize).prop_map(Request::Erase),
        1 => prop::sample::select(vec![Request::PruneOther, Request::PruneOther, Request::Prune]),
        4 => (0..12usize).prop_map(Request::Retry),
        1 => Just(Request::Restart),
        2 => prop::sample::select(&OWNERS[..]).prop_map(Request::Describe),
        3 => prop_oneof![Just(0), 0..12u64].prop_map(Request::Fork),
    ]
}
