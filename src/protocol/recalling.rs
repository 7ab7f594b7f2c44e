//! The requests that read back what has left the context.

use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::excerpt;
use super::groups::Text;
use super::writing::unwritable;
use super::{Access, Call};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Revision;
use crate::message::{self, Dialect, build};
use crate::policy::Tool;
use crate::recall::reply::Recalled;
use crate::recall::request::{Recall, RecallScope, RecallSource};
use crate::recall::tool::RecallLimits;
use crate::store::SessionView;

fields! {
    /// The session that asks.
    struct Asker {
        /// The key of the session.
        session: String,
    }

    /// What a recall looks for.
    struct Question {
        /// The text to search for. The passages that match it best are returned, best first.
        /// Without it, the original messages from `from` to `to` are returned.
        query: Option<Text>,
        /// The first revision to return or, with `query`, to search.
        from: Option<Revision>,
        /// The last revision to return or to search. The default is `from` or, with `query`, the
        /// newest.
        to: Option<Revision>,
        /// The most hits to return. With `query`, the default is 10.
        limit: Option<usize>,
        /// With `query`, leave out this many of the best hits, to get the next ones.
        skip: Option<usize>,
        /// Without `query`, start this many characters into the text at `from`.
        offset: Option<usize>,
    }

    /// How far a recall may reach.
    struct Bounds {
        /// The most tokens that the reply may hold. The default is 4,000.
        max_tokens: Option<u64>,
        /// Where to look: in `messages`, in `notes`, or in both. A query looks in both by default.
        sources: Option<Vec<RecallSource>>,
        /// Which sessions a query searches. The default is `session` for `recall`, and `owner` for
        /// `answer_recall`.
        scope: Option<RecallScope>,
    }

    /// A model's call of the `recall` tool.
    struct Asked<'a> {
        /// The model's call of the `recall` tool, as the provider sent it: a `tool_use` or
        /// `toolCall` block, an item of `tool_calls`, or a `function_call` item.
        #[serde(borrow)]
        #[cfg_attr(feature = "schema", schemars(with = "Value"))]
        call: &'a RawValue,
    }

    /// The tool whose definition is wanted.
    struct WhichTool {
        /// The name of the tool: `recall` or `remember`.
        name: String,
        /// The dialect in which to write the tool's definition. The default is `pi`.
        dialect: Option<Dialect>,
    }

    /// How long the text of the notes may be.
    struct Budget {
        /// The most tokens that the text of the notes may have.
        max_tokens: u64,
    }
}

replies! {
    /// The result of a model's call of the `recall` tool.
    struct Answer {
        /// The tool's result as a message in the dialect of the call, ready to append.
        message: Value,
        /// The text of the tool's result.
        text: String,
    }

    /// The definition of a tool.
    struct Definition {
        /// The tool's definition, for the list of tools in a request to the provider.
        tool: Value,
    }

    /// The notes for a system prompt.
    struct Memory {
        /// The newest notes, as text for a system prompt. It is empty if there are none.
        text: String,
    }
}

impl Asker {
    fn view(&self, call: &Call<'_>) -> Result<SessionView> {
        call.reader.session(&self.session)
    }
}

/// The sources that the sender has asked for, or by default those that it may read.
fn sources(
    call: &Call<'_>,
    view: &SessionView,
    asked: Option<Vec<RecallSource>>,
) -> Result<Option<Vec<RecallSource>>> {
    if call.access == Access::Full || view.settings().flush.runtime_reads_notes {
        return Ok(asked);
    }
    let asked = asked.unwrap_or(vec![RecallSource::Messages]);
    if asked.contains(&RecallSource::Notes) {
        call.needs_full_access("read notes, since memoryFlush.runtimeReadsNotes is false")?;
    }
    Ok(Some(asked))
}

pub(super) fn recall(call: &Call<'_>, of: Asker, it: Question, bounds: Bounds) -> Result<Recalled> {
    let (view, asked) = (of.view(call)?, Recall::of(it.query.map(|it| it.0), it.from, it.to)?);
    view.recall(&Recall {
        limit: it.limit,
        max_tokens: bounds.max_tokens.unwrap_or(asked.max_tokens),
        sources: sources(call, &view, bounds.sources)?,
        scope: bounds.scope.unwrap_or_default(),
        skip: it.skip.unwrap_or_default(),
        offset: it.offset.unwrap_or_default(),
        ..asked
    })
}

pub(super) fn answer_recall(
    call: &Call<'_>,
    of: Asker,
    it: Asked<'_>,
    bounds: Bounds,
) -> Result<Answer> {
    let (view, usual) = (of.view(call)?, RecallLimits::default());
    let (dialect, asked) = message::parse_call(it.call.get()).map_err(|error| error.at("call"))?;
    let limits = RecallLimits {
        scope: bounds.scope.unwrap_or(usual.scope),
        sources: sources(call, &view, bounds.sources)?,
        max_tokens: bounds.max_tokens.unwrap_or(usual.max_tokens),
    };
    // These are the sender's mistakes. Any other is the model's, which may try again.
    limits.check()?;
    let (text, is_error) = match view.answer_recall(&asked, &limits) {
        Err(error) if error.code() == ErrorCode::BadRequest => (error.to_string(), true),
        answer => (answer?, false),
    };
    let message = build::result(dialect, &asked, &text, is_error);
    Ok(Answer { message: serde_json::from_str(&message).map_err(unwritable)?, text })
}

pub(super) fn tool(_: &Call<'_>, it: WhichTool) -> Result<Definition> {
    let found = [Tool::recall(), Tool::remember()].into_iter().find(|tool| tool.name == it.name);
    let unknown = || {
        Error::bad_request(format!("name: {} is neither recall nor remember", excerpt(&it.name)))
    };
    Ok(Definition { tool: found.ok_or_else(unknown)?.definition(it.dialect.unwrap_or_default()) })
}

pub(super) fn memory(call: &Call<'_>, of: Asker, budget: Budget) -> Result<Memory> {
    let view = of.view(call)?;
    sources(call, &view, Some(vec![RecallSource::Notes]))?;
    Ok(Memory { text: view.memory(budget.max_tokens)? })
}
