//! `${NAME}` in a setting, by OpenClaw's rules.

use std::collections::BTreeMap;

use serde_json::Value;

/// The environment, and behind it the variables that the settings define under `env`.
/// It has no `Debug`, because they are mostly keys.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Variables(BTreeMap<String, String>);

/// A text with its variables filled in.
pub(super) struct Expanded {
    pub text: String,
    /// The first variable that is unset or empty. Its reference stays in `text`.
    pub unset: Option<String>,
}

impl Variables {
    /// Takes in what a document defines, in place of any earlier definitions of the same names.
    pub(super) fn define(&mut self, document: &Value) {
        let env = &document["env"];
        for (name, value) in [&env["vars"], env].into_iter().filter_map(Value::as_object).flatten()
        {
            // A definition cannot lean on another variable.
            let is_plain = |text: &&str| {
                !text.match_indices('$').any(|(at, _)| reference(&text[at..]).is_some())
            };
            if let Some(text) = value.as_str().filter(is_plain) {
                self.0.insert(name.clone(), text.to_owned());
            }
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        match std::env::var(name).ok() {
            Some(value) if !value.trim().is_empty() => Some(value),
            blank => self.0.get(name).cloned().or(blank),
        }
    }

    /// Fills in each `${NAME}`. `$${NAME}` stands for the text `${NAME}`.
    pub(super) fn expand(&self, mut rest: &str) -> Expanded {
        let (mut text, mut unset) = (String::new(), None);
        while let Some(at) = rest.find('$') {
            text += &rest[..at];
            rest = &rest[at..];
            let is_escaped = rest.starts_with("$$");
            let start = usize::from(is_escaped);
            let Some(name) = reference(&rest[start..]) else {
                text.push('$');
                rest = &rest[1..];
                continue;
            };
            let (written, after) = rest[start..].split_at(name.len() + "${}".len());
            let value = self.get(name).filter(|value| !is_escaped && !value.is_empty());
            if value.is_none() && !is_escaped {
                unset.get_or_insert_with(|| name.to_owned());
            }
            text += value.as_deref().unwrap_or(written);
            rest = after;
        }
        Expanded { text: text + rest, unset }
    }
}

/// The name in the `${NAME}` that `text` starts with.
fn reference(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("${")?;
    let (name, after) = inside.split_at(inside.find(|it| !is_of_name(it))?);
    (is_name(name) && after.starts_with('}')).then_some(name)
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_of_name)
}

fn is_of_name(character: char) -> bool {
    matches!(character, 'A'..='Z' | '0'..='9' | '_')
}
