//! The fields of a request, handed out to the structs that name them.
//!
//! serde's own `flatten` would buffer each value, and so could neither keep a message's bytes nor
//! refuse a misspelt field.

use std::collections::BTreeMap;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorCode, Result};
use crate::limits::{MAX_REQUEST_BYTES, MAX_REQUEST_MESSAGES};
use crate::lines;
use crate::message::json::Document;
use crate::policy::append;

pub(super) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    pub(super) fn parse(request: &'a [u8]) -> Result<Self> {
        let request = lines::trim(request);
        if request.len() > MAX_REQUEST_BYTES {
            return Err(lines::too_long());
        }
        if !request.starts_with(b"{") {
            lines::text(request)?;
            return Err(Error::bad_request("it is not a JSON object"));
        }
        let FirstFields(fields) = serde_json::from_str(lines::text(request)?).map_err(|cause| {
            let is_run_together = memchr::memmem::find(request, b"}\r{").is_some();
            let hint = if is_run_together { "; lines must end in LF or CRLF, not CR" } else { "" };
            Error::bad_request(format!("it is not valid JSON: {cause}{hint}"))
        })?;
        if fields.len() > MAX_REQUEST_MESSAGES {
            let cause = format!("it has more than the limit of {MAX_REQUEST_MESSAGES} fields");
            return Err(Error::new(ErrorCode::TooLarge, cause));
        }
        // Each message is held to the limits by itself, when it is read.
        for (name, value) in fields.iter().filter(|(name, _)| *name != "messages") {
            if value.get().starts_with(['[', '{']) {
                Document::parse_within(value.get(), MAX_REQUEST_MESSAGES)
                    .map_err(|error| error.at(excerpt(name)))?;
            }
        }
        Ok(Self(fields))
    }

    /// Counts the messages without keeping anything of them.
    pub(super) fn check_messages(&self) -> Result<()> {
        // Each takes a byte and a comma at least.
        let long = self.0.get("messages").filter(|it| it.get().len() > 2 * MAX_REQUEST_MESSAGES);
        let counted = long.and_then(|it| serde_json::from_str::<Vec<IgnoredAny>>(it.get()).ok());
        counted.map_or(Ok(()), |messages| append::check_count(messages.len()))
    }

    pub(super) fn raw(&mut self, name: &str) -> Option<&'a str> {
        self.0.remove(name).map(RawValue::get)
    }

    /// Takes the fields that `T` names. One that is null counts as absent.
    pub(super) fn take<T: Deserialize<'a>>(&mut self) -> Result<T> {
        T::deserialize(self).map_err(|cause| Error::bad_request(cause.to_string()))
    }

    pub(super) fn finish(self, op: &str) -> Result<()> {
        match self.0.iter().find(|(_, value)| value.get() != "null") {
            Some((name, _)) => {
                Err(Error::bad_request(format!("`{op}` takes no field {}", excerpt(name))))
            }
            None => Ok(()),
        }
    }
}

/// The fields of an object, up to the first that is past the limit.
struct FirstFields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Deserialize<'a> for FirstFields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new()))
    }
}

impl<'a> Visitor<'a> for FirstFields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = fields.next_entry()? {
            if self.0.len() <= MAX_REQUEST_MESSAGES {
                self.0.insert(name, value);
            }
        }
        Ok(self)
    }
}

/// Quotes the start of a text from a request.
pub(super) fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(60).collect::<String>())
}

impl<'a> Deserializer<'a> for &mut Fields<'a> {
    type Error = serde_json::Error;

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let present = names.iter().filter_map(|name| Some((*name, self.0.remove(*name)?)));
        visitor.visit_map(Named {
            rest: present.filter(|(_, value)| value.get() != "null"),
            next: None,
        })
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("only a struct can be taken from a request"))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Puts a field's name in front of any error in its value.
struct Named<'a, I> {
    rest: I,
    next: Option<(&'static str, &'a RawValue)>,
}

impl<'a, I: Iterator<Item = (&'static str, &'a RawValue)>> MapAccess<'a> for Named<'a, I> {
    type Error = serde_json::Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Self::Error> {
        self.next = self.rest.next();
        self.next.map(|(name, _)| seed.deserialize(BorrowedStrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        let (name, value) =
            self.next.take().ok_or_else(|| de::Error::custom("a value has no name"))?;
        seed.deserialize(value).map_err(|cause| {
            // Its position counts from the start of the value, which would only mislead.
            let cause = cause.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            de::Error::custom(format!("{name}: {}", cause.chars().take(300).collect::<String>()))
        })
    }
}
