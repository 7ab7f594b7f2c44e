//! Memory providers: where a flush puts what it saves.

use super::model::BoxFuture;
use super::step::remember;
use crate::error::{Error, Result};
use crate::ids::FlushId;
use crate::message::ToolCall;
use crate::policy::check::FlushPlan;
use crate::policy::prompts::REMEMBER;
use crate::policy::thresholds::HostValues;
use crate::store::AsyncSession;

/// Decides where a flush keeps its notes. It plans the flush, and runs the tool calls that the
/// model makes in it. Implement it to keep notes somewhere other than the memory files, as
/// `examples/tool_memory.rs` does.
pub trait MemoryProvider: Send + Sync {
    /// Returns the flush's prompts, its tools and its way of saving notes, or `None` for no flush.
    /// `host` has the values that apply where the plan sets none. It is not called when flushes are
    /// disabled.
    fn plan(&self, host: &HostValues) -> Option<FlushPlan>;

    /// Runs one of the model's tool calls, and returns the text of the result. A
    /// [`BadRequest`](crate::ErrorCode::BadRequest) is shown to the model, which may try again. Any
    /// other error fails the flush.
    fn call<'a>(
        &'a self,
        call: &'a ToolCall,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<String>>;
}

/// Tells a [`MemoryProvider`] where a tool call was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolContext {
    /// The session that is being flushed.
    pub session: AsyncSession,
    /// The open flush in which the call was made.
    pub flush: FlushId,
    /// A key that differs for each tool call of the flush, to use as an idempotency key. A model's
    /// own call ids can repeat.
    pub key: String,
}

/// The built-in memory provider. It appends each note to `memory/YYYY-MM-DD.md`, or to `MEMORY.md`
/// if the settings ask for a single file. Those are in the workspace or, if the session has an
/// owner, in that owner's folder within it.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileMemory;

impl MemoryProvider for FileMemory {
    fn plan(&self, _: &HostValues) -> Option<FlushPlan> {
        Some(FlushPlan::default())
    }

    fn call<'a>(
        &'a self,
        call: &'a ToolCall,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            if call.name != REMEMBER {
                return Err(Error::bad_request(format!(
                    "the only tool in this turn is `{REMEMBER}`"
                )));
            }
            let (ToolContext { session, flush, key }, call) = (context.clone(), call.clone());
            session.run(move |session| remember(session, flush, &key, &call.arguments)).await
        })
    }
}
