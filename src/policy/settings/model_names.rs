//! What OpenClaw means by a model that is named without its provider.

use super::node::Node;
use super::providers::split;

/// The models that the settings mention. They are OpenClaw's, so a wrong one is passed over.
pub(super) struct ModelNames {
    /// The provider of `agents.defaults.model`.
    default_provider: Option<String>,
    /// Each provider and model under `agents.defaults.models` and `models.providers`.
    listed: Vec<(String, String)>,
    /// Each alias, and the `provider/model` that it stands for.
    aliases: Vec<(String, String)>,
}

impl ModelNames {
    pub(super) fn read(root: &Node<'_>) -> Self {
        let defaults = root.find("agents").find("defaults");
        let mut it = Self { default_provider: None, listed: Vec::new(), aliases: Vec::new() };
        for (name, entry) in defaults.find("models").fields() {
            if let Some((provider, model)) = split(name) {
                it.listed.push((provider.to_owned(), model.to_owned()));
                it.aliases.extend(entry.find("alias").word().map(|alias| (alias, name.to_owned())));
            }
        }
        for (provider, entry) in root.find("models").find("providers").fields() {
            let ids = entry.find("models").items().filter_map(|model| model.find("id").word());
            it.listed.extend(ids.map(|id| (provider.to_owned(), id)));
        }
        let model = defaults.find("model");
        it.default_provider = model
            .find("primary")
            .word()
            .or_else(|| model.word())
            .and_then(|name| Some(split(it.aliased(&name).unwrap_or(&name))?.0.to_owned()));
        it
    }

    /// `name` as `provider/model`. It stays bare, for the session's provider, if nothing tells.
    pub(super) fn resolve(&self, name: &str) -> String {
        if let Some((provider, model)) = split(name) {
            return format!("{}/{}", provider.trim(), model.trim());
        }
        let mut serving = self.listed.iter().filter(|it| it.1.eq_ignore_ascii_case(name));
        let by_default = serving.clone().find(|it| Some(&it.0) == self.default_provider.as_ref());
        let only = serving.next().filter(|first| serving.all(|it| it.0 == first.0));
        match (by_default.or(only), self.aliased(name), &self.default_provider) {
            (Some((provider, model)), ..) => format!("{provider}/{model}"),
            (None, Some(aliased), _) => aliased.to_owned(),
            (None, None, Some(provider)) => format!("{provider}/{name}"),
            (None, None, None) => name.to_owned(),
        }
    }

    /// Like [`Self::resolve`], but only an alias leads away from the default provider.
    pub(super) fn resolve_for_flush(&self, name: &str) -> String {
        if split(name).is_some() {
            return self.resolve(name);
        }
        let provider = self.default_provider.as_ref();
        let is_listed = self.listed.iter().any(|it| Some(&it.0) == provider && it.1 == name);
        match (self.aliased(name).filter(|_| !is_listed), provider) {
            (Some(aliased), _) => aliased.to_owned(),
            (None, Some(provider)) => format!("{provider}/{name}"),
            (None, None) => name.to_owned(),
        }
    }

    fn aliased(&self, name: &str) -> Option<&str> {
        self.aliases.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1.as_str())
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;

    /// What `name` means as `compaction.model` and as `memoryFlush.model`.
    fn resolved(default_model: &str, name: &str) -> [String; 2] {
        let settings = Settings::parse(&format!(
            "{{env: {{vars: {{SMALL: 'fast'}}}},
              models: {{providers: {{
                a: {{models: [{{id: 'both'}}]}}, b: {{models: [{{id: 'both'}}, {{id: 'only'}}]}}, odd: 7,
              }}}},
              agents: {{defaults: {{
                model: {default_model},
                models: {{'b/small': {{alias: 'Fast'}}, 'c/x': {{alias: 'both'}}, 'b/only': {{}}}},
                compaction: {{model: '{name}', memoryFlush: {{model: '{name}'}}}},
              }}}}}}"
        ));
        let Settings { summary, flush, .. } = settings.unwrap();
        assert_eq!(summary.model, None);
        [summary.host_model, flush.model].map(Option::unwrap_or_default)
    }

    #[test]
    fn a_bare_model_is_resolved_as_openclaw_does() {
        let cases = [
            ("{primary: 'a/large'}", "z/ org/m", ["z/org/m", "z/org/m"]),
            ("{primary: 'a/large'}", "other", ["a/other", "a/other"]),
            ("'a/large'", "fast", ["b/small", "b/small"]),
            ("'a/large'", "${SMALL}", ["b/small", "b/small"]),
            ("'a/large'", "both", ["a/both", "a/both"]),
            ("'a/large'", "only", ["b/only", "a/only"]),
            ("'a/large'", "a/${NEVER_SET}", ["", "a/${NEVER_SET}"]),
            ("'fast'", "other", ["b/other", "b/other"]),
            ("null", "both", ["c/x", "c/x"]),
            ("7", "other", ["other", "other"]),
        ];
        for (default_model, name, wanted) in cases {
            assert_eq!(resolved(default_model, name), wanted, "{name} beside {default_model}");
        }
    }
}
