//! What the model is told of a call that the user has denied.

use foldhash::HashMap;

use super::loaded::Loaded;
use crate::ids::Revision;
use crate::message::Role;
use crate::message::form::Kind;

const DENIED: &str = "[turnstore: this call was denied]";

/// What the model is told of each call that was denied, if the runtime gave it no result. A call is
/// known by its message and its own id, which no conversion changes.
#[derive(Default)]
pub(super) struct Denials(HashMap<(Revision, String), String>);

impl Denials {
    pub(super) fn of(loaded: &Loaded) -> Self {
        let mut denials = Self::default();
        let mut parts = loaded.shapes.iter().flat_map(|shape| &*shape.parts);
        if !parts.any(|part| matches!(part.kind, Kind::Verdict { denial: Some(_), .. })) {
            return denials;
        }
        let mut asked = HashMap::default();
        for (slot, shape) in loaded.context.slots.iter().zip(&loaded.shapes) {
            // The model has gone on, so what it was told of earlier calls must stay.
            if slot.has_role(Role::Assistant) && !shape.parts.is_empty() {
                asked = HashMap::default();
            }
            for part in &*shape.parts {
                match &part.kind {
                    Kind::Request { id, call_id } => {
                        asked.insert(id, (slot.revision(), call_id.clone()));
                    }
                    Kind::Verdict { id, denial } => {
                        let text = denial
                            .as_ref()
                            .map(|it| format!("{DENIED}\n{it}").trim_end().to_owned());
                        denials.0.extend(asked.remove(id).zip(text));
                    }
                    _ => {}
                }
            }
        }
        denials
    }

    pub(super) fn text(&self, reply: Revision, call_id: &str) -> Option<&str> {
        self.0.get(&(reply, call_id.to_owned())).map(String::as_str)
    }
}
