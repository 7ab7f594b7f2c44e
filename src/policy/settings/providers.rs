//! Where each `provider/model` is served, from `models.providers`.
//!
//! Other programs list providers there that we cannot call, so an entry is judged only when a
//! model of it is asked for.

use std::fmt;

use serde_json::{Value, json};

#[cfg(feature = "openai")]
use super::credentials::Credentials;
use super::document::{Layer, Layers};
use super::node::{Node, whole};
use crate::error::{Error, ErrorCode, Result};

/// Providers that need no entry: name, base URL, and the variable that holds the key.
const KNOWN: [(&str, &str, Option<&str>); 4] = [
    ("openai", "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
    ("ollama", "http://127.0.0.1:11434/v1", None),
    ("llamacpp", "http://127.0.0.1:8080/v1", None),
    ("vllm", "http://127.0.0.1:8000/v1", None),
];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Providers(Layers);

/// An entry can hold a key.
impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries().fields().map(|(name, _)| name)).finish()
    }
}

/// Where one model is served. A build that cannot call models reads only its window.
#[cfg_attr(not(feature = "openai"), expect(dead_code))]
pub(crate) struct Endpoint<'a> {
    pub base_url: String,
    pub window: Option<u64>,
    pub calls_tools: bool,
    entry: Node<'a>,
    /// The model's item in the entry's `models`.
    listed: Option<Node<'a>>,
    /// The variable that holds the key unless the entry says otherwise.
    usual_variable: Option<&'static str>,
}

#[cfg(feature = "openai")]
impl Endpoint<'_> {
    /// The key and the headers for a call of the model `name`.
    pub(crate) fn credentials(&self, name: &str) -> Result<Credentials> {
        Credentials::read(&self.entry, self.listed.as_ref(), self.usual_variable, name)
    }

    /// `error`, which is about the base URL, with the place of that.
    pub(crate) fn blame_url(&self, error: Error) -> Error {
        error.at(self.entry.find("baseUrl").place())
    }
}

/// Splits `provider/model` into the two. `None` if either is missing.
pub(crate) fn split(name: &str) -> Option<(&str, &str)> {
    name.split_once('/').filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
}

impl Providers {
    /// Keeps only the providers, and the variables that they may name.
    pub(super) fn read(layers: &Layers) -> Self {
        let only_providers = |Layer { file, document }: &Layer| {
            let providers = document.get("models")?.get("providers")?;
            let document = json!({"models": {"providers": providers}});
            Some(Layer { file: file.clone(), document })
        };
        let kept = layers.layers.iter().filter_map(only_providers).collect();
        Self(Layers { layers: kept, variables: layers.variables.clone() })
    }

    fn entries(&self) -> Node<'_> {
        Node::root(&self.0).find("models").find("providers")
    }

    /// The window that is listed for the model `name`.
    pub(crate) fn window(&self, name: &str) -> Option<u64> {
        self.endpoint(name).ok()?.window
    }

    pub(crate) fn endpoint(&self, name: &str) -> Result<Endpoint<'_>> {
        let (provider, model) = split(name).ok_or_else(|| {
            let message = format!("the model {name:?} must be written as provider/model");
            Error::new(ErrorCode::BadSettings, message)
        })?;
        let entry = self.entries().find(provider);
        let known = KNOWN.iter().find(|known| known.0 == provider);

        let url = entry.find("baseUrl");
        let base_url = match url.expanded() {
            Some(expanded) => match expanded.unset {
                Some(variable) => return Err(url.lacks(&variable)),
                None => Some(expanded.text),
            },
            None => known.filter(|_| !url.is_set()).map(|known| known.1.to_owned()),
        };
        let base_url =
            base_url.ok_or_else(|| url.error(format_args!("must be set to a URL for {name}")))?;
        let mut base_url = base_url.trim().trim_end_matches('/').to_owned();
        let api = entry.find("api");
        match api.word().as_deref() {
            // That entry names Ollama's own API, beside which it serves the compatible one.
            Some("ollama") if !base_url.ends_with("/v1") => base_url.push_str("/v1"),
            None | Some("ollama" | "openai-completions" | "openai-responses") => {}
            Some(_) => {
                let written = api.value().unwrap_or(&Value::Null);
                return Err(
                    api.error(format_args!("is {written}, not an OpenAI-compatible chat API"))
                );
            }
        }

        let listed =
            entry.find("models").items().find(|it| it.find("id").word().as_deref() == Some(model));
        let tokens = |key| whole(listed.as_ref()?.find(key).value()?).filter(|it| *it > 0);
        let window = ["contextWindow", "contextTokens"].into_iter().filter_map(tokens).min();
        let supports_tools =
            |it: &Node<'_>| it.find("compat").find("supportsTools").value()?.as_bool();
        let calls_tools = listed.as_ref().and_then(supports_tools).unwrap_or(true);
        // A key meant for the provider's own host is not sent to another one unasked.
        let usual_variable = known.filter(|known| known.1 == base_url).and_then(|known| known.2);
        Ok(Endpoint { base_url, window, calls_tools, entry, listed, usual_variable })
    }
}
