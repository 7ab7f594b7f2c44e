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

/// Plans a flush, and carries out the tool calls of its model.
/// `examples/tool_memory.rs` has one that needs no workspace.
pub trait MemoryProvider: Send + Sync {
    /// Its prompts, its tools and its way of persisting. With `None` there is no flush.
    /// It is not asked when flushes are disabled.
    fn plan(&self, host: &HostValues) -> Option<FlushPlan>;

    /// Runs one call, and returns what the model is told. A
    /// [`BadRequest`](crate::ErrorCode::BadRequest) is shown to the model, which may try again;
    /// any other error fails the flush.
    fn call<'a>(
        &'a self,
        call: &'a ToolCall,
        context: &'a ToolContext,
    ) -> BoxFuture<'a, Result<String>>;
}

/// Where a tool call was made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolContext {
    /// The session.
    pub session: AsyncSession,
    /// The flush.
    pub flush: FlushId,
    /// Differs for each call of the flush, which a model's own ids may not.
    pub key: String,
}

/// The built-in provider. It appends to `memory/YYYY-MM-DD.md`, or to `MEMORY.md`, in the workspace
/// or in its folder for the session's owner.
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
