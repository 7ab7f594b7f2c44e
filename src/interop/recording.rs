//! The messages of a recorded transcript, for replay.

use std::collections::HashMap;
use std::path::Path;

use super::read::entry::{Body, Entry, Message};
use super::read::file;
use super::read::output::Line;
use super::read::transcript::{self, Transcript};
use super::read::tree::Tree;
use crate::error::Result;
use crate::message::{Dialect, edit};
use crate::policy::append::Voice;

/// One message, or the items of one response.
pub(crate) struct Recorded {
    pub items: Vec<String>,
    pub dialect: Dialect,
    pub time_ms: Option<i64>,
    /// The file and line.
    pub place: String,
}

/// The messages on the path to the tip, in order. A line that cannot be used gives a `BadRequest`
/// or `TooLarge` that names it, and the rest follow; after any other error nothing does.
pub(crate) fn messages(
    path: &Path,
) -> Result<impl Iterator<Item = Result<Recorded>> + Send + use<>> {
    let source = transcript::split(file::source(path)?)?.1.swap_remove(0);
    let (mut tree, mut parents, mut edits) = (Tree::survey(&source, 0)?, vec![0], Vec::new());
    for line in Transcript::open(&source)?.map_while(Result::ok) {
        let Line::Entry(entry) = line else { continue };
        let parent = tree.before(&entry).unwrap_or_else(|gap| {
            tracing::warn!("{}", gap.at(source.place(entry.number)));
            tree.tip()
        });
        if let Ok(Body::Edit(it)) = &entry.body {
            edits.extend(
                tree.find(&it.target).map(|target| (parents.len(), target, it.content.clone())),
            );
        }
        tree.add(&entry, parents.len());
        parents.push(parent);
    }
    let mut on_path = vec![false; parents.len()];
    std::iter::successors(Some(tree.tip()), |&index| (index > 0).then(|| parents[index]))
        .for_each(|index| on_path[index] = true);
    let edits: HashMap<_, _> =
        edits.into_iter().filter(|it| on_path[it.0]).map(|it| (it.1, it.2)).collect();

    Ok(Transcript::open(&source)?.filter_map(move |line| {
        let Entry { number, index, time_ms, body, .. } = match line {
            Ok(Line::Entry(entry)) => *entry,
            Ok(Line::Unusable(error)) | Err(error) => return Some(Err(error)),
            Ok(Line::Warning(warning)) => {
                tracing::warn!("{warning}");
                return None;
            }
        };
        let (index, place) = (index as usize, source.place(number));
        let (items, dialect) = match body {
            Ok(Body::Message(Message {
                items,
                dialect,
                voice: Voice::Usual | Voice::Injected,
                ..
            })) if on_path.get(index) == Some(&true) => (items, dialect),
            Ok(_) => return None,
            Err(error) => return Some(Err(error.at(place))),
        };
        let items = match edits.get(&index) {
            Some(content) => {
                edit::replace_pi_content(&items[0].0, content.as_ref()?).map(|it| vec![it])
            }
            None => Ok(items.into_iter().map(|it| it.0).collect()),
        };
        Some(items.map_err(|error| error.at(&place)).map(|items| Recorded {
            items,
            dialect,
            time_ms,
            place,
        }))
    }))
}
