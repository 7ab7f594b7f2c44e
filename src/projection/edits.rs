//! The messages that another program has replaced in the context, or taken out of it.
//!
//! An edit's own snapshot keeps the original from the context. This keeps it from all else that
//! draws on the transcript for the model: a kept tail, a list of names, a flush's briefing, recall.

use std::collections::HashMap;

use super::context::MessageRef;
use super::live::Live;
use super::tip::Tip;
use super::{History, Landmark, landmarks};
use crate::error::Result;
use crate::event::fact::{Fact, PublicFact};
use crate::event::snapshot::Trim;
use crate::ids::Revision;

/// What stands for each edited message, if anything does.
#[derive(Default)]
pub(crate) struct Edits(HashMap<Revision, Option<Trim>>);

impl Edits {
    /// Those on the branch that ends at `tip`. The latest edit of a message counts.
    pub(crate) fn at(history: &dyn History, tip: Tip) -> Result<Self> {
        let mut all = landmarks(history, &[Landmark::Edit], Revision(1), tip.revision)?.peekable();
        let mut edits = Self::default();
        if all.peek().is_some() {
            let live = Live::at(history, tip)?;
            for event in all {
                let event = event?;
                if let Fact::Public(PublicFact::Edited(it)) = event.fact
                    && live.contains(event.common.revision)
                {
                    edits.0.insert(it.target, it.replacement);
                }
            }
        }
        Ok(edits)
    }

    pub(crate) fn has(&self, message: Revision) -> bool {
        self.0.contains_key(&message)
    }

    /// The message as the model may have it.
    pub(crate) fn apply(&self, message: MessageRef) -> Option<MessageRef> {
        match self.0.get(&message.revision) {
            _ if message.facts.excluded => None,
            None => Some(message),
            Some(trim) => Some(MessageRef { trim: Some((*trim)?), measured: None, ..message }),
        }
    }
}
