//! A client as the settings describe it.

use super::OpenAiModel;
use crate::error::{Error, ErrorCode, Result};
use crate::policy::settings::Settings;

impl OpenAiModel {
    /// Makes a client for the model `name`, which has the form `provider/model`. It takes the URL,
    /// the key, the headers and the window from `models.providers` in the settings.
    pub fn from_settings(name: &str, settings: &Settings) -> Result<Self> {
        let endpoint = settings.providers.endpoint(name)?;
        let model = Self::new(name, &endpoint.base_url).map_err(|it| endpoint.blame_url(it))?;
        let credentials = endpoint.credentials(name)?;
        credentials.doubts.iter().for_each(|doubt| tracing::warn!("{doubt}"));
        let mut model = Self {
            window: endpoint.window,
            calls_tools: endpoint.calls_tools,
            doubts: credentials.doubts,
            ..model
        };
        for header in credentials.headers {
            model.endpoint.set_header(&header.name, &header.value).map_err(|cause| {
                let message = format!("{}.{} {cause}", header.place, header.name);
                Error::new(ErrorCode::BadSettings, message)
            })?;
        }
        Ok(model.with_api_key(&credentials.key.unwrap_or_default()))
    }
}
