//! The requests with which a runtime has the store's own housekeeper lead it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Call;
use super::groups::{Circumstances, Provider, Text};
use super::writing::{Messages, unwritable};
use crate::error::{Error, Result};
use crate::event::content::random;
use crate::housekeeping::{Answer, Done, Housekeep, ModelCall, Step, Ticket, TooLong, When};
use crate::ids::FlushId;
use crate::lines::without_separators;
use crate::message::{Dialect, ToolCall};
use crate::policy::check::Check;
use crate::projection::usage::Purpose;
use crate::view::Verbatim;
use crate::view::records::{Compaction, Flush};

fields! {
    struct Occasion {
        /// The session's key.
        session: String,
        /// An idempotency key for the first request. Those with a ticket can always be repeated.
        key: Option<String>,
        /// The occasion.
        when: When,
        /// With `overflow`, the tokens that the provider counted in the request that it refused.
        tokens: Option<u64>,
        /// Convert all messages in the reply to this dialect.
        r#as: Option<Dialect>,
        /// Whether `done` has the context. The default is true.
        context: Option<bool>,
    }

    struct Means {
        /// You have no model: choose notes and summaries by rule.
        by_rule: Option<bool>,
        /// The name of your model, for the record.
        model: Option<String>,
        /// Its dialect, if that is not the conversation's.
        model_dialect: Option<Dialect>,
        /// The window of the model that runs flushes, if it is not `window`.
        flush_window: Option<u64>,
        /// The window of the model that writes summaries, if it is not `window`.
        summary_window: Option<u64>,
        /// The name of the workspace that holds the memory file.
        workspace: Option<String>,
        /// You can call the model with the conversation's own system prompt and tools.
        share_cache: Option<bool>,
        /// The names of the tools that the model will have in a flush.
        tools: Option<Vec<String>>,
    }

    struct Sequel<'a> {
        /// That of the step which this request answers.
        ticket: Option<String>,
        /// The model's messages, one message, the provider's whole response, or only the reply's
        /// text. After `run_tool`, the text of the result.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<Value>"))]
        answer: Option<&'a RawValue>,
        /// The provider's usage object, if the answer does not hold it.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Map<String, Value>>"))]
        usage: Option<&'a RawValue>,
        /// The reply ran into its limit on tokens, which the answer does not show.
        cut_off: Option<bool>,
        /// In place of an answer, why the call failed.
        failed: Option<Text>,
        /// In place of an answer: give up, and interrupt an open flush.
        cancel: Option<bool>,
    }

    struct ProviderError {
        /// The text of the error with which a provider refused a model call.
        error: Text,
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
enum StepName {
    CallModel,
    RunTool,
    #[default]
    Done,
}

replies! {
    #[derive(Default)]
    struct NextStep {
        /// What to do next.
        step: StepName,
        /// Send this back with the answer. It is opaque, and never to be shown.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        ticket: Option<String>,
        /// With `call_model`: `flush` or `summary`.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        purpose: Option<Purpose>,
        /// With `call_model`, the definitions of the tools to offer.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        tools: Option<Vec<Value>>,
        /// The most tokens that the model's reply may have.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        max_tokens: Option<u64>,
        /// The model that the settings name. A flush must call no other.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        model: Option<String>,
        /// Call with the conversation's own system prompt, and its tools in place of `tools`.
        #[serde(skip_serializing_if = "std::ops::Not::not", default)]
        share_cache: bool,
        /// The flush that the step is part of.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        flush: Option<FlushId>,
        /// The time after which that flush has failed.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
        deadline: Option<DateTime<Utc>>,
        /// With `run_tool`, the model's call.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        call: Option<CalledTool>,
        /// With `run_tool`, a key that differs for each call of the flush.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        key: Option<String>,
        /// With `done`, the flush that ran.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        flushed: Option<Flush>,
        /// With `done`, the compaction that ran.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        compaction: Option<Compaction>,
        /// With `done`, why a compaction that was called for did not run.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        no_progress: Option<String>,
        /// With `call_model`, all that the call needs. With `done`, the context to send.
        #[serde(skip_serializing_if = "Option::is_none", serialize_with = "each_verbatim", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Value>>"))]
        messages: Option<Vec<String>>,
    }

    struct CalledTool {
        /// The model's id for the call.
        id: String,
        /// The tool.
        name: String,
        /// The arguments, as JSON text.
        arguments: String,
    }

    struct ErrorRead {
        /// Whether the provider refused the context as too long.
        too_long: bool,
        /// The tokens that it counted, if the error says.
        tokens: Option<u64>,
    }
}

fn each_verbatim<S: Serializer>(list: &Option<Vec<String>>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(list.iter().flatten().map(|json| Verbatim(json)))
}

/// What a reply gives as its `ticket`.
#[derive(Serialize, Deserialize)]
struct TicketText {
    run: String,
    ticket: Ticket,
}

fn request(occasion: &Occasion, check: Check, means: Means) -> Result<Housekeep> {
    let sizes = [
        ("window", Some(check.window)),
        ("tokens", occasion.tokens),
        ("flush_window", means.flush_window),
        ("summary_window", means.summary_window),
    ];
    if let Some((name, _)) = sizes.iter().find(|(_, tokens)| *tokens == Some(0)) {
        return Err(Error::bad_request(format!("{name}: it must be at least 1")));
    }
    if check.flush.is_some() {
        return Err(Error::bad_request("flush: `housekeep` begins its own flushes"));
    }
    if occasion.tokens.is_some() && occasion.when != When::Overflow {
        return Err(Error::bad_request("tokens: it goes with the occasion `overflow`"));
    }
    let mut it = Housekeep::new(occasion.when, Check { refused_tokens: occasion.tokens, ..check });
    (it.dialect, it.model_dialect) = (occasion.r#as, means.model_dialect);
    (it.by_rule, it.model) = (means.by_rule.unwrap_or_default(), means.model);
    (it.flush_window, it.summary_window) = (means.flush_window, means.summary_window);
    (it.share_cache, it.tools) = (means.share_cache.unwrap_or_default(), means.tools);
    it.workspace = means.workspace.unwrap_or(it.workspace);
    it.context = occasion.context.unwrap_or(true);
    Ok(it)
}

impl Sequel<'_> {
    /// The ticket, and its answer unless the caller cancels.
    fn read(self) -> Result<Option<(TicketText, Option<Answer>)>> {
        let cancels = self.cancel.unwrap_or_default();
        if self.answer.is_none() && (self.usage.is_some() || self.cut_off == Some(true)) {
            return Err(Error::bad_request("`usage` and `cut_off` go with `answer`"));
        }
        let (ticket, answer) = match (self.ticket, self.answer, self.failed, cancels) {
            (None, None, None, false) => return Ok(None),
            (None, ..) => return Err(Error::bad_request("missing field `ticket`")),
            (Some(ticket), None, None, true) => (ticket, None),
            (Some(ticket), None, Some(cause), false) => (ticket, Some(Answer::failed(cause.0))),
            (Some(ticket), Some(json), None, false) => {
                let text = json.get().starts_with('"').then(|| serde_json::from_str(json.get()));
                let mut answer = match text {
                    Some(Ok(Text(text))) => Answer::text(text),
                    _ => Answer::json(json.get()),
                };
                if let Some(usage) = self.usage {
                    answer = answer.usage(usage.get());
                }
                (ticket, Some(answer.cut_off(self.cut_off.unwrap_or_default())))
            }
            _ => {
                let cause = "ticket: it takes exactly one of `answer`, `failed` and `cancel`";
                return Err(Error::bad_request(cause));
            }
        };
        let ticket = serde_json::from_str(&ticket)
            .map_err(|_| Error::bad_request("ticket: it is not one that `housekeep` returned"))?;
        Ok(Some((ticket, answer)))
    }
}

pub(super) fn housekeep(
    call: &Call<'_>,
    occasion: Occasion,
    at: Circumstances,
    provider: Provider,
    means: Means,
    sequel: Sequel<'_>,
) -> Result<NextStep> {
    let session = call.store()?.session(&occasion.session)?;
    let mut it = request(&occasion, at.check(provider.plan)?, means)?;
    let step = match sequel.read()? {
        None => {
            let new = || random().map(|bytes| format!("{:032x}", u128::from_le_bytes(bytes)));
            it.run = Some(occasion.key.map_or_else(new, Ok)?);
            it.start(&session)?
        }
        Some((TicketText { ticket, .. }, None)) => {
            return it.cancel(&session, ticket).map(|()| NextStep::default());
        }
        Some((TicketText { run, ticket }, Some(answer))) => {
            it.run = Some(run);
            it.next(&session, ticket, answer)?
        }
    };
    let run = it.run.clone().unwrap_or_default();
    let text = |ticket| serde_json::to_string(&TicketText { run, ticket }).map_err(unwritable);
    Ok(match step {
        Step::CallModel(ticket, asked) => NextStep { ticket: Some(text(ticket)?), ..asked.into() },
        Step::RunTool(ticket, run) => {
            let ToolCall { id, name, arguments } = run.call;
            NextStep {
                step: StepName::RunTool,
                ticket: Some(text(ticket)?),
                flush: Some(run.flush),
                deadline: Some(run.deadline),
                call: Some(CalledTool { id, name, arguments }),
                key: Some(run.key),
                ..NextStep::default()
            }
        }
        Step::Done(Done { context, flushed, compaction, no_progress }) => NextStep {
            flushed: flushed.map(|it| it.flush),
            compaction,
            no_progress: no_progress.map(|error| error.to_string()),
            messages: it.has_context().then(|| {
                call.messages.set(Some(Messages::of(context)));
                Vec::new()
            }),
            ..NextStep::default()
        },
    })
}

impl From<ModelCall> for NextStep {
    fn from(call: ModelCall) -> Self {
        Self {
            step: StepName::CallModel,
            purpose: Some(call.purpose),
            messages: Some(
                call.messages().iter().map(|it| without_separators(it).into()).collect(),
            ),
            tools: Some(call.tools.iter().map(|tool| tool.definition(call.dialect)).collect()),
            max_tokens: call.max_tokens,
            share_cache: call.share_cache,
            flush: call.flush,
            deadline: call.deadline,
            model: call.model,
            ..Self::default()
        }
    }
}

pub(super) fn read_error(_: &Call<'_>, it: ProviderError) -> Result<ErrorRead> {
    let refusal = TooLong::read(&it.error.0);
    Ok(ErrorRead { too_long: refusal.is_some(), tokens: refusal.and_then(|it| it.tokens) })
}
