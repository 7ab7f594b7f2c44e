//! The requests of a compaction.

use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::Call;
use super::groups::{Circumstances, Provider, Text, Writing};
use crate::error::{Error, Result};
use crate::ids::Revision;
use crate::message::Spent;
use crate::policy::check::{Check, FlushPlan};
use crate::policy::compaction::Compact;
use crate::policy::compaction::commit::RUNTIME;
use crate::policy::compaction::cut::Cut;
use crate::store::command::compacting::{Returned, Ticket};
use crate::view::records::Compaction;

fields! {
    /// Why a compaction is asked for.
    #[derive(Clone, Copy, Serialize)]
    struct Urgency {
        /// Compact only if that is due, and frees a tenth of the projected tokens or ends an
        /// overflow. The default is false, which compacts whether or not it is due.
        automatic: Option<bool>,
        /// Set this if the provider has refused the context as too long. The compaction then frees
        /// enough to go on, whatever turnstore's own count says.
        #[serde(skip_serializing_if = "Option::is_none")]
        overflow: Option<bool>,
        /// With `overflow`, the number of tokens that the provider counted in the request that it
        /// refused.
        #[serde(skip_serializing_if = "Option::is_none")]
        tokens: Option<u64>,
    }

    /// The summaries of a compaction, if the caller has written them.
    struct Summaries {
        /// The `plan` that `plan_compaction` returned. Or, in a request with `window`, your memory
        /// provider's plan for a flush.
        plan: Option<EitherPlan>,
        /// With a `plan` from `plan_compaction`, one summary for each of its segments, in order.
        summaries: Option<Vec<Text>>,
        /// The name that is recorded as the author of `summaries`. The default is `runtime`.
        summarised_by: Option<String>,
        /// In place of a plan, your own summary of everything before `keep_from`. System messages
        /// stay.
        summary: Option<Text>,
        /// With `summary`, the revision of the first message that stays in the context.
        keep_from: Option<Revision>,
        /// The provider's usage object for writing the summaries, or a list with one for each model
        /// call.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Value>"))]
        usage: Option<Box<RawValue>>,
        /// The name of the model that `usage` is totalled under. The default is `summarised_by`.
        model: Option<String>,
    }
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(
    untagged,
    expecting = "it must be the text that plan_compaction returned, or a memory provider's plan"
)]
pub(super) enum EitherPlan {
    Compaction(String),
    Provider(FlushPlan),
}

replies! {
    /// A compaction that waits for its summaries.
    struct Planned {
        /// An opaque text that names the plan. Send it back unchanged to `compact`, with the
        /// summaries.
        plan: String,
        /// The parts of the context that each need a summary, oldest first. It is empty when
        /// trimming is enough.
        segments: Vec<PlannedSegment>,
        /// The tokens in the context now, as `check` counts them.
        tokens_before: u64,
        /// An estimate of the tokens after the compaction, if each summary is as long as its
        /// target.
        tokens_after: u64,
        /// Whether the plan has to shorten the newest rounds or tool results, which are normally
        /// protected.
        last_resort: bool,
    }

    /// A part of the context that one summary will replace.
    struct PlannedSegment {
        /// The text to summarise.
        text: String,
        /// The instructions to give your model with the text.
        prompt: String,
        /// The most tokens that the summary should have.
        target_tokens: u64,
        /// The first and last revision that the summary will stand for.
        covers: (Revision, Revision),
    }
}

/// What a reply gives as its `plan`: the ticket, and the request that it was planned from.
#[derive(Serialize, Deserialize)]
struct PlanText {
    #[serde(flatten)]
    ticket: Ticket,
    at: Circumstances,
    provider: FlushPlan,
    #[serde(flatten)]
    when: Urgency,
}

