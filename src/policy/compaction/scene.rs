//! The view that is being compacted, with its content and the rules for it.

use super::rounds::Rounds;
use crate::message::{ToolCall, ToolResult};
use crate::policy::counter::Counter;
use crate::policy::settings::Settings;
use crate::projection::context::Slot;
use crate::view::calls::plain_name;
use crate::view::entry::Entry;
use crate::view::ties::{PartAt, Ties};

/// The view that is being compacted, and the rules for it.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub slots: &'a [Slot],
    /// One for each slot.
    pub entries: &'a [Entry],
    pub ties: &'a Ties,
    pub rounds: &'a Rounds,
    pub settings: &'a Settings,
    pub counter: &'a Counter,
}

impl<'a> Scene<'a> {
    pub(super) fn call(&self, at: PartAt) -> Option<&'a ToolCall> {
        self.entries[at.0].calls().get(self.ties.part(at).call()?.position)
    }

    /// The results in a slot, each with the call that it answers.
    pub(super) fn results(
        &self,
        index: usize,
    ) -> impl Iterator<Item = (&'a ToolResult, Option<&'a ToolCall>)> {
        let calls = self.ties.calls_answered(index).map(|call| self.call(call?));
        self.entries[index].parsed().results.iter().zip(calls)
    }

    /// Whether the settings exempt this tool from trimming.
    pub(super) fn is_exempt(&self, tool: &str) -> bool {
        let tool = plain_name(tool);
        self.settings.trim.exempt_tools.iter().any(|exempt| plain_name(exempt) == tool)
    }

    pub(super) fn is_exempt_result(&self, result: &ToolResult, call: Option<&ToolCall>) -> bool {
        call.map(|call| &call.name).or(result.tool.as_ref()).is_some_and(|it| self.is_exempt(it))
    }

    /// Whether a slot holds the definitions that a tool search found, or an exempt tool's result.
    pub(super) fn holds_what_was_loaded(&self, index: usize) -> bool {
        let is_exempt = |(result, call): (&ToolResult, Option<_>)| {
            call.is_some() && !result.is_error && self.is_exempt_result(result, call)
        };
        self.entries[index].parsed().loads_tools || self.results(index).any(is_exempt)
    }
}
