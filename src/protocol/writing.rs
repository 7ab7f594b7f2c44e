//! Writing replies as JSON that stays on one line, and long lists without holding them twice.

use std::cell::Cell;
use std::io::{self, Write};
use std::rc::Rc;

use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::error::{Error, Result};
use crate::lines::without_separators;
use crate::view::entry::Entry;

struct OneLine;

impl serde_json::ser::Formatter for OneLine {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        to: &mut W,
        text: &str,
    ) -> io::Result<()> {
        to.write_all(without_separators(text).as_bytes())
    }
}

/// Writes `value` as a reply is written: with U+2028 and U+2029 escaped, except inside a stored
/// message.
pub fn write_json(to: impl Write, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(to, OneLine))
}

/// Why a [`Stream`] broke off. serde could pass on only its text.
pub(super) type Broken = Rc<Cell<Option<Error>>>;

pub(super) type Source<T> = Box<dyn FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>>;

/// The messages of a reply, each as it is stored. `serde_json` would parse them again on every read.
pub(super) struct Messages {
    pub source: Source<Entry>,
    /// They have at least this many together.
    pub bytes: usize,
}

impl Messages {
    pub(super) fn of(entries: Vec<Entry>) -> Self {
        let bytes = entries.iter().map(|entry| entry.message().len() + 1).sum();
        Self { source: Box::new(|take| entries.into_iter().try_for_each(take)), bytes }
    }

    /// Writes them into the empty list with which `reply` ends.
    pub(super) fn fill(self, mut reply: String) -> Result<String> {
        const END: &str = "]}";
        reply.truncate(reply.len() - END.len());
        reply.reserve(self.bytes + END.len());
        let mut comma = "";
        (self.source)(&mut |entry| {
            reply.extend([
                std::mem::replace(&mut comma, ","),
                &entry.json_line().map_err(unwritable)?,
            ]);
            Ok(())
        })?;
        Ok(reply + END)
    }
}

/// A list whose items are read as the reply is written, and let go of one by one.
pub(super) struct Stream<T> {
    source: Cell<Option<Source<T>>>,
    broken: Broken,
}

impl<T> Stream<T> {
    pub(super) fn new(
        broken: &Broken,
        source: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()> + 'static,
    ) -> Self {
        Self { source: Cell::new(Some(Box::new(source))), broken: broken.clone() }
    }
}

pub(super) fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::damaged(format!("the reply cannot be written as JSON: {cause}"))
}

impl<T: Serialize> Serialize for Stream<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        let source = self.source.take().ok_or_else(|| S::Error::custom("it was written before"))?;
        if let Err(cause) = source(&mut |item| list.serialize_element(&item).map_err(unwritable)) {
            self.broken.set(Some(cause));
            return Err(S::Error::custom("a list broke off"));
        }
        list.end()
    }
}
