//! Recall as a tool: what a model is told of it, what it may ask, and what it reads in reply.

use std::fmt::Write;

use serde::Deserialize;
use serde_json::{Value, json};

use super::own::{ANSWER, NOTHING, RECALL, is_recall};
use super::reply::{RecallHit, Recalled};
use super::request::{DEFAULT_TOKENS, Recall, RecallScope, RecallSource};
use crate::error::{Error, Result};
use crate::ids::{Revision, SessionKey};
use crate::message::{ToolCall, clip, edit};
use crate::policy::Tool;
use crate::policy::settings::Settings;
use crate::view::plain;

const DESCRIPTION: &str = "Find what is no longer in your context: earlier messages, tool results \
    and your saved notes. Use it before you guess, ask again or redo work. Give `query` to search \
    by words, names, identifiers or paths. Give `from` and `to` to read the originals behind a \
    summary, a trimmed message or a hit, by their revision numbers.";

impl Tool {
    /// The built-in `recall` tool, with which a model finds what has left its context.
    /// [`SessionView::answer_recall`](crate::SessionView::answer_recall) answers its calls.
    pub fn recall() -> Self {
        let number = |about: &str| json!({"type": "integer", "description": about});
        let parameters = json!({
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "Words that the text is likely to hold."},
                "from": number("The first revision to read, or to search in."),
                "to": number("The last one. Leave it out to read only the first, or to search to the end."),
                "session": {"type": "string", "description": "Read or search only this session. Needed to read a hit that names one."},
                "skip": number("Only to get more hits, as a reply tells you."),
                "offset": number("The character at which to start reading a long message."),
            },
        });
        Self::new(RECALL, DESCRIPTION, parameters)
    }
}

/// The limits on what a model can read through [`Tool::recall`]. No argument of a call can widen
/// them.
#[derive(Clone, Debug)]
pub struct RecallLimits {
    pub(crate) scope: RecallScope,
    pub(crate) sources: Option<Vec<RecallSource>>,
    pub(crate) max_tokens: u64,
}

impl Default for RecallLimits {
    fn default() -> Self {
        Self { scope: RecallScope::Owner, sources: None, max_tokens: DEFAULT_TOKENS }
    }
}

impl RecallLimits {
    setters! {
        /// Which sessions the model can read. The default is [`RecallScope::Owner`].
        scope: RecallScope,
        /// Whether the model can read messages, notes or both. The default is both.
        sources: into Vec<RecallSource>,
        /// The most tokens in one answer. The default is 4,000.
        max_tokens: u64,
    }

    pub(crate) fn check(&self) -> Result<()> {
        let any = Recall::query(RECALL).max_tokens(self.max_tokens);
        Recall { sources: self.sources.clone(), ..any }.check()
    }

    /// What the arguments of a call ask, and of which session if they name one.
    pub(crate) fn read(&self, call: &ToolCall) -> Result<(Recall, Option<SessionKey>)> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Arguments {
            query: Option<String>,
            session: Option<String>,
            #[serde(flatten)]
            numbers: serde_json::Map<String, Value>,
        }
        if !is_recall(&call.name) {
            return Err(Error::bad_request(format!("there is no tool {:?}", clip(&call.name, 20))));
        }
        let Arguments { query, session, numbers } =
            serde_json::from_str(&edit::well_formed(&call.arguments)).map_err(|cause| {
                // It can quote all of the arguments.
                let cause = plain::within(&cause.to_string(), 40);
                Error::bad_request(format!(
                    "the arguments must look like {{\"query\": \"...\"}}: {cause}"
                ))
            })?;
        // Models put numbers in quotes, and fill the fields that they do not need with 0 or "".
        let number = |name: &str| match numbers.get(name).unwrap_or(&Value::Null) {
            Value::Null => Ok(0),
            Value::String(text) if text.is_empty() => Ok(0),
            value => (value.as_u64().or_else(|| value.as_str()?.trim().parse().ok()))
                .ok_or_else(|| Error::bad_request(format!("{name}: it must be a whole number"))),
        };
        let count = |name| number(name).map(|it| usize::try_from(it).unwrap_or(usize::MAX));
        let given = |text: Option<String>| text.filter(|it| !it.trim().is_empty());
        let (from, to) = (number("from")?, Some(Revision(number("to")?)).filter(|it| it.0 > 0));
        let from = (from > 0 || to.is_some()).then_some(Revision(from));
        let recall = Recall {
            limit: Some(count("limit")?).filter(|it| *it > 0),
            max_tokens: Some(number("max_tokens")?)
                .filter(|it| *it > 0)
                .map_or(self.max_tokens, |it| it.min(self.max_tokens)),
            sources: self.sources.clone(),
            scope: self.scope,
            skip: count("skip")?,
            offset: count("offset")?,
            ..Recall::of(given(query), from, to)?
        };
        let session =
            given(session).map(|it| SessionKey::new(&it).map_err(|error| error.at("session")));
        // Whatever the model got wrong, it is told so in the same way.
        let session = recall.check().and_then(|()| session.transpose());
        Ok((recall, session.map_err(|error| Error::bad_request(error.to_string()))?))
    }
}

/// What the model reads. A hit from any session but `own` names it.
pub(crate) fn answer(it: &Recalled, own: Option<&SessionKey>, settings: &Settings) -> String {
    if it.hits.is_empty() {
        return NOTHING.to_owned();
    }
    let mut answer = ANSWER.to_owned();
    for RecallHit { session, revision, time, role, source, text, offset } in &it.hits {
        let time = settings.local(time.timestamp_millis()).format("%Y-%m-%d %H:%M");
        let who = if *source == RecallSource::Notes { "your note" } else { role };
        let session = (Some(session) != own).then(|| format!("session {}, ", json!(session)));
        let part = offset.map(|offset| format!(", a part from offset {offset}"));
        let (session, part) = (session.unwrap_or_default(), part.unwrap_or_default());
        let _ = write!(answer, "\n\n[{session}revision {revision}, {time}, {who}{part}]\n{text}");
    }
    answer.extend(it.more.iter().flat_map(|more| ["\n\n", more]));
    answer
}
