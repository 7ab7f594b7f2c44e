//! A place in a settings document, which knows its own key for error messages.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::error::{Error, ErrorCode, Result};

/// The largest whole number that JavaScript, which writes these files, holds exactly.
pub(super) const MAX_NUMBER: u64 = (1 << 53) - 1;

pub(super) struct Node<'a> {
    key: String,
    /// `None` where the document has nothing, so the default holds.
    pub value: Option<&'a Value>,
}

impl<'a> Node<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { key: String::new(), value: Some(value) }
    }

    pub(super) fn wrong(&self, wanted: &str) -> Error {
        let key = if self.key.is_empty() { "the settings" } else { &self.key };
        let found = match self.value {
            Some(Value::Object(_)) => "an object".to_owned(),
            Some(Value::Array(_)) => "this list".to_owned(),
            value => value.unwrap_or(&Value::Null).to_string().chars().take(60).collect(),
        };
        Error::new(ErrorCode::BadSettings, format!("{key} must be {wanted}, not {found}"))
    }

    pub(super) fn get(&self, name: &str) -> Result<Self> {
        let value = match self.value {
            None => None,
            Some(Value::Object(fields)) => fields.get(name),
            Some(_) => return Err(self.wrong("an object")),
        };
        let dot = if self.key.is_empty() { "" } else { "." };
        Ok(Self { key: format!("{}{dot}{name}", self.key), value })
    }

    /// Like [`Self::get`], for an object that holds settings of ours.
    pub(super) fn section(&self, name: &str) -> Result<Self> {
        let section = self.get(name)?;
        section.warn_of_include();
        Ok(section)
    }

    pub(super) fn warn_of_include(&self) {
        if let Ok(Node { key, value: Some(_) }) = self.get("$include") {
            tracing::warn!(
                "{key} is not followed: settings in the files that it names do not apply"
            );
        }
    }

    /// Sets `slot` if the field is present. `read` gives `None` for a wrong value.
    pub(super) fn set<T>(
        &self,
        name: &str,
        slot: &mut T,
        wanted: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<()> {
        let field = self.get(name)?;
        if let Some(value) = field.value {
            *slot = read(value).ok_or_else(|| field.wrong(wanted))?;
        }
        Ok(())
    }

    pub(super) fn flag(&self, name: &str, slot: &mut bool) -> Result<()> {
        self.set(name, slot, "true or false", Value::as_bool)
    }

    pub(super) fn count(&self, name: &str, slot: &mut u64) -> Result<()> {
        self.set(name, slot, "a whole number, 0 or more", whole)
    }

    pub(super) fn within(
        &self,
        name: &str,
        slot: &mut u64,
        range: RangeInclusive<u64>,
    ) -> Result<()> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.set(name, slot, &wanted, |value| whole(value).filter(|number| range.contains(number)))
    }

    pub(super) fn text(&self, name: &str, slot: &mut Option<String>) -> Result<()> {
        self.set(name, slot, "text", |value| {
            Some(Some(value.as_str()?.trim().to_owned()).filter(|text| !text.is_empty()))
        })
    }

    pub(super) fn either<T>(
        &self,
        name: &str,
        slot: &mut T,
        choices: [(&str, T); 2],
    ) -> Result<()> {
        let wanted = format!("{:?} or {:?}", choices[0].0, choices[1].0);
        let pick = |value: &Value| choices.into_iter().find(|(word, _)| value == word);
        self.set(name, slot, &wanted, |value| pick(value).map(|(_, choice)| choice))
    }
}

pub(super) fn whole(value: &Value) -> Option<u64> {
    let number = value.as_f64()?;
    (number.fract() == 0.0 && (0.0..=MAX_NUMBER as f64).contains(&number)).then_some(number as u64)
}
