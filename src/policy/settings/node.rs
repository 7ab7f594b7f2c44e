//! A place in the settings, which knows its own file and key for error messages.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::document::Layers;
use super::variables::{Expanded, Variables};
use crate::error::{Error, ErrorCode, Result};

/// The largest whole number that JavaScript, which writes these files, holds exactly.
pub(super) const MAX_NUMBER: u64 = (1 << 53) - 1;

pub(super) struct Node<'a> {
    key: String,
    /// What each file has here, the top one last. Objects add up, and any other value hides all
    /// that is under it. With none, the default holds.
    values: Vec<(Option<&'a str>, &'a Value)>,
    pub variables: &'a Variables,
}

impl<'a> Node<'a> {
    pub(super) fn root(Layers { layers, variables }: &'a Layers) -> Self {
        let values = layers.iter().map(|it| (it.file.as_deref(), &it.document)).collect();
        Self { key: String::new(), values, variables }
    }

    pub(super) fn value(&self) -> Option<&'a Value> {
        self.values.last().map(|(_, value)| *value)
    }

    pub(super) fn is_set(&self) -> bool {
        self.value().is_some_and(|value| !value.is_null())
    }

    /// Its file and its key.
    pub(super) fn place(&self) -> String {
        self.place_in(self)
    }

    /// Its file, and the key of `outer`.
    pub(super) fn place_in(&self, outer: &Self) -> String {
        let key = if outer.key.is_empty() { "the settings" } else { &outer.key };
        match self.values.last() {
            Some((Some(file), _)) => format!("{file}: {key}"),
            _ => key.to_owned(),
        }
    }

    /// An error that says this of it. Unlike [`Self::wrong`], it does not show the value.
    pub(super) fn error(&self, predicate: impl Display) -> Error {
        Error::new(ErrorCode::BadSettings, format!("{} {predicate}", self.place()))
    }

    pub(super) fn lacks(&self, variable: &str) -> Error {
        self.error(format_args!("needs the variable {variable}, which is unset or empty"))
    }

    pub(super) fn wrong(&self, wanted: &str) -> Error {
        let found = match self.value() {
            Some(Value::Object(_)) => "an object".to_owned(),
            Some(Value::Array(_)) => "this list".to_owned(),
            value => value.unwrap_or(&Value::Null).to_string().chars().take(60).collect(),
        };
        self.error(format_args!("must be {wanted}, not {found}"))
    }

    fn objects(&self) -> &[(Option<&'a str>, &'a Value)] {
        self.values.rsplit(|(_, value)| !value.is_object()).next().unwrap_or_default()
    }

    /// A field, which is absent if this is no object. It suits what other programs own.
    pub(super) fn find(&self, name: &str) -> Self {
        let values = self.objects().iter().filter_map(|(file, it)| Some((*file, it.get(name)?)));
        let dot = if self.key.is_empty() { "" } else { "." };
        let key = format!("{}{dot}{name}", self.key);
        Self { key, values: values.collect(), variables: self.variables }
    }

    /// A field of what must be an object, in every file that has it.
    pub(super) fn get(&self, name: &str) -> Result<Self> {
        match self.values.iter().find(|(_, value)| !value.is_object()) {
            Some(&it) => Err(self.part(self.key.clone(), it).wrong("an object")),
            None => Ok(self.find(name)),
        }
    }

    fn part(&self, key: String, value: (Option<&'a str>, &'a Value)) -> Self {
        Self { key, values: vec![value], variables: self.variables }
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let objects = self.objects().iter().filter_map(|(_, value)| value.as_object());
        let names: BTreeSet<_> = objects.flat_map(|it| it.keys().map(String::as_str)).collect();
        names.into_iter().map(|name| (name, self.find(name))).collect::<Vec<_>>().into_iter()
    }

    pub(super) fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let Some(&(file, Value::Array(items))) = self.values.last() else {
            return Vec::new().into_iter();
        };
        let item = |(at, item)| self.part(format!("{}[{at}]", self.key), (file, item));
        items.iter().enumerate().map(item).collect::<Vec<_>>().into_iter()
    }

    /// Its text, with the variables filled in.
    pub(super) fn expanded(&self) -> Option<Expanded> {
        Some(self.variables.expand(self.value()?.as_str()?))
    }

    /// The same without the space around it, unless nothing is left.
    pub(super) fn word(&self) -> Option<String> {
        Some(self.expanded()?.text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Like [`Self::get`], for an object that holds settings of ours.
    pub(super) fn section(&self, name: &str) -> Result<Self> {
        let section = self.get(name)?;
        section.warn_of_include();
        Ok(section)
    }

    pub(super) fn warn_of_include(&self) {
        let include = self.find("$include");
        if include.is_set() {
            let place = include.place();
            tracing::warn!(
                "{place} is not followed: settings in the files that it names do not apply"
            );
        }
    }

    /// Sets `slot` if the field is present. `read` gives `None` for a wrong value, and gets a
    /// text with its variables filled in.
    pub(super) fn set<T>(
        &self,
        name: &str,
        slot: &mut T,
        wanted: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<()> {
        let field = self.get(name)?;
        let Some(value) = field.value() else { return Ok(()) };
        let (read, lack) = match field.expanded() {
            Some(Expanded { text, unset }) => {
                (read(&text.into()), unset.map(|it| field.lacks(&it)))
            }
            None => (read(value), None),
        };
        let Some(read) = read else { return Err(lack.unwrap_or_else(|| field.wrong(wanted))) };
        lack.into_iter().for_each(|lack| tracing::warn!("{lack}"));
        *slot = read;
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

    /// A prompt, as it is written: it may well speak of a `${VARIABLE}`, and the log keeps it.
    pub(super) fn prompt(&self, name: &str, slot: &mut Option<String>) -> Result<()> {
        let field = self.get(name)?;
        if let Some(value) = field.value() {
            let text = value.as_str().ok_or_else(|| field.wrong("text"))?.trim();
            *slot = Some(text.to_owned()).filter(|text| !text.is_empty());
        }
        Ok(())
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
