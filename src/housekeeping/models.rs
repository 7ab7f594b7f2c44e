//! Which model is called: the session's own with its fallbacks, or one that is named exactly.

use std::sync::Arc;

use super::model::{BoxFuture, Model, ModelReply, ModelRequest};
use crate::error::{Error, ErrorCode, Result};
use crate::policy::settings::Settings;
use crate::policy::settings::providers::split;

#[derive(Clone, Default)]
pub(super) struct Models {
    /// The session's model, then its fallbacks.
    pub session: Vec<Arc<dyn Model>>,
    pub others: Vec<Arc<dyn Model>>,
}

impl Models {
    pub(super) fn of_session(&self) -> Option<Arc<dyn Model>> {
        (!self.session.is_empty()).then(|| Arc::new(InTurn(self.session.clone())) as _)
    }

    pub(super) fn named(&self, name: &str, settings: &Settings) -> Result<Arc<dyn Model>> {
        let name = &self.with_provider(name);
        self.given(name).map_or_else(|| from_settings(name, settings), |model| Ok(model.clone()))
    }

    /// A bare name is a model of the session's provider.
    fn with_provider(&self, name: &str) -> String {
        let is_bare = !name.contains('/') && self.given(name).is_none();
        match self.session.first().and_then(|model| split(model.name())) {
            Some((provider, _)) if is_bare => format!("{provider}/{name}"),
            _ => name.to_owned(),
        }
    }

    fn given(&self, name: &str) -> Option<&Arc<dyn Model>> {
        self.others.iter().chain(&self.session).find(|model| model.name() == name)
    }

    /// The window of the model that would run a flush, and whether it calls tools. No client is made.
    pub(super) fn abilities(
        &self,
        exact: Option<&str>,
        settings: &Settings,
    ) -> (Option<u64>, bool) {
        let exact = exact.map(|name| self.with_provider(name));
        let exact = exact.as_deref();
        let model = exact.map_or_else(|| self.of_session(), |name| self.given(name).cloned());
        let listed =
            || settings.providers.endpoint(exact?).ok().map(|it| (it.window, it.calls_tools));
        model.map(|it| (it.window(), it.calls_tools())).or_else(listed).unwrap_or((None, true))
    }
}

#[cfg(feature = "openai")]
fn from_settings(name: &str, settings: &Settings) -> Result<Arc<dyn Model>> {
    Ok(Arc::new(super::openai::OpenAiModel::from_settings(name, settings)?))
}

#[cfg(not(feature = "openai"))]
fn from_settings(name: &str, _: &Settings) -> Result<Arc<dyn Model>> {
    let message = format!(
        "the housekeeper was given no model named {name:?}, and the `openai` feature is off"
    );
    Err(Error::new(ErrorCode::BadSettings, message))
}

/// Tries each model until one answers. It goes by the first one's name.
struct InTurn(Vec<Arc<dyn Model>>);

impl Model for InTurn {
    fn name(&self) -> &str {
        self.0.first().map_or("", |model| model.name())
    }

    fn window(&self) -> Option<u64> {
        self.0.iter().filter_map(|model| model.window()).min()
    }

    fn calls_tools(&self) -> bool {
        self.0.iter().all(|model| model.calls_tools())
    }

    fn complete<'a>(&'a self, request: &'a ModelRequest) -> BoxFuture<'a, Result<ModelReply>> {
        Box::pin(async move {
            let mut failures = Vec::new();
            for model in &self.0 {
                match model.complete(request).await {
                    Ok(reply) => return Ok(reply),
                    Err(failure) => failures.push(failure.to_string()),
                }
            }
            Err(Error::new(ErrorCode::ModelFailed, failures.join("; then ")))
        })
    }
}
