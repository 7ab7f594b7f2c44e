//! What the command and the Python package share with the library, so that no rule is written twice.
//! None of it is part of the API, and any release may change it.

use std::path::Path;

use crate::error::Result;
use crate::ids::Revision;
use crate::interop::Import;
pub use crate::protocol::writing::write_json;
use crate::recall::request::Recall;
pub use crate::store::location::{OWN_WORKSPACE, is_database, without_password};

/// A recall from the optional fields of a request, with their defaults.
pub fn recall(
    query: Option<String>,
    from: Option<Revision>,
    to: Option<Revision>,
) -> Result<Recall> {
    Recall::of(query, from, to)
}

/// The JSONL files that an import has found.
pub fn files_of(import: &Import) -> Vec<&Path> {
    import.files()
}
