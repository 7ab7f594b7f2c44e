//! Pure: turns references and their content into what callers see.

pub(crate) mod branch;
pub(crate) mod calls;
mod content;
mod convert;
pub(crate) mod entries;
pub(crate) mod entry;
pub(crate) mod event;
pub(crate) mod heading;
mod loader;
pub(crate) mod names;
pub(crate) mod plain;
pub(crate) mod records;
pub(crate) mod repair;
pub(crate) mod row;
pub(crate) mod search;
mod text;
pub(crate) mod ties;
mod times;
pub(crate) mod trim;
pub(crate) mod usage;

pub(crate) use self::content::{Content, Parts};
pub(crate) use self::text::{Text, Verbatim};
pub(crate) use self::times::time;
pub(crate) use crate::projection::context::ERASED;
