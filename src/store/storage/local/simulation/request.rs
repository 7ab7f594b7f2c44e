//! The requests that the simulation makes.

use serde_json::json;

use crate::{
    Append, Begin, Check, Cut, Describe, FlushId, FlushOutcome, FlushPhase, Prune, Result,
    Revision, SessionKey, Store,
};

/// Long enough to be searched for in a file.
pub(super) const OWNER: &str = "the-only-owner";

#[derive(Clone, Debug)]
pub(super) enum Op {
    /// Each costs one token of output.
    Append(Vec<String>),
    BeginFlush,
    AppendToFlush(FlushId, String),
    Remember(FlushId, String),
    EndFlush(FlushId),
    Compact {
        summary: String,
        keep_from: u64,
    },
    Reset,
    Rewind(u64),
    Pop,
    Erase(u64),
    /// With a title, and the one owner.
    Describe(String),
    Fork {
        from: &'static str,
        at: u64,
    },
    /// The session and all that descend from it.
    Prune(Vec<&'static str>),
}

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub session: &'static str,
    pub key: String,
    pub op: Op,
}

pub(super) fn user(text: &str) -> String {
    json!({"role": "user", "content": text}).to_string()
}

impl Request {
    /// Returns the revision in the reply, or 0.
    pub(super) fn send(&self, store: &Store) -> Result<u64> {
        let session = store.session(self.session)?.keyed(&self.key);
        let revision = match &self.op {
            Op::Append(texts) => {
                let how = Append::default().usage(json!({"output": texts.len()}).to_string());
                session
                    .append_with(&texts.iter().map(|it| user(it)).collect::<Vec<_>>(), &how)?
                    .revision
            }
            Op::BeginFlush => {
                let how = Begin::new(FlushPhase::Preflight).force(true);
                session.begin_flush(&Check::new(100_000), &how)?.flush.revision()
            }
            Op::AppendToFlush(flush, text) => {
                session.append_with(&[user(text)], &Append::default().flush(*flush))?.revision
            }
            Op::Remember(flush, text) => {
                session.remember(*flush, &self.key, text).map(|_| Revision(0))?
            }
            Op::EndFlush(flush) => {
                session.end_flush(*flush, FlushOutcome::Completed, None)?.revision
            }
            Op::Compact { summary, keep_from } => {
                session.cut(&Cut::new(summary, Revision(*keep_from)))?.revision
            }
            Op::Reset => session.reset(None)?,
            Op::Rewind(to) => session.rewind(Revision(*to))?,
            Op::Pop => session.pop()?.revision,
            Op::Erase(revision) => session.erase(&[Revision(*revision)], "asked")?.revision,
            Op::Describe(title) => {
                session.describe(&Describe::default().title(title).owner(OWNER))?.revision
            }
            Op::Fork { from, at } => {
                store
                    .session(from)?
                    .keyed(&self.key)
                    .fork(self.session, Some(Revision(*at)))?
                    .revision
            }
            Op::Prune(keys) => {
                let keys = keys.iter().map(|key| SessionKey::new(key)).collect::<Result<_>>()?;
                let which = Prune::default().sessions(keys);
                store.prune(&which.key(&self.key))?[0].revision
            }
        };
        Ok(revision.0)
    }
}
