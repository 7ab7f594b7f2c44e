//! Sending requests to a running `turnstore serve`.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use tokio::runtime::Runtime;

use crate::failure::{Failure, Outcome};
use crate::global;
use crate::serve::tokens::{self, ADMIN, RUNTIME};

pub struct Remote {
    endpoint: Url,
    token: Option<String>,
    client: Client,
    runtime: Runtime,
}

/// What every reply has.
#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "ok")]
    _ok: bool,
}

/// The URL of the requests, below the one that the server printed. Errors do not quote the text,
/// which may hold a password.
fn endpoint(server: &str) -> Outcome<Url> {
    let usage = |cause: &str| Failure::Usage(format!("--server: {cause}"));
    let url = Url::parse(server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| usage("it must be a URL, such as http://127.0.0.1:7411"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(usage(&format!(
            "the URL takes no user, password or query; a token goes in {RUNTIME} or {ADMIN}"
        )));
    }
    url.set_path(&format!("{}/v1/requests", url.path().trim_end_matches('/')));
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
}

/// The outer errors only say that sending failed.
fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

impl Remote {
    pub fn new(server: &str) -> Outcome<Self> {
        let endpoint = endpoint(server)?;
        let token =
            tokens::read(ADMIN)?.map_or_else(|| tokens::read(RUNTIME), |it| Ok(Some(it)))?;
        // There is no limit on the wait for a reply: an erase takes as long as its rewrite.
        let builder = Client::builder()
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .tls_built_in_root_certs(endpoint.scheme() == "https")
            // Less than the server waits for a next request, so none is sent as it hangs up.
            .pool_idle_timeout(Duration::from_secs(5));
        let builder = if is_loopback(&endpoint) { builder.no_proxy() } else { builder };
        let client = builder.build().map_err(|cause| {
            Failure::Failed(format!("cannot start an HTTP client: {}", root_cause(&cause)))
        })?;
        Ok(Self { endpoint, token, client, runtime: global::runtime()? })
    }

    /// The reply, ok or not, without its line feed. The error says why there is none.
    pub fn ask(&self, request: &[u8]) -> Result<String, String> {
        let url = &self.endpoint;
        let (status, body) = self.runtime.block_on(self.post(request)).map_err(|error| {
            let cause = root_cause(&error);
            match error.is_connect() {
                true => format!("cannot reach {url}: {cause}; is `turnstore serve` running there?"),
                false => format!("no reply from {url}: {cause}; the request may have been applied"),
            }
        })?;
        let reply = body.trim_end();
        if status.is_redirection() {
            Err(format!("{url} answered {status}; redirects are not followed, so name the server"))
        } else if status == StatusCode::UNAUTHORIZED {
            Err(format!("{url} answered {status}; set {RUNTIME} or {ADMIN} as the server has it"))
        } else if reply.contains('\n') || serde_json::from_str::<Reply>(reply).is_err() {
            Err(format!("{url} answered {status}, but not with a turnstore reply"))
        } else {
            Ok(reply.to_owned())
        }
    }

    async fn post(&self, request: &[u8]) -> reqwest::Result<(StatusCode, String)> {
        let mut post = self.client.post(self.endpoint.clone());
        if let Some(token) = &self.token {
            post = post.bearer_auth(token);
        }
        let post = post.header(CONTENT_TYPE, "application/json").body(request.to_vec());
        let response = post.send().await?;
        Ok((response.status(), response.text().await?))
    }
}
