//! All that a repair learns from each message by itself. It can be kept from one read to the next,
//! and then only the messages that have come since are read and parsed.

use foldhash::HashMap;

use crate::error::Result;
use crate::ids::Revision;
use crate::message::form::Part;
use crate::message::{Dialect, Role};
use crate::projection::context::{Context, Slot};
use crate::projection::session::SessionState;
use crate::view::Content;
use crate::view::convert::{self, Converted, Origin};
use crate::view::entry::Entry;
use crate::view::loader::Loader;
use crate::view::ties::Shape;

#[derive(Default)]
pub(crate) struct Loaded {
    pub(super) context: Context,
    /// For each slot, its message as a request takes it.
    pub(super) entries: Vec<Entry>,
    pub(super) shapes: Vec<Shape>,
    dialect: Dialect,
    /// The revision that it has caught up to, if it is a public context.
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
            // LangChain alone has no plain user message.
            if let (Some(message), Dialect::Pi, Dialect::Langchain) =
                (slot.message(), entry.dialect, read_as)
            {
                entry = convert::input(&entry, message.facts.role, read_as)?.unwrap_or(entry);
            }
            let (shape, tidied) = Shape::of(slot, read_as, &entry.json);
            entry.json = tidied.map_or(entry.json, Into::into);
            self.bytes += bytes(slot, &entry, &shape);
            self.shapes.push(shape);
            self.entries.push(entry);
        }
        Ok(())
    }

    /// The same context with every message in the dialect `to`. `None` if it is that already.
    pub(super) fn converted(&self, content: &dyn Content, to: Dialect) -> Result<Option<Self>> {
        let is_own = |(entry, shape): (&Entry, &Shape)| entry.dialect == to && shape.dialect == to;
        if self.entries.iter().zip(&self.shapes).all(is_own) {
            return Ok(None);
        }
        let (slots, mut entries) = (&self.context.slots, self.entries.clone());
        let mut loader = Loader::new(content);
        for ((slot, entry), shape) in slots.iter().zip(&mut entries).zip(&self.shapes) {
            // It has been fitted to the provider of the replies.
            if slot.message().is_some() && slot.dialect() != shape.dialect {
                *entry = loader.slot(slot)?.well_formed();
            }
        }
        let context = self.context.without_slots();
        let mut new = Self { context, dialect: to, ..Self::default() };
        let failed: HashMap<_, _> = (slots.iter().map(Slot::revision).zip(&self.shapes))
            .filter(|(_, shape)| to != shape.dialect && shape.parts.iter().any(Part::is_void))
            .collect();
        for Converted { slot, mut entry, origin } in convert::context(content, slots, &entries, to)?
        {
            let shape = match origin {
                Origin::Own(index) if self.shapes[index].dialect == to => {
                    self.shapes[index].clone()
                }
                _ => {
                    let (shape, tidied) = Shape::of(&slot, to, &entry.json);
                    entry.json = tidied.map_or(entry.json, Into::into);
                    shape
                }
            };
            let shape = match failed.get(&slot.revision()) {
                Some(source) => shape.with_void_calls(source),
                None => shape,
            };
            new.shapes.push(match origin {
                Origin::Foreign { is_interim } => shape.converted(is_interim),
                _ => shape,
            });
            new.context.slots.push(slot);
            new.entries.push(entry);
        }
        Ok(Some(new))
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
