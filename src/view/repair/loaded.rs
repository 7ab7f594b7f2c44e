//! All that a repair learns from each message by itself. It can be kept from one read to the next,
//! and then only the messages that have come since are read and parsed.

use crate::error::Result;
use crate::ids::Revision;
use crate::message::form::Part;
use crate::message::{Dialect, Role};
use crate::projection::context::{Context, Slot};
use crate::projection::session::SessionState;
use crate::view::Content;
use crate::view::entries::Loader;
use crate::view::entry::Entry;
use crate::view::ties::Shape;

#[derive(Default)]
pub(crate) struct Loaded {
    pub(super) context: Context,
    /// For each slot, its message as a request takes it.
    pub(super) entries: Vec<Entry>,
    pub(super) shapes: Vec<Shape>,
    dialect: Dialect,
    /// That of the public context, if it is one.
    revision: Revision,
    bytes: usize,
}

impl Loaded {
    pub(crate) fn of(content: &dyn Content, context: Context) -> Result<Self> {
        let mut loaded = Self { context, ..Self::default() };
        loaded.fill(content).map(|()| loaded)
    }

    /// Makes it the public context of `session`, whose events `content` has. It must be empty, or
    /// of the same session with no erasure since. After an error it is empty.
    pub(crate) fn catch_up(&mut self, content: &dyn Content, session: &SessionState) -> Result<()> {
        let mut loaded = std::mem::take(self);
        if (session.reshaped.max(Revision(1))..=session.revision).contains(&loaded.revision) {
            loaded.context.extend(content, loaded.revision.next(), session.revision)?;
            loaded.fill(content)?;
        } else {
            loaded = Self::of(content, Context::at(content, session.revision)?)?;
        }
        *self = Self { revision: session.revision, ..loaded };
        Ok(())
    }

    /// Reads the slots that have no entry yet.
    fn fill(&mut self, content: &dyn Content) -> Result<()> {
        let (slots, dialect) = (&self.context.slots, self.context.dialect());
        if std::mem::replace(&mut self.dialect, dialect) != dialect {
            (self.entries, self.shapes, self.bytes) = Default::default();
        }
        let (mut loader, new) =
            (Loader::new(content).summaries_in(dialect), &slots[self.entries.len()..]);
        self.entries.reserve(new.len());
        for slot in new {
            let mut entry = loader.slot(slot)?.well_formed();
            // Input that was appended under the default still goes to the provider of the replies.
            let is_input = slot.has_role(Role::User) || slot.has_role(Role::System);
            let read_as = if is_input && entry.dialect == Dialect::default() {
                dialect
            } else {
                entry.dialect
            };
            let (shape, tidied) = Shape::of(slot, read_as, &entry.json);
            entry.json = tidied.map_or(entry.json, Into::into);
            self.bytes += bytes(slot, &entry, &shape);
            self.shapes.push(shape);
            self.entries.push(entry);
        }
        Ok(())
    }

    /// About how much memory it takes.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

fn bytes(slot: &Slot, entry: &Entry, shape: &Shape) -> usize {
    // A list that grows can have twice the room that it uses.
    let fixed = 2 * (size_of::<Slot>() + size_of::<Entry>() + size_of::<Shape>());
    // A summary has its text beside its JSON.
    let copies = if slot.message().is_some() { 1 } else { 2 };
    fixed + copies * entry.json.len() + 2 * shape.parts.iter().map(Part::bytes).sum::<usize>()
}
