//! From settings, a window and a provider's plan to the numbers at which things fall due.

use super::check::{Check, Persists};
use super::settings::{Policy, Settings};

/// The values that the settings give for one context window. A memory provider is shown them before
/// it makes its plan, which can override them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostValues {
    /// The size of the model's context window, in tokens.
    pub window: u64,
    /// How many tokens below the window the compaction threshold is, when the setting
    /// `policy` is `reserve`, as it is by default. It is at most a quarter of the window.
    pub reserve_tokens: u64,
    /// How many tokens below the compaction threshold the flush threshold is, when the setting
    /// `policy` is `reserve`. It is at most half of the compaction threshold.
    pub soft_threshold_tokens: u64,
    /// The size of the context's JSON, in bytes, at which a flush is due whatever its tokens. 0
    /// means never.
    pub force_flush_transcript_bytes: u64,
    /// The only model that a flush may call, as `provider/model`. `None` if the settings name none.
    pub model: Option<String>,
}

impl HostValues {
    pub(crate) fn resolve(settings: &Settings, window: u64) -> Self {
        let reserve_tokens = settings.reserve_tokens.min(window / 4);
        Self {
            window,
            reserve_tokens,
            soft_threshold_tokens: settings
                .flush
                .soft_threshold_tokens
                .min((window - reserve_tokens) / 2),
            force_flush_transcript_bytes: settings.flush.byte_guard,
            model: settings.flush.model.clone(),
        }
    }
}

/// Each is reached at `projected >= threshold`, and one of 0 or less never is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Thresholds {
    /// With the plan's overrides applied.
    pub values: HostValues,
    pub flush_at: i64,
    pub compact_at: i64,
    pub overflow_at: u64,
}

impl Thresholds {
    pub(crate) fn resolve(settings: &Settings, check: &Check) -> Self {
        let mut values = HostValues::resolve(settings, check.window);
        let plan = &check.plan;
        if settings.flush.enabled && plan.persists != Persists::None {
            values = HostValues {
                window: check.window,
                reserve_tokens: plan.reserve_tokens.unwrap_or(values.reserve_tokens),
                soft_threshold_tokens: plan
                    .soft_threshold_tokens
                    .unwrap_or(values.soft_threshold_tokens),
                force_flush_transcript_bytes: plan
                    .force_flush_transcript_bytes
                    .unwrap_or(values.force_flush_transcript_bytes),
                model: plan.model.clone().or(values.model),
            };
        }
        let window = i128::from(check.window);
        let (flush_at, compact_at) = match settings.policy {
            Policy::Reserve => {
                let compact_at = window - i128::from(values.reserve_tokens);
                (compact_at - i128::from(values.soft_threshold_tokens), compact_at)
            }
            // The flush starts above its share of the window, and the compaction at its own.
            Policy::Percent => (
                window * i128::from(settings.percent.flush) / 100 + 1,
                (window * i128::from(settings.percent.compact) + 99) / 100,
            ),
        };
        let compact_at =
            check.server_threshold.map_or(compact_at, |server| compact_at.max(server.into()));
        let overflow_at = compact_at + ((window - compact_at).max(0) + 1) / 2;
        let narrow = |tokens: i128| tokens.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Self {
            values,
            flush_at: narrow(flush_at),
            compact_at: narrow(compact_at),
            overflow_at: if compact_at > 0 { narrow(overflow_at) as u64 } else { check.window },
        }
    }

    pub(crate) fn is_overflowing(&self, projected: u64) -> bool {
        self.compact_at > 0 && projected >= self.overflow_at
    }
}

pub(crate) fn reaches(projected: u64, threshold: i64) -> bool {
    threshold > 0 && projected >= threshold as u64
}
