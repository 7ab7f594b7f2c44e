//! The changes that an entry makes to its session.

use std::collections::BTreeSet;

use super::writer::{Batch, Change};
use crate::error::Result;
use crate::ids::Revision;
use crate::interop::origin;
use crate::interop::read::entry::{Body, Compaction, Entry, Kept, Message};
use crate::message::Dialect;
use crate::policy::append::{self, Append, Incoming, Voice};
use crate::policy::compaction::foreign::Foreign;
use crate::policy::counter::Counter;
use crate::policy::decision::Origin;
use crate::projection::History;
use crate::store::Session;

/// Gives the revision of the last event of the entry with this name.
type Find<'a> = &'a dyn Fn(&str) -> Option<Revision>;

/// An error means that the entry cannot be used.
pub(super) fn of<'e>(
    entry: &Entry,
    body: &'e Body,
    find: Find<'_>,
    session: &Session,
    warnings: &mut Vec<String>,
) -> Result<Batch<'e>> {
    let counter = &session.options().counter;
    let origin = |source: String| Origin { recorded_ms: entry.time_ms, source: Some(source) };
    let mut changes = Batch::new();
    let last = match body {
        Body::Message(message) => {
            let sources =
                [entry.source()].into_iter().chain(std::iter::repeat(origin::MORE.into()));
            let origins = sources
                .zip(&message.items)
                .map(|(source, item)| Origin { recorded_ms: item.1, ..origin(source) });
            let mut jsons = Vec::from_iter(message.items.iter().map(|it| it.0.as_str()));
            if let Some((twin, placeholder)) = &message.twin
                && let Some(twin) = revision(twin, find)
                && session.read(|stored, _| stored.event(twin))?.is_some_and(|it| it.is_erased)
            {
                jsons = vec![placeholder];
            }
            return Ok(items(message, &jsons, counter, warnings)?
                .into_iter()
                .map(Change::Message)
                .zip(origins)
                .collect());
        }
        Body::Compaction(it) => {
            if let Some(json) = &it.checkpoint {
                let mut system = Incoming::read(json, Dialect::Pi, counter)?;
                system.speak_as(Voice::Restated);
                changes.push((Change::Message(system), origin(origin::END.into())));
            }
            Change::Compaction(compaction(it, find))
        }
        Body::Reset(first_kept) => Change::Reset(first_kept.as_deref().and_then(find)),
        Body::Edit(it) => match find(&it.target) {
            Some(target) => Change::Edit(&it.line, target, it.content.as_deref()),
            None => {
                warnings
                    .push(format!("the edit changes nothing: no entry is named {:?}", it.target));
                Change::Opaque(&it.line)
            }
        },
        Body::Title(title) => Change::Title(title),
        Body::Opaque(json) => Change::Opaque(json),
    };
    changes.push((last, origin(entry.source())));
    Ok(changes)
}

fn items<'e>(
    message: &'e Message,
    jsons: &[&'e str],
    counter: &Counter,
    warnings: &mut Vec<String>,
) -> Result<Vec<Incoming<'e>>> {
    let Message { dialect, voice, beside, usage, model, is_copy, .. } = message;
    let how = Append {
        dialect: *dialect,
        usage: usage.clone(),
        model: model.clone(),
        replayed: *is_copy,
        ..Append::default()
    };
    let mut items = match jsons {
        [json] if *dialect == Dialect::Pi => vec![Incoming::read(json, *dialect, counter)?],
        all => {
            let batch = append::read(all, &how, counter)?;
            warnings.extend(batch.warnings);
            batch.messages
        }
    };
    items.iter_mut().for_each(|item| item.speak_as(*voice));
    items.iter_mut().take(1).for_each(|first| first.beside = beside);
    Ok(items)
}

fn revision(item: &Kept, find: Find<'_>) -> Option<Revision> {
    find(&item.entry)?.0.checked_sub(item.from_end).map(Revision)
}

fn compaction<'e>(it: &'e Compaction, find: Find<'_>) -> Foreign<'e> {
    let revisions = |kept: &[Kept]| -> Vec<_> {
        let mut seen = BTreeSet::new();
        kept.iter().filter_map(|it| revision(it, find)).filter(|it| seen.insert(*it)).collect()
    };
    let mut system = revisions(&it.system);
    system.sort_unstable();
    Foreign {
        system,
        leading: revisions(&it.leading),
        summary: it.summary.as_deref(),
        following: revisions(&it.following),
        keep_from: it.first_kept.as_deref().and_then(find),
        has_checkpoint: it.checkpoint.is_some(),
        tokens_before: it.tokens_before,
    }
}
