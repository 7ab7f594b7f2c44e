//! Where a store is: in a folder, or at a `postgres://` URL.

use std::borrow::Cow;
use std::path::Path;

#[cfg(feature = "postgres")]
use super::storage::postgres::Address;
use crate::error::{Error, Result};

/// The folder inside a store that holds the memory files, unless the options name another.
pub const OWN_WORKSPACE: &str = "workspace";

pub(crate) enum Location<'a> {
    Folder(&'a Path),
    #[cfg(feature = "postgres")]
    Database(Box<Address>),
}

impl<'a> Location<'a> {
    /// A URL that cannot be used is never taken for a folder, whose name would show its password.
    pub(crate) fn of(given: &'a Path) -> Result<Self> {
        let text = given.to_string_lossy();
        if !is_database(&text) {
            return Ok(Self::Folder(given));
        }
        let parts = text.trim().split_once("://");
        match parts.filter(|(scheme, _)| ["postgres", "postgresql"].contains(scheme)) {
            #[cfg(feature = "postgres")]
            Some((_, rest)) => Ok(Self::Database(Address::parse(rest)?.into())),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(Error::bad_request(
                "a store in PostgreSQL needs turnstore's cargo feature `postgres`",
            )),
            None => Err(Error::bad_request(
                "a database's URL must start with postgres:// or postgresql://, with no quote, \
                 prefix or name of a driver, and must be given as text and not as a path",
            )),
        }
    }

    pub(crate) fn folder(&self) -> Option<&'a Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            #[cfg(feature = "postgres")]
            Self::Database(_) => None,
        }
    }

    /// For messages. It has no password.
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Folder(folder) => folder.display().to_string(),
            #[cfg(feature = "postgres")]
            Self::Database(address) => address.name.clone(),
        }
    }
}

/// An argument as it may be shown: a PostgreSQL URL loses its password.
pub fn without_password(argument: &str) -> Cow<'_, str> {
    match Location::of(argument.as_ref()) {
        Ok(location) if location.folder().is_some() => argument.into(),
        location => location.map_or_else(|_| "postgres://...".into(), |it| it.name().into()),
    }
}

/// Whether a location is meant for PostgreSQL, in a form that we take or in another tool's.
pub fn is_database(location: &str) -> bool {
    let (text, is_in_scheme) =
        (location.to_ascii_lowercase(), |it: char| it.is_ascii_alphanumeric() || it == '+');
    // A path keeps only one of the two slashes.
    let has_scheme = text
        .split("postgres")
        .skip(1)
        .any(|it| it.trim_start_matches(is_in_scheme).starts_with(":/"));
    has_scheme
        || ["password=", "dbname="].iter().any(|it| text.contains(it) && text.contains("host="))
}
