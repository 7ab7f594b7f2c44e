//! Who may ask: no web page, and only with the right token.
//!
//! A page on any site can make the user's browser send requests to loopback. Three checks keep it
//! out. Browsers say where a request comes from. They send JSON to another site only after a
//! preflight, which is never granted. And a page that has pointed its own name at this address
//! (DNS rebinding) still has that name in `Host`.

use std::net::{IpAddr, SocketAddr};

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use blake3::Hash;
use turnstore::ErrorCode;
use turnstore::protocol::Access;

use super::answer::Refusal;
use super::tokens::{self, ADMIN, RUNTIME};
use crate::failure::{Failure, Outcome};

/// Tokens are kept as hashes, which have one length and compare in constant time.
pub struct Guard {
    runtime: Option<Hash>,
    admin: Option<Hash>,
    is_loopback: bool,
}

fn forbidden(message: &str) -> Refusal {
    Refusal::new(ErrorCode::Forbidden, message)
}

/// Whether nobody could have pointed this host here through DNS.
fn is_fixed(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}

impl Guard {
    pub fn new(listen: SocketAddr) -> Outcome<Self> {
        let hash = |token: String| blake3::hash(token.as_bytes());
        let (runtime, admin) = (tokens::read(RUNTIME)?.map(hash), tokens::read(ADMIN)?.map(hash));
        let is_loopback = listen.ip().to_canonical().is_loopback();
        if runtime.is_some() && runtime == admin {
            return Err(Failure::Usage(format!("{RUNTIME} and {ADMIN} must differ")));
        }
        if runtime.is_none() && !is_loopback {
            return Err(Failure::Usage(format!(
                "{listen} is not a loopback address: set {RUNTIME} to listen there"
            )));
        }
        Ok(Self { runtime, admin, is_loopback })
    }

    pub fn refuse_pages(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let own_origin = format!("http://{host}");
        if headers.get_all(ORIGIN).iter().any(|origin| *origin != own_origin) {
            return Err(forbidden("Origin: web pages may not use this server"));
        }
        let mut sites = headers.get_all("sec-fetch-site").iter();
        if sites.any(|site| site != "none" && site != "same-origin") {
            return Err(forbidden("Sec-Fetch-Site: web pages may not use this server"));
        }
        // On a network the server has names that it cannot know. No page has its token.
        let may_use_any_name = !self.is_loopback && self.access(headers).is_ok();
        if is_fixed(host) || may_use_any_name {
            return Ok(());
        }
        Err(forbidden(match self.is_loopback {
            true => "Host: it must be localhost or an IP address",
            false => "Host: without a valid token, it must be localhost or an IP address",
        }))
    }

    pub fn access(&self, headers: &HeaderMap) -> Result<Access, Refusal> {
        let unknown = |message| Err(forbidden(message).with_status(StatusCode::UNAUTHORIZED));
        let Some(header) = headers.get(AUTHORIZATION) else {
            return match self.runtime {
                None => Ok(Access::Runtime),
                Some(_) => unknown("this server needs a token, as `Authorization: Bearer TOKEN`"),
            };
        };
        let token = match header.to_str().ok().and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => return unknown("Authorization: it must be `Bearer TOKEN`"),
        };
        let given = Some(blake3::hash(token.as_bytes()));
        match (given == self.admin, given == self.runtime) {
            (true, _) => Ok(Access::Full),
            (_, true) => Ok(Access::Runtime),
            _ => unknown("Authorization: the server was not started with this token"),
        }
    }
}

pub fn require_json(headers: &HeaderMap) -> Result<(), Refusal> {
    let given = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let essence = given.split(';').next().unwrap_or_default().trim();
    match essence.eq_ignore_ascii_case("application/json") {
        true => Ok(()),
        false => Err(forbidden("Content-Type: it must be application/json")),
    }
}
