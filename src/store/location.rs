//! Where a store is: in a folder, or at a `postgres://` URL.

use std::borrow::Cow;
use std::path::Path;

#[cfg(feature = "postgres")]
use super::storage::postgres::Address;
use crate::error::{Error, Result};

const SCHEMES: [&str; 2] = ["postgres:", "postgresql:"];

pub(crate) enum Location<'a> {
    Folder(&'a Path),
    #[cfg(feature = "postgres")]
    Database(Box<Address>),
}

impl<'a> Location<'a> {
    /// A URL that cannot be used is never taken for a folder, whose name would show its password.
    pub(crate) fn of(given: &'a Path) -> Result<Self> {
        let text = given.to_string_lossy();
        match after_scheme(text.trim_start()) {
            None => Ok(Self::Folder(given)),
            #[cfg(feature = "postgres")]
            Some(rest) if rest.starts_with("//") => {
                Ok(Self::Database(Address::parse(rest[2..].trim_end())?.into()))
            }
            #[cfg(feature = "postgres")]
            Some(_) => Err(Error::bad_request(
                "the store's URL must start with postgres://; give it as text, and not as a path",
            )),
            #[cfg(not(feature = "postgres"))]
            Some(_) => Err(Error::bad_request(
                "a store in PostgreSQL needs turnstore's cargo feature `postgres`",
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

fn after_scheme(text: &str) -> Option<&str> {
    SCHEMES.iter().find_map(|scheme| {
        let (start, rest) = text.split_at_checked(scheme.len())?;
        (start.eq_ignore_ascii_case(scheme) && rest.starts_with('/')).then_some(rest)
    })
}

/// An argument as it may be shown: if it has a PostgreSQL URL in it, that loses its password. It is
/// for the command, and no part of the API.
#[doc(hidden)]
pub fn without_password(argument: &str) -> Cow<'_, str> {
    let Some(at) = argument.char_indices().map(|it| it.0).find(|at| is_url(&argument[*at..]))
    else {
        return argument.into();
    };
    let (before, url) = argument.split_at(at);
    let name = Location::of(url.as_ref()).map_or_else(|_| "postgres://...".into(), |it| it.name());
    format!("{before}{name}").into()
}

/// Whether a store's location is a PostgreSQL URL. It is for the command, and no part of the API.
#[doc(hidden)]
pub fn is_url(location: &str) -> bool {
    after_scheme(location).is_some()
}
