//! Opening a store's log for the checks, wherever the store is.

#[cfg(feature = "postgres")]
use super::database::DatabaseLog;
use super::source::{Source, log_of};
use crate::error::Result;
use crate::store::location::Location;

pub(super) fn open(location: &Location<'_>) -> Result<Box<dyn Source>> {
    Ok(match location {
        Location::Folder(folder) => Box::new(log_of(folder)),
        #[cfg(feature = "postgres")]
        Location::Database(address) => Box::new(DatabaseLog::snapshot(address)?),
    })
}
