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

    /// Only [`Bare`] gives bytes.
    fn write_byte_array<W: ?Sized + Write>(&mut self, to: &mut W, json: &[u8]) -> io::Result<()> {
        to.write_all(json)
    }
}

/// An entry's message alone. It passes as bytes, because `serde_json` would parse raw JSON again
/// on every read, so only [`write_json`] can write it.
pub(super) struct Bare(pub Entry);

impl Serialize for Bare {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.json_line().map_err(S::Error::custom)?.as_bytes())
    }
}

/// Writes `value` as a reply is written: with U+2028 and U+2029 escaped, except inside a stored
/// message. It is for the command, and no part of the API.
#[doc(hidden)]
pub fn write_json(to: impl Write, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(to, OneLine))
}

/// Why a [`Stream`] broke off. serde could pass on only its text.
pub(super) type Broken = Rc<Cell<Option<Error>>>;

type Source<T> = Box<dyn FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>>;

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
