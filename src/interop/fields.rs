//! A JSON object's fields as they were written. `serde_json::Value` would refuse lone surrogates
//! and change the bytes of a message.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::message::edit::well_formed;

/// The fields that place an entry in a transcript of pi. The others are its content.
pub(super) const PLACING: [&str; 5] = ["type", "id", "parentId", "timestamp", "appendMode"];

#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

fn name(key: &RawValue) -> &str {
    key.get().trim_matches('"')
}

pub(super) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An object of these fields, each of which has a comma before it.
pub(super) fn object(fields: &str) -> String {
    format!("{{{}}}", fields.strip_prefix(',').unwrap_or(fields))
}

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// A field's JSON. Of several with one name, the last counts.
    pub fn raw(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(key, _)| name(key) == wanted).map(|(_, value)| value.get())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        let string = self.raw(name).filter(|raw| raw.starts_with('"'))?;
        serde_json::from_str(&well_formed(string)).ok()
    }

    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.raw(name).is_some())
    }

    pub fn is(&self, name: &str, text: &str) -> bool {
        self.text(name).as_deref() == Some(text)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.raw(name) == Some("true")
    }

    /// The JSON of each item of a list.
    pub fn items(&self, name: &str) -> Vec<&'a str> {
        let items = self.raw(name).and_then(|it| serde_json::from_str::<Vec<&RawValue>>(it).ok());
        items.into_iter().flatten().map(RawValue::get).collect()
    }

    /// Tools that rewrite JSON turn `3` into `3.0` or `"3"`.
    pub fn count(&self, name: &str) -> Option<u64> {
        let number = self.raw(name)?.trim_matches('"');
        number.strip_suffix(".0").unwrap_or(number).parse().ok()
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        Self::parse(self.raw(name)?).ok()
    }

    /// Each field's JSON, under its name.
    pub fn all(&self) -> impl Iterator<Item = (Option<String>, &'a str)> {
        let text = |key: &RawValue| serde_json::from_str(&well_formed(key.get())).ok();
        self.0.iter().map(move |(key, value)| (text(key), value.get()))
    }

    /// The other fields as JSON, with a comma before each.
    pub fn without(&self, names: &[&str]) -> String {
        self.written(|name| !names.contains(&name))
    }

    /// The same for these fields.
    pub fn only(&self, names: &[&str]) -> String {
        self.written(|name| names.contains(&name))
    }

    fn written(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let wanted = self.0.iter().filter(|(key, _)| is_wanted(name(key)));
        wanted.flat_map(|(key, value)| [",", key.get(), ":", value.get()]).collect()
    }
}
