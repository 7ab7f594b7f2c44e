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
    #[derive(Clone, Copy, Serialize)]
    struct Urgency {
        /// Only if it is due, and frees a tenth of the projected tokens or ends an overflow.
        automatic: Option<bool>,
        /// The provider refused the context as too long: free enough to go on.
        #[serde(skip_serializing_if = "Option::is_none")]
        overflow: Option<bool>,
        /// With `overflow`, the tokens that the provider counted in that request.
        #[serde(skip_serializing_if = "Option::is_none")]
        tokens: Option<u64>,
    }

    struct Summaries {
        /// What `plan_compaction` returned; or with `window`, the memory provider's plan.
        plan: Option<EitherPlan>,
        /// With that plan, one summary for each of its segments.
        summaries: Option<Vec<Text>>,
        /// The name of what wrote them, for the record.
        summarised_by: Option<String>,
        /// Your own summary of all before `keep_from`.
        summary: Option<Text>,
        /// With `summary`, the revision from which messages are kept.
        keep_from: Option<Revision>,
        /// The provider's usage object for the summaries, or a list with one for each call.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Value>"))]
        usage: Option<Box<RawValue>>,
        /// The model that this usage is totalled under. The default is `summarised_by`.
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
    struct Planned {
        /// Send this back unchanged with the summaries.
        plan: String,
        /// What is to be summarised, oldest first. Empty when trimming is enough.
        segments: Vec<PlannedSegment>,
        /// The tokens now, as a check counts them.
        tokens_before: u64,
        /// The estimate afterwards, if each summary takes its whole target.
        tokens_after: u64,
        /// Whether the protections of the newest rounds or results give way.
        last_resort: bool,
    }

    struct PlannedSegment {
        /// What to summarise.
        text: String,
        /// The instructions for your model.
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
