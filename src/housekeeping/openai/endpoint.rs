//! Where requests go, and the credentials that go with them.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName,
    HeaderValue, TRANSFER_ENCODING,
};
use reqwest::{Client, Response, Url, redirect};

use super::failure::{Failure, causes};
use super::secrets::Secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It has no `Debug`, and its `Display` leaves out the credentials and the query.
pub(super) struct Endpoint {
    client: Client,
    url: Url,
    key: String,
    headers: HeaderMap,
    secrets: Secrets,
}

impl Endpoint {
    /// The error never repeats `base_url`: in a malformed one, any part could be a password.
    pub(super) fn new(base_url: &str) -> Result<Self, String> {
        let mut url = Url::parse(base_url)
            .map_err(|cause| format!("the base URL is not an http(s) URL: {cause}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("the base URL must start with http:// or https://".into());
        }
        // A password with a bare `/`, `?` or `#` would pass for a port and a path, and be shown.
        if [Some(url.path()), url.query(), url.fragment()].iter().flatten().any(|s| s.contains('@'))
        {
            return Err("the base URL has an @ after its host; percent-encode credentials".into());
        }
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));

        let mut builder = Client::builder()
            .user_agent(concat!("turnstore/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if is_this_machine(&url) {
            builder = builder.no_proxy();
        }
        let unusable = |cause| format!("cannot set up an HTTP client: {}", causes(cause));
        let client = builder.build().map_err(unusable)?;

        let mut secrets = Secrets::of_url(&url);
        // The URL's credentials travel in Base64, which is the form that a server would echo.
        let sample = client.post(url.clone()).build().map_err(unusable)?;
        if let Some(Ok(header)) = sample.headers().get(AUTHORIZATION).map(HeaderValue::to_str) {
            secrets.add(header.trim_start_matches("Basic "));
        }
        Ok(Self { client, url, key: String::new(), headers: HeaderMap::new(), secrets })
    }

    pub(super) fn set_key(&mut self, key: &str) {
        self.key = trim(key).into();
        self.secrets.add(&self.key);
    }

    /// Sends a header in place of any of ours of that name. The error does not repeat the value.
    pub(super) fn set_header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let name = HeaderName::try_from(name).map_err(|_| "is not the name of a header")?;
        let value = trim(value);
        let mut header = HeaderValue::try_from(value).map_err(|_| "holds a control character")?;
        if [ACCEPT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
            tracing::warn!("the header {name} is left out, because the HTTP client decides it");
            return Ok(());
        }
        header.set_sensitive(true);
        self.headers.insert(name, header);
        self.secrets.add(value);
        // A server echoes a token without the scheme before it.
        value.split_once(' ').into_iter().for_each(|(_, token)| self.secrets.add(token));
        Ok(())
    }

    pub(super) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(super) async fn post(&self, json: String) -> Result<Response, Failure> {
        let builder = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let mut request = builder.body(json).build()?;
        if !self.key.is_empty() {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", self.key))
                .map_err(|_| Failure::new("the API key holds a control character"))?;
            bearer.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, bearer);
        }
        request.headers_mut().extend(self.headers.clone());
        Ok(self.client.execute(request).await?)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// A secret that was read from a file often keeps that file's mark and line end.
fn trim(secret: &str) -> &str {
    secret.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// `0.0.0.0` counts, because servers print it as their address and people paste it.
pub(super) fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}
