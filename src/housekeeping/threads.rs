//! The driver for plain threads, and the guard that leaves no flush open behind any driver.

use super::step::{Answer, Done, Housekeep, ModelCall, Step, interrupt};
use crate::error::Result;
use crate::ids::FlushId;
use crate::store::Session;

/// Interrupts its flush when dropped.
pub(super) struct Unfinished {
    pub session: Session,
    pub flush: Option<FlushId>,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(flush) = self.flush {
            // If this fails, the flush's deadline will end it.
            let _ = interrupt(&self.session, flush);
        }
    }
}

impl Housekeep {
    /// Takes every step on this thread, and calls `model` where one is needed. Give that call a
    /// time limit, such as [`ModelCall::deadline`]. If it panics, an open flush is interrupted.
    ///
    /// It cannot run a memory provider's own tools. For those, take the steps yourself.
    pub fn run(
        &self,
        session: &Session,
        mut model: impl FnMut(&ModelCall) -> Answer,
    ) -> Result<Done> {
        let mut open = Unfinished { session: session.clone(), flush: None };
        let mut step = self.start(session)?;
        loop {
            let (ticket, answer) = match step {
                Step::CallModel(ticket, call) => {
                    open.flush = ticket.flush();
                    (ticket, model(&call))
                }
                Step::RunTool(ticket, run) => {
                    let name = run.call.name;
                    (
                        ticket,
                        Answer::failed(format!("`Housekeep::run` cannot run the tool {name:?}")),
                    )
                }
                Step::Done(done) => {
                    open.flush = None;
                    return Ok(done);
                }
            };
            step = self.next(session, ticket, answer)?;
        }
    }
}