impl Urgency {
    fn mode(self) -> Result<Compact> {
        match (self.overflow.unwrap_or_default(), self.automatic.unwrap_or_default(), self.tokens) {
            (true, _, Some(0)) => Err(Error::bad_request("tokens: it must be at least 1")),
            (true, ..) => Ok(Compact::Overflow),
            (false, _, Some(_)) => Err(Error::bad_request("tokens: it goes with `overflow`")),
            (false, true, None) => Ok(Compact::Automatic),
            (false, false, None) => Ok(Compact::Manual),
        }
    }

    fn check(self, at: &Circumstances, plan: Option<FlushPlan>) -> Result<Check> {
        Ok(Check { refused_tokens: self.tokens, ..at.check(plan)? })
    }
}

pub(super) fn plan_compaction(
    call: &Call<'_>,
    of: Writing,
    at: Circumstances,
    provider: Provider,
    when: Urgency,
) -> Result<Planned> {
    let plan = of.session(call)?.plan_compaction(&when.check(&at, provider.plan)?, when.mode()?)?;
    let provider =
        FlushPlan { prompt: None, system_prompt: None, tools: None, ..plan.check.plan.clone() };
    let text = PlanText {
        ticket: Ticket::of(&plan),
        at,
        provider,
        when: Urgency { automatic: Some(when.automatic.unwrap_or_default()), ..when },
    };
    let segments = plan.segments().iter().map(|segment| PlannedSegment {
        text: segment.text(),
        prompt: segment.prompt(),
        target_tokens: segment.target_tokens(),
        covers: segment.covers(),
    });
    Ok(Planned {
        plan: json!(text).to_string(),
        segments: segments.collect(),
        tokens_before: plan.tokens_before(),
        tokens_after: plan.tokens_after(),
        last_resort: plan.is_last_resort(),
    })
}

/// The items of a list, or else the one value.
fn calls(usage: &RawValue) -> Vec<String> {
    let items: Vec<&RawValue> = serde_json::from_str(usage.get()).unwrap_or_else(|_| vec![usage]);
    items.iter().map(|item| item.get().to_owned()).collect()
}

pub(super) fn compact(
    call: &Call<'_>,
    to: Writing,
    at: Circumstances,
    when: Urgency,
    it: Summaries,
) -> Result<Compaction> {
    let (session, mode) = (to.session(call)?, when.mode()?);
    let usage = it.usage.as_deref().map(calls).unwrap_or_default();
    Spent::check_model(it.model.as_deref())?;
    let model = it.model.or(it.summarised_by.as_deref().map(Spent::clipped));
    match (it.plan, it.summaries, it.summary, it.keep_from) {
        (Some(EitherPlan::Compaction(text)), summaries, None, None) => {
            let text: PlanText = serde_json::from_str(&text).map_err(|_| {
                Error::bad_request("plan: it is not one that plan_compaction returned")
            })?;
            if at.flush.is_some_and(|flush| text.at.flush != Some(flush)) {
                return Err(Error::bad_request("flush: the plan was made for another view"));
            }
            let returned = Returned {
                ticket: text.ticket,
                check: text.when.check(&text.at, Some(text.provider))?,
                mode: text.when.mode()?,
                automatic: mode == Compact::Automatic,
                spent: Spent::of_calls(&usage, model.as_deref())?,
            };
            let summaries: Vec<&str> =
                summaries.iter().flatten().map(|text| text.0.as_str()).collect();
            session.redeem(&returned, &summaries, it.summarised_by.as_deref().unwrap_or(RUNTIME))
        }
        (None, None, Some(summary), Some(keep_from)) => {
            session.cut(&Cut { summary: summary.0, keep_from, mode, flush: at.flush, usage, model })
        }
        _ if !usage.is_empty() => {
            Err(Error::bad_request("usage: it goes with `summaries` or `summary`"))
        }
        (None, None, None, None) => session.compact(&when.check(&at, None)?, mode),
        (Some(EitherPlan::Provider(plan)), None, None, None) => {
            session.compact(&when.check(&at, Some(plan))?, mode)
        }
        _ => Err(Error::bad_request(
            "`compact` takes `window`; or `plan` and `summaries`; or `summary` and `keep_from`",
        )),
    }
}
