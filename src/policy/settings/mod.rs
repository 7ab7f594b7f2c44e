//! The settings and their defaults. `docs/settings.md` lists the keys.

mod byte_size;
#[cfg(feature = "openai")]
mod credentials;
mod document;
mod model_names;
mod node;
mod parse;
pub(crate) mod providers;
mod variables;

use std::time::Duration;

use chrono::{DateTime, FixedOffset, Local};
use chrono_tz::Tz;

use self::providers::Providers;
use crate::view::repair::RepairSettings;

/// The settings that say when flushes and compactions are due, and how they are made. Use the
/// defaults, or read them from JSON5 with [`Settings::parse`] or [`Settings::load`].
///
/// ```
/// let settings = turnstore::Settings::parse(
///     "{agents: {defaults: {compaction: {policy: 'percent', memoryFlush: {file: 'MEMORY.md'}}}}}",
/// )?;
/// # Ok::<(), turnstore::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Without this, a compaction is due only when the context overflows.
    pub(crate) compacts_early: bool,
    pub(crate) policy: Policy,
    pub(crate) reserve_tokens: u64,
    /// The active bytes from which a compaction is due. 0 is never.
    pub(crate) byte_limit: u64,
    pub(crate) repair: RepairSettings,
    pub(crate) percent: PercentSettings,
    pub(crate) flush: FlushSettings,
    pub(crate) trim: TrimSettings,
    pub(crate) summary: SummarySettings,
    pub(crate) timezone: Option<Tz>,
    pub(crate) providers: Providers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Reserve,
    Percent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PercentSettings {
    pub flush: u64,
    pub compact: u64,
    pub min_messages: u64,
    pub cooldown_seconds: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FlushSettings {
    pub enabled: bool,
    pub model: Option<String>,
    pub soft_threshold_tokens: u64,
    pub byte_guard: u64,
    /// `MEMORY.md` rather than a file for each day.
    pub single_file: bool,
    pub prompt: Option<String>,
    pub system_prompt: Option<String>,
    pub timeout: Duration,
    pub max_rounds: u64,
    /// Whether notes are read back to whoever has only a runtime's access.
    pub runtime_reads_notes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TrimSettings {
    pub keep_newest: u64,
    pub shorten_after: u64,
    pub shorten_over_tokens: u64,
    pub shorten_to_tokens: u64,
    pub empty_after: u64,
    /// The tools whose calls and results are not trimmed.
    pub exempt_tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SummarySettings {
    pub model: Option<String>,
    /// OpenClaw's `compaction.model`. It may name a model that only OpenClaw can call, so it is
    /// used only where `model` is unset and it can be reached.
    pub host_model: Option<String>,
    /// The size to aim for, as a percentage of the compaction threshold.
    pub target_percent: u64,
    /// What an automatic compaction must free, as a percentage of the projected tokens.
    pub min_progress_percent: u64,
    /// `keep_first` and `keep_always` count user turns rather than rounds.
    pub counts_turns: bool,
    pub keep_first: u64,
    pub keep_always: u64,
    /// What is protected is not the default, so it holds for as long as it ends the need to compact.
    pub has_own_protections: bool,
    pub segment_tokens: u64,
    /// The size of a summary, as a percentage of its segment.
    pub size_percent: u64,
    /// The size of the merged summaries, as a percentage of the target.
    pub merge_percent: u64,
    pub quote_tokens: u64,
    /// The most that the list of names takes, as a percentage of the target.
    pub names_percent: u64,
    pub last_resort: bool,
    pub last_resort_rounds: Vec<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            compacts_early: true,
            policy: Policy::Reserve,
            reserve_tokens: 20_000,
            // Anthropic takes a request of 32 MB, and the next result has to fit too.
            byte_limit: 24 << 20,
            repair: RepairSettings::default(),
            percent: PercentSettings {
                flush: 85,
                compact: 90,
                min_messages: 10,
                cooldown_seconds: 300,
            },
            flush: FlushSettings {
                enabled: true,
                model: None,
                soft_threshold_tokens: 4000,
                byte_guard: 2 << 20,
                single_file: false,
                prompt: None,
                system_prompt: None,
                timeout: Duration::from_secs(180),
                max_rounds: 8,
                runtime_reads_notes: true,
            },
            trim: TrimSettings {
                keep_newest: 3,
                shorten_after: 5,
                shorten_over_tokens: 2000,
                shorten_to_tokens: 200,
                empty_after: 15,
                exempt_tools: vec!["skill".to_owned()],
            },
            summary: SummarySettings {
                model: None,
                host_model: None,
                target_percent: 50,
                min_progress_percent: 10,
                counts_turns: false,
                keep_first: 20,
                keep_always: 10,
                has_own_protections: false,
                segment_tokens: 8000,
                size_percent: 10,
                merge_percent: 25,
                quote_tokens: 300,
                names_percent: 20,
                last_resort: true,
                last_resort_rounds: vec![5, 2, 1],
            },
            timezone: None,
            providers: Providers::default(),
        }
    }
}

impl Settings {
    /// Whether an agent or its runtime may read saved notes back, and not only an administrator.
    /// This is the setting `memoryFlush.runtimeReadsNotes`, which is true by default.
    pub fn runtime_reads_notes(&self) -> bool {
        self.flush.runtime_reads_notes
    }

    /// A time as the user's clock shows it.
    pub(crate) fn local(&self, time_ms: i64) -> DateTime<FixedOffset> {
        let time = crate::view::time(time_ms);
        match self.timezone {
            Some(zone) => time.with_timezone(&zone).fixed_offset(),
            None => time.with_timezone(&Local).fixed_offset(),
        }
    }

    pub(crate) fn is_past_byte_limit(&self, active_bytes: u64) -> bool {
        self.byte_limit > 0 && active_bytes >= self.byte_limit
    }
}
