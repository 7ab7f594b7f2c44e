//! Reading a `postgres://` URL. No error quotes it, since any part of a faulty one may be a password.

use std::collections::BTreeMap;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Tls, Trust};
use crate::error::{Error, Result};

const DEFAULT_SCHEMA: &str = "turnstore";
const DEFAULT_POOL_SIZE: usize = 8;
const MAX_POOL_SIZE: usize = 1000;
const DEFAULT_PORT: u16 = 5432;

/// The parameters that the client library does not read.
const OURS: [&str; 6] = ["schema", "pool_size", "sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(crate) struct Address {
    /// The URL without its password, and with only those parameters that tell stores apart.
    pub name: String,
    /// One for each host, in the order in which they are tried.
    pub(super) hosts: Vec<Config>,
    pub(super) tls: Tls,
    pub(super) schema: String,
    pub(super) pool_size: usize,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::bad_request(format!("the store's URL: {cause}"))
}

impl Address {
    /// `url` is what follows `postgres://`.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let (whole, mut ours) = split(url)?;
        let schema = ours.remove("schema").unwrap_or_else(|| DEFAULT_SCHEMA.into());
        let is_plain = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'_';
        if !(1..=63).contains(&schema.len()) || !schema.bytes().all(is_plain) {
            return Err(refusal("schema: it must be 1 to 63 small letters, digits or underscores"));
        }
        let pool_size = ours.get("pool_size").map_or(Some(DEFAULT_POOL_SIZE), |it| it.parse().ok());
        let pool_size = pool_size
            .filter(|size| (1..=MAX_POOL_SIZE).contains(size))
            .ok_or_else(|| refusal(format_args!("pool_size: it must be 1 to {MAX_POOL_SIZE}")))?;
        let roots = ours.remove("sslrootcert");
        let (mode, trust) = match (ours.get("sslmode").map(String::as_str), roots.as_deref()) {
            (Some("verify-full"), _) | (None, Some("system")) => (SslMode::Require, Trust::Name),
            (Some("verify-ca"), _) | (Some("require"), Some(_)) => {
                (SslMode::Require, Trust::Issuer)
            }
            (Some("require"), None) => (SslMode::Require, Trust::Anyone),
            (None | Some("prefer" | "allow"), Some(_)) => (SslMode::Prefer, Trust::Issuer),
            (None | Some("prefer" | "allow"), None) => (SslMode::Prefer, Trust::Anyone),
            (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
            _ => {
                return Err(refusal(
                    "sslmode: it must be disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let identity = match (ours.remove("sslcert"), ours.remove("sslkey")) {
            (Some(_), None) | (None, Some(_)) => return Err(refusal("sslcert needs sslkey")),
            (certificate, key) => certificate.zip(key),
        };
        let tls = Tls { trust, roots: roots.filter(|it| it != "system"), identity };
        let mut hosts = Vec::new();
        for url in each_host(url) {
            let mut config = split(&url)?.0;
            add_defaults(config.ssl_mode(mode));
            hosts.push(config);
        }
        Ok(Self { name: name(&whole, &schema)?, hosts, tls, schema, pool_size })
    }
}

/// What the client library makes of the URL, and the parameters that are left to us.
fn split(url: &str) -> Result<(Config, BTreeMap<&str, String>)> {
    let host = url.find('@').map_or(0, |at| at + 1);
    // The library takes all before the first `@` for the user and the password.
    if url[host..].contains('@') || url[..host].contains('?') {
        return Err(refusal("in a password or a parameter, write @ as %40 and ? as %3F"));
    }
    let (start, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut ours, mut theirs) = (BTreeMap::new(), Vec::new());
    for pair in query.split('&').filter(|it| !it.is_empty()) {
        match pair.split_once('=').filter(|(name, _)| OURS.contains(name)) {
            Some((name, value)) => {
                ours.insert(name, percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
            None => theirs.push(pair),
        }
    }
    let config = format!("postgres://{start}?{}", theirs.join("&")).parse().map_err(|cause| {
        // An unknown parameter may be the second half of a password with an `&` in it.
        match std::error::Error::source(&cause).filter(|_| !query.contains("password=")) {
            Some(cause) => refusal(cause),
            None => refusal("it has an unknown parameter, or a wrong value"),
        }
    })?;
    Ok((config, ours))
}

/// The URL once for each host, where it lists several.
fn each_host(url: &str) -> Vec<String> {
    let (user, rest) = url.split_at(url.find('@').map_or(0, |at| at + 1));
    let (hosts, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    hosts.split(',').map(|host| format!("{user}{host}{rest}")).collect()
}

/// The library's own would let a request wait for hours on a host that has gone.
fn add_defaults(config: &mut Config) {
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("turnstore");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(30));
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(30));
    }
}

fn name(config: &Config, schema: &str) -> Result<String> {
    let ports = config.get_ports();
    let host = |(index, host): (usize, &Host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(path) => format!("{}:{port}", path.to_string_lossy().replace('/', "%2F")),
        }
    };
    let hosts: Vec<_> = config.get_hosts().iter().enumerate().map(host).collect();
    if hosts.is_empty() {
        return Err(refusal("it names no host, as postgres://user@localhost/database does"));
    }
    let user = config.get_user().map(|it| format!("{it}@")).unwrap_or_default();
    let database = config.get_dbname().unwrap_or_default();
    let schema = if schema == DEFAULT_SCHEMA { String::new() } else { format!("?schema={schema}") };
    Ok(format!("postgres://{user}{}/{database}{schema}", hosts.join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_all_that_tells_stores_apart() {
        let name = |url| Address::parse(url).unwrap().name;
        assert_eq!(name("me:pw@db/app?sslmode=require"), "postgres://me@db:5432/app");
        assert_eq!(name("[::1]:1,b:2/app?schema=eu"), "postgres://[::1]:1,b:2/app?schema=eu");
        assert_eq!(name("/app?host=/run/pg"), "postgres://%2Frun%2Fpg:5432/app");
    }

    #[test]
    fn no_part_of_a_password_is_shown_however_it_is_written() {
        for mark in ["", "@", "/", "?", "#", "&", ":", "=", "%", " ", "&x=", "?x=", "@h/"] {
            let password = format!("hunter{mark}second");
            for url in [
                format!("me:{password}@db/app"),
                format!("me:{password}@db:port/app"),
                format!("me@db/app?password={password}"),
                format!("db/app?password={password}&schema=Wrong"),
            ] {
                let shown = Address::parse(&url).map_or_else(|it| it.to_string(), |it| it.name);
                assert!(!shown.contains("hunter") && !shown.contains("second"), "{url}: {shown}");
            }
        }
    }

    #[test]
    fn a_wrong_parameter_is_named() {
        for wrong in ["schema=a\"b", "schema=", "pool_size=0", "sslmode=on", "sslcert=a", "pool=1"]
        {
            let cause = Address::parse(&format!("db/app?{wrong}")).err().unwrap().to_string();
            assert!(cause.contains(wrong.split('=').next().unwrap()), "{cause}");
        }
    }
}
