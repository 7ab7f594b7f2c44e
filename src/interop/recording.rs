//! The messages of a recorded transcript, for replay.

use std::path::Path;

use super::read::entry::Body;
use super::read::file;
use super::read::transcript::{Line, Transcript};
use super::read::tree::Tree;
use crate::error::Result;

pub(crate) struct Recorded {
    /// The message, byte for byte.
    pub json: String,
    pub time_ms: Option<i64>,
    /// The file and line.
    pub place: String,
}

/// The messages on the path to the tip, in order. A line that cannot be used gives a `BadRequest`
/// or `TooLarge` that names it, and the rest follow; after any other error nothing does.
pub(crate) fn messages(
    path: &Path,
) -> Result<impl Iterator<Item = Result<Recorded>> + Send + use<>> {
    let source = file::source(path)?;
    let (mut tree, mut parents) = (Tree::survey(&source, 0)?, vec![0]);
    for line in Transcript::open(&source)?.map_while(Result::ok) {
        let Line::Entry(entry) = line else { continue };
        let parent = tree.before(&entry).unwrap_or_else(|gap| {
            tracing::warn!("{}", gap.at(source.place(entry.number)));
            tree.tip()
        });
        tree.add(&entry, parents.len());
        parents.push(parent);
    }
    let mut on_path = vec![false; parents.len()];
    std::iter::successors(Some(tree.tip()), |&index| (index > 0).then(|| parents[index]))
        .for_each(|index| on_path[index] = true);

    Ok(Transcript::open(&source)?.filter_map(move |line| {
        let entry = match line {
            Ok(Line::Entry(entry)) => entry,
            Ok(Line::Unusable(error)) | Err(error) => return Some(Err(error)),
        };
        let place = source.place(entry.number);
        match entry.body {
            Ok(Body::Message(json)) if on_path.get(entry.index as usize) == Some(&true) => {
                Some(Ok(Recorded { json, time_ms: entry.time_ms, place }))
            }
            Ok(_) => None,
            Err(error) => Some(Err(error.at(place))),
        }
    }))
}
