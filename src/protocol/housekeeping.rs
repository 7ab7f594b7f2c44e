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
    /// The session to keep house in, and why.
    struct Occasion {
        /// The key of the session.
        session: String,
        /// An idempotency key for the first request of an occasion. A request with a `ticket` can
        /// always be repeated, and needs none.
        key: Option<String>,
        /// The occasion on which you ask, which decides what is done.
        when: When,
        /// With the occasion `overflow`, the number of tokens that the provider counted in the
        /// request that it refused.
        tokens: Option<u64>,
        /// Convert all messages in the reply to this dialect.
        r#as: Option<Dialect>,
        /// Whether the step `done` includes the context, as `messages`. The default is true.
        context: Option<bool>,
    }

    /// What the caller has for writing notes and summaries.
    struct Means {
        /// Set this if you have no model. Notes and summaries are then extracted from the text.
        by_rule: Option<bool>,
        /// The name of your model, which is recorded with its notes, summaries and usage.
        model: Option<String>,
        /// The dialect of the model that writes notes and summaries, if it differs from the
        /// conversation's.
        model_dialect: Option<Dialect>,
        /// The window of the model that runs flushes, in tokens, if it differs from `window`.
        flush_window: Option<u64>,
        /// The window of the model that writes summaries, in tokens, if it differs from `window`.
        summary_window: Option<u64>,
        /// The name of the workspace that holds the memory file. Without it, the default workspace
        /// is used.
        workspace: Option<String>,
        /// Set this if you can run a flush with the conversation's own system prompt and tools, so
        /// that the provider's prompt cache holds.
        share_cache: Option<bool>,
        /// The names of the tools that the model will have in a flush. If `remember` is not among
        /// them, it gives its notes as the text of its reply.
        tools: Option<Vec<String>>,
    }

    /// The answer to the last step.
    struct Sequel<'a> {
        /// The `ticket` of the step that this request answers. Send exactly one of `answer`,
        /// `failed` and `cancel` with it. Leave it out of the first request.
        ticket: Option<String>,
        /// After `call_model`, the model's reply: the provider's whole response, a list of
        /// messages, one message, or only the text. After `run_tool`, the text of the tool's
        /// result.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<Value>"))]
        answer: Option<&'a RawValue>,
        /// The provider's usage object, if `answer` does not hold it.
        #[cfg_attr(feature = "schema", schemars(with = "Option<serde_json::Map<String, Value>>"))]
        usage: Option<&'a RawValue>,
        /// Set this if the reply ran into its limit on tokens, and `answer` does not show that.
        /// Such a reply counts as a failure.
        cut_off: Option<bool>,
        /// In place of `answer`, the text of the error with which the call failed.
        failed: Option<Text>,
        /// In place of `answer`, set this to give up. An open flush is interrupted, and nothing of
        /// a compaction is committed.
        cancel: Option<bool>,
    }

    /// An error that may be a refusal for length.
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
    /// What the caller is to do next, and all that it needs for that.
    #[derive(Default)]
    struct NextStep {
        /// What to do next: call your model, run a tool of your memory provider, or nothing more.
        step: StepName,
        /// An opaque text to send back with your answer, unless the step is `done`. It may hold
        /// parts of summaries, so keep it from users and logs.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        ticket: Option<String>,
        /// With `call_model`, what the call is for: `flush` or `summary`.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        purpose: Option<Purpose>,
        /// With `call_model`, the definitions of the tools to offer the model. Do not run its calls
        /// of them: send its reply back as it is.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        tools: Option<Vec<Value>>,
        /// With `call_model`, the most tokens that the model's reply may have, if there is a limit.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        max_tokens: Option<u64>,
        /// With `call_model`, the model that the settings name, if they name one. A flush must call
        /// no other, but for a summary you may use your own.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        model: Option<String>,
        /// If this is true, send the conversation's own system prompt, and its own tools in place
        /// of `tools`.
        #[serde(skip_serializing_if = "std::ops::Not::not", default)]
        share_cache: bool,
        /// The id of the flush that the step is part of, if it is part of one.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        flush: Option<FlushId>,
        /// The time after which that flush counts as failed, in RFC 3339 form.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
        deadline: Option<DateTime<Utc>>,
        /// With `run_tool`, the tool call to run.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        call: Option<CalledTool>,
        /// With `run_tool`, a key that differs for each tool call of the flush, to use as an
        /// idempotency key.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        key: Option<String>,
        /// With `done`, the record of the flush, if one ran.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        flushed: Option<Flush>,
        /// With `done`, the record of the compaction, if one ran.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        compaction: Option<Compaction>,
        /// With `done`, the reason why a compaction that was called for did not run. The turn can
        /// still go on.
        #[serde(skip_serializing_if = "Option::is_none", default)]
        no_progress: Option<String>,
        /// The messages to send to the model. With `call_model` they include its instructions. With
        /// `done` they are the context, which is left out for `after_reply` and `before_reset`.
        #[serde(skip_serializing_if = "Option::is_none", serialize_with = "each_verbatim", default)]
        #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<Value>>"))]
        messages: Option<Vec<String>>,
    }

    /// A model's call of one of your memory provider's tools.
    struct CalledTool {
        /// The id that the model gave the call.
        id: String,
        /// The name of the tool.
        name: String,
        /// The call's arguments, as JSON text.
        arguments: String,
    }

    /// What a provider's error says of the context's length.
    struct ErrorRead {
        /// Whether the provider refused the context as too long.
        too_long: bool,
        /// The number of tokens that the provider counted, or null if the error does not say.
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
