//! The table of operations: each one's fields and reply. Dispatch and schemas both come from it.

use super::fields::{Fields, excerpt};
use super::groups::{Circumstances, Provider, Reading, Writing};
use super::{
    Call, compacting, conversation, flushing, housekeeping, organising, reading, recalling,
    retention,
};
use crate::error::{Error, Result};

fields! {
    struct Operation {
        op: String,
    }

    /// Runtimes put the session on every request; those that do not need one pass over it.
    struct AnySession {
        /// This request needs no session, and ignores one that is given.
        #[serde(rename = "session")]
        _session: Option<String>,
    }
}

macro_rules! operations {
    ($($module:ident::$op:ident($($name:ident: $group:ty),*) $(ignoring $ignored:ty)? => $reply:ty;)*) => {
        pub(super) fn dispatch(call: &Call<'_>, mut fields: Fields<'_>) -> Result<String> {
            let Operation { op } = fields.take()?;
            fields.check_messages()?;
            match op.as_str() {
                $(stringify!($op) => {
                    call.op.set(Some(stringify!($op)));
                    // All fields are read, and any stray one refused, before anything is done.
                    $(let $name: $group = fields.take()?;)*
                    $(fields.take::<$ignored>()?;)?
                    fields.finish(&op)?;
                    let reply: $reply = $module::$op(call, $($name),*)?;
                    call.reply(reply)
                })*
                _ => {
                    let known = [$(stringify!($op)),*].join(", ");
                    Err(Error::bad_request(format!("op: {} is none of {known}", excerpt(&op))))
                }
            }
        }

        #[cfg(feature = "schema")]
        pub(super) fn describe(generator: &mut super::schema::Generator) {
            $(
                let groups = vec![$(generator.group::<$group>(),)* $(generator.group::<$ignored>(),)?];
                generator.operation::<$reply>(stringify!($op), groups);
            )*
        }
    };
}

operations! {
    conversation::append(to: Writing, messages: conversation::Messages<'_>) => crate::Appended;
    conversation::filter(chunk: conversation::Chunk) ignoring AnySession => conversation::Filtered;
    conversation::reset(to: Writing, tail: conversation::Tail) => conversation::Written;
    conversation::rewind(to: Writing, destination: conversation::Destination) => conversation::Written;
    conversation::pop(to: Writing) => conversation::Withdrawn;
    housekeeping::housekeep(occasion: housekeeping::Occasion, at: Circumstances, provider: Provider, means: housekeeping::Means, sequel: housekeeping::Sequel<'_>) => housekeeping::NextStep;
    housekeeping::read_error(error: housekeeping::ProviderError) ignoring AnySession => housekeeping::ErrorRead;
    flushing::check(to: Writing, at: Circumstances, provider: Provider) => crate::Verdict;
    flushing::begin_flush(to: Writing, at: Circumstances, provider: Provider, beginning: flushing::Beginning) => crate::Begun;
    flushing::remember(to: Writing, note: flushing::Note) => flushing::Remembered;
    flushing::end_flush(to: Writing, ending: flushing::Ending) => reading::OneRow;
    compacting::plan_compaction(to: Writing, at: Circumstances, provider: Provider, urgency: compacting::Urgency) => compacting::Planned;
    compacting::compact(to: Writing, at: Circumstances, urgency: compacting::Urgency, summaries: compacting::Summaries) => crate::Compaction;
    reading::row(of: Reading) => reading::OneRow;
    reading::transcript(of: Reading, page: reading::Page, silence: reading::Silence, brevity: reading::Brevity) => reading::Entries;
    reading::context(of: Reading, page: reading::Page, scope: reading::Scope, brevity: reading::Brevity) => reading::Entries;
    recalling::recall(of: recalling::Asker, question: recalling::Question, bounds: recalling::Bounds) => crate::Recalled;
    recalling::answer_recall(of: recalling::Asker, asked: recalling::Asked<'_>, bounds: recalling::Bounds) => recalling::Answer;
    recalling::tool(which: recalling::WhichTool) ignoring AnySession => recalling::Definition;
    recalling::memory(of: recalling::Asker, budget: recalling::Budget) => recalling::Memory;
    organising::describe(to: Writing, description: organising::Description) => reading::OneRow;
    organising::sessions(filter: organising::Filter) ignoring AnySession => organising::Sessions;
    organising::fork(from: Writing, fork: organising::Fork) => reading::OneRow;
    organising::branches(of: Reading) => organising::Branches;
    organising::usage(of: organising::Spender) => organising::Totals;
    reading::flushes(of: Reading) => reading::Flushes;
    reading::notes(of: Reading, flush: reading::OfFlush) => crate::FlushNotes;
    reading::compactions(of: Reading) => reading::Compactions;
    reading::events(stretch: reading::Stretch) => reading::EventPage;
    retention::erase(erasure: retention::Erasure) => crate::Erased;
    retention::prune(choice: retention::Choice) => retention::PrunedSessions;
}
