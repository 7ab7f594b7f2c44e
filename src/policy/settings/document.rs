//! JSON5 as a tree. The parser has no limit on nesting of its own, and would overflow the stack.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::variables::Variables;
use crate::error::{Error, ErrorCode, Result};
use crate::limits::MAX_JSON_DEPTH;

/// Documents that lie over each other, the last on top.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Layers {
    pub layers: Vec<Layer>,
    pub variables: Variables,
}

#[derive(Clone)]
pub(super) struct Layer {
    pub file: Option<String>,
    pub document: Value,
}

/// Settings are the same wherever they were read from.
impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        self.document == other.document
    }
}

impl Layers {
    pub(super) fn add(&mut self, file: Option<&str>, json5: &str) -> Result<()> {
        let document = parse(json5).map_err(|error| file.into_iter().fold(error, Error::at))?;
        self.variables.define(&document);
        self.layers.push(Layer { file: file.map(str::to_owned), document });
        Ok(())
    }
}

fn parse(json5: &str) -> Result<Value> {
    let invalid = |cause| Error::new(ErrorCode::BadSettings, format!("not valid JSON5: {cause}"));
    json5::from_str(json5).map(|Document(value)| value).map_err(invalid)
}

struct Document(Value);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Levels(MAX_JSON_DEPTH).deserialize(deserializer).map(Self)
    }
}

/// Reads a value that may nest this many levels.
#[derive(Clone, Copy)]
struct Levels(usize);

impl Levels {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        let too_deep = || E::custom(format!("it nests deeper than the limit of {MAX_JSON_DEPTH}"));
        self.0.checked_sub(1).map(Self).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Levels {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($value:ident: $type:ty) => $json:expr,)*) => {$(
        fn $visit<E>(self, $value: $type) -> Result<Value, E> {
            Ok($json.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Levels {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_bool(value: bool) => value,
        visit_i64(value: i64) => value,
        visit_u64(value: u64) => value,
        visit_i128(value: i128) => value as f64,
        visit_u128(value: u128) => value as f64,
        visit_f64(value: f64) => value,
        visit_str(value: &str) => value,
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = self.inner()?;
        std::iter::from_fn(|| items.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let (inner, mut object) = (self.inner()?, Map::new());
        while let Some(name) = fields.next_key()? {
            object.insert(name, fields.next_value_seed(inner)?);
        }
        Ok(object.into())
    }
}
