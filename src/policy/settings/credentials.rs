//! A provider's key and headers, in all the forms that OpenClaw takes. No error shows a value.

use serde_json::Value;

use super::node::Node;
use super::variables::is_name;
use crate::error::{Error, ErrorCode, Result};

/// The key and the headers for a call. It has no `Debug`, so that they cannot reach a log.
#[derive(Default)]
pub(crate) struct Credentials {
    pub key: Option<String>,
    /// A later one takes the place of an earlier one of the same name.
    pub headers: Vec<Header>,
    /// What could not be filled in. The server may do without it, so it is no error until a call
    /// fails.
    pub doubts: Vec<String>,
}

pub(crate) struct Header {
    /// The file and the key of the object that holds it.
    pub place: String,
    pub name: String,
    pub value: String,
}

impl Credentials {
    /// Reads them from a provider's `entry`, and from the item that is `listed` there for `model`.
    /// The key is in `usual_variable` unless the entry says otherwise.
    pub(super) fn read(
        entry: &Node<'_>,
        listed: Option<&Node<'_>>,
        usual_variable: Option<&str>,
        model: &str,
    ) -> Result<Self> {
        let mut it = Self::default();
        it.read_key(entry, usual_variable, model)?;
        for holder in [entry].into_iter().chain(listed).chain([&entry.find("request")]) {
            it.read_headers(&holder.find("headers"))?;
        }
        Ok(it)
    }

    fn read_key(
        &mut self,
        entry: &Node<'_>,
        usual_variable: Option<&str>,
        model: &str,
    ) -> Result<()> {
        let (ours, key) = (entry.find("apiKeyEnv"), entry.find("apiKey"));
        let (node, variable) = match (ours.value(), key.value()) {
            (Some(Value::String(name)), _) => (&ours, Some(name.as_str())),
            _ if ours.is_set() => {
                return Err(ours.error("must name the variable that holds the key"));
            }
            (_, None | Some(Value::Null)) => (&key, usual_variable),
            (_, Some(Value::String(text))) => {
                let whole = text.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
                let Some(name) = whole.filter(|name| !name.contains('}')) else {
                    self.key = Some(self.written_key(&key, text.trim()));
                    return Ok(());
                };
                (&key, Some(name))
            }
            _ if key.find("source").word().as_deref() == Some("env") => {
                (&key, key.find("id").value().and_then(Value::as_str))
            }
            _ => {
                let advice = "is a secret that cannot be read here; apiKeyEnv must name the variable that holds the key";
                return Err(key.error(advice));
            }
        };
        let Some(variable) = variable else { return Ok(()) };
        self.key = Some(node.variables.get(variable).ok_or_else(|| {
            // People paste the key itself into that setting, so only a plain name is repeated.
            let variable = if is_name(variable) { variable } else { "that the settings name" };
            let message = format!("{model} needs its key in the variable {variable}");
            let error = Error::new(ErrorCode::BadSettings, message);
            if node.is_set() { error.at(node.place()) } else { error }
        })?);
        Ok(())
    }

    /// A text that may be the key itself, so it is sent as it is if it names nothing.
    fn written_key(&mut self, node: &Node<'_>, text: &str) -> String {
        // OpenClaw knows the usual variable of each provider, and these endings cover them.
        if is_name(text) && ["_KEY", "_TOKEN"].iter().any(|end| text.ends_with(end)) {
            return node.variables.get(text).unwrap_or_else(|| {
                self.doubts.push(
                    node.error("looks like a variable, but none of that name is set").to_string(),
                );
                text.to_owned()
            });
        }
        secret(node).unwrap_or_else(|doubt| {
            self.doubts.push(doubt.to_string());
            text.to_owned()
        })
    }

    fn read_headers(&mut self, headers: &Node<'_>) -> Result<()> {
        if headers.value().is_some_and(|it| !it.is_object() && !it.is_null()) {
            return Err(headers.error("must be an object of names and values"));
        }
        for (name, node) in headers.fields().filter(|(_, node)| node.is_set()) {
            let place = node.place_in(headers);
            // A whole header may have been pasted as the name, so a wrong name is not repeated.
            let is_token = |it: char| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it);
            if name.is_empty() || !name.chars().all(is_token) {
                let message = format!("{place} has a name that HTTP does not allow for a header");
                return Err(Error::new(ErrorCode::BadSettings, message));
            }
            if !node.value().is_some_and(Value::is_string) && !node.find("source").is_set() {
                return Err(node.error("must be text"));
            }
            match secret(&node) {
                Ok(value) => self.headers.push(Header { place, name: name.to_owned(), value }),
                Err(doubt) => self.doubts.push(format!("{doubt}, so that header is left out")),
            }
        }
        Ok(())
    }
}

/// The value of `$NAME`, of text with `${NAME}` in it, or of `{source: "env", id: "NAME"}`.
fn secret(node: &Node<'_>) -> Result<String> {
    let variable = match (node.value().and_then(Value::as_str), node.find("source").word()) {
        (Some(text), _) => match text.trim().strip_prefix('$').filter(|name| is_name(name)) {
            Some(name) => Some(name.to_owned()),
            None => {
                let expanded = node.variables.expand(text);
                return expanded.unset.map_or(Ok(expanded.text), |name| Err(node.lacks(&name)));
            }
        },
        (None, source) => node.find("id").word().filter(|_| source.as_deref() == Some("env")),
    };
    let name = variable.filter(|name| is_name(name));
    let name = name.ok_or_else(|| node.error("is a secret that cannot be read here"))?;
    node.variables.get(&name).filter(|value| !value.is_empty()).ok_or_else(|| node.lacks(&name))
}
