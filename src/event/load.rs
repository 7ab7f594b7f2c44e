//! The size of a context, and what a provider's reports have shown of it.
//!
//! A context has three figures. Its *estimate* is OpenClaw's. Its *extra* tokens are those that its
//! messages have beyond that: all of a system message, the density of a table, the pages of a file.
//! *Overhead* is what a report counts that belongs to no message.

use serde::{Deserialize, Serialize};

/// What a message has beyond its estimate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extra {
    pub tokens: u64,
    /// It may have any number more, which only a report can show.
    pub is_opaque: bool,
}

/// The size of a context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Load {
    /// The estimate of all of it.
    pub estimate: u64,
    pub bytes: u64,
    /// The latest valid report, or 0.
    pub reported: u64,
    /// The estimate of what follows that report.
    pub unreported: u64,
    /// Stored from version 2 on, after the other facts.
    #[serde(skip)]
    pub extras: Extras,
}

/// The extra tokens of a context's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// Those that are in the latest valid report.
    pub reported: u64,
    /// Those of what follows it.
    pub unreported: Extra,
    /// The overhead that reports showed before they were last voided.
    pub earlier_overhead: u64,
    /// The last two reports were both far below the estimate, and the second had grown. It is then
    /// the estimate that is wrong, as it is of small images.
    pub runs_low: bool,
}

impl Load {
    /// The load of an empty context, for a model that was seen to have this overhead.
    pub(crate) fn beside(earlier_overhead: u64) -> Self {
        Self { extras: Extras { earlier_overhead, ..Extras::default() }, ..Self::default() }
    }

    pub(crate) fn add(&mut self, tokens: u64, extra: Extra, bytes: u64, report: u64) {
        let (had_report, overhead) = (self.reported > 0, self.last_overhead());
        let was_low = self.is_report_low();
        self.estimate = self.estimate.saturating_add(tokens);
        self.bytes = self.bytes.saturating_add(bytes);
        self.unreported = self.unreported.saturating_add(tokens);
        let since = &mut self.extras.unreported;
        since.tokens = since.tokens.saturating_add(extra.tokens);
        since.is_opaque |= extra.is_opaque;
        if report == 0 {
            return;
        }
        // What a report grew by belongs to the messages. A first report has none before it to
        // compare with, so there they get only what they are known to have, unless one is opaque.
        let unexplained = report.saturating_sub(self.estimate).saturating_sub(overhead);
        self.extras.reported = match had_report || since.is_opaque {
            true => unexplained,
            false => unexplained.min(since.tokens),
        };
        let has_grown = report > self.reported;
        (self.reported, self.unreported, self.extras.unreported) = (report, 0, Extra::default());
        self.extras.runs_low = was_low && has_grown && self.is_report_low();
    }

    /// Undoes the [`Self::add`] of a message that is not opaque, and that no report has covered.
    pub(crate) fn take_unreported(&mut self, tokens: u64, extra: u64, bytes: u64) {
        self.estimate = self.estimate.saturating_sub(tokens);
        self.bytes = self.bytes.saturating_sub(bytes);
        self.unreported = self.unreported.saturating_sub(tokens);
        self.extras.unreported.tokens = self.extras.unreported.tokens.saturating_sub(extra);
    }

    /// Whether the latest report is under 60% of the estimate of the same messages.
    pub(crate) fn is_report_low(&self) -> bool {
        let estimate = self.estimate.saturating_sub(self.unreported);
        self.reported > 0 && self.reported.saturating_mul(5) < estimate.saturating_mul(3)
    }

    /// The latest report and the estimate of what follows it.
    pub(crate) fn projected(&self) -> u64 {
        self.reported.saturating_add(self.unreported)
    }

    /// All that counts toward what is due: the projected tokens, and the extra ones not in them.
    pub(crate) fn total(&self) -> u64 {
        self.projected().saturating_add(self.extras.unreported.tokens)
    }

    /// What the latest report counts beyond the messages: the system prompt and the tools.
    pub(crate) fn overhead(&self) -> u64 {
        self.projected().saturating_sub(self.estimate).saturating_sub(self.extras.reported)
    }

    /// The overhead that was last seen, even if that report is void.
    pub(crate) fn last_overhead(&self) -> u64 {
        if self.reported > 0 { self.overhead() } else { self.extras.earlier_overhead }
    }
}
