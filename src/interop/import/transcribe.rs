//! One transcript into its session: a tree of entries becomes a line of events, with a rewind
//! wherever an entry does not follow the conversation as it stands.

use std::collections::BTreeSet;

use super::earlier::{Earlier, Likeness};
use super::find::Found;
use super::home::Home;
use super::writer::{Batch, Change, Writer};
use super::{Imported, Show, Step};
use crate::error::{Error, ErrorCode, Result};
use crate::ids::Revision;
use crate::interop::origin;
use crate::interop::read::entry::{Body, Entry};
use crate::interop::read::transcript::{Line, Transcript};
use crate::interop::read::tree::Tree;
use crate::message::Dialect;
use crate::policy::append::Incoming;
use crate::policy::decision::Origin;

/// About the most that one commit holds.
const CHUNK_BYTES: usize = 1 << 20;
/// What an entry takes in memory beside its content, on its way to the log.
const ENTRY_BYTES: usize = 1 << 10;

/// An entry in the log.
#[derive(Clone, Copy)]
struct Node {
    revision: Revision,
    /// The last event on its path that changed the conversation. Nodes that share it need no
    /// rewind between them.
    changed: Revision,
}

struct Transcriber<'a> {
    found: &'a Found,
    home: &'a Home,
    show: Show<'a>,
    tree: Tree<Node>,
    /// `None` once all that was there has been recognised.
    earlier: Option<Earlier<'a>>,
    writer: Writer<'a>,
    /// Where the session's conversation stands.
    at: Node,
    time_ms: Option<i64>,
    report: Imported,
}

/// Shows what came in, also if an error stops it part of the way.
pub(super) fn run<'a>(found: &'a Found, home: &'a Home, show: Show<'a>) -> Result<()> {
    let mut transcript = Transcript::open(&found.source)?;
    let mut writer = Writer::new(&home.session, home.revision);
    let (header, mut batch) = (transcript.header.clone(), Batch::new());
    let revision = match home.header {
        Some(revision) => revision,
        None => {
            let source = Some(origin::header(found.id.as_deref()));
            let origin = Origin { recorded_ms: header.time_ms, source };
            if !home.is_empty {
                writer.add(&mut batch, Change::Reset(None), origin.clone())?;
            }
            writer.add(&mut batch, Change::Opaque(&header.json), origin)?
        }
    };
    let root = Node { revision, changed: revision };
    let tree = Tree::survey(&found.source, root)?;
    writer.commit(&mut batch)?;

    let (session, source) = (home.session.key().clone(), found.source.name());
    let mut transcriber = Transcriber {
        found,
        home,
        show,
        tree,
        earlier: Some(Earlier::new(home)),
        writer,
        at: root,
        time_ms: header.time_ms,
        report: Imported { session, source, added: 0, known: 0, skipped: 0 },
    };
    let chunks = std::iter::repeat_with(|| next_chunk(&mut transcript));
    let mut chunks = chunks.take_while(|chunk| !chunk.is_empty());
    let ran = chunks.try_for_each(|it| transcriber.chunk(&it)).and_then(|()| transcriber.finish());
    if ran.is_ok() || transcriber.report.added > 0 {
        (transcriber.show)(Step::Imported(&transcriber.report));
    }
    ran
}

fn next_chunk(transcript: &mut Transcript) -> Vec<Result<Line>> {
    let (mut chunk, mut bytes) = (Vec::new(), 0);
    while bytes < CHUNK_BYTES
        && let Some(line) = transcript.next()
    {
        bytes += ENTRY_BYTES;
        if let Ok(Line::Entry(Entry {
            body: Ok(Body::Message(text) | Body::Compaction(text) | Body::Opaque(text)),
            ..
        })) = &line
        {
            bytes += text.len();
        }
        chunk.push(line);
    }
    chunk
}

impl Transcriber<'_> {
    fn chunk(&mut self, lines: &[Result<Line>]) -> Result<()> {
        let (mut batch, mut index) = (Batch::new(), 0);
        let taken = lines.iter().try_for_each(|line| match line {
            Ok(Line::Entry(entry)) => {
                index = entry.index.min(self.tree.entries);
                self.entry(&mut batch, entry)
            }
            Ok(Line::Unusable(error)) => {
                self.report.skipped += 1;
                (self.show)(Step::Warning(error));
                Ok(())
            }
            Err(error) => Err(error.clone()),
        });
        // What was read before an error still comes in.
        let committed = self.writer.commit(&mut batch);
        // Only a failed commit leaves anything in the batch.
        let lost = batch.iter().filter(|(change, _)| !matches!(change, Change::Rewind(_)));
        self.report.added -= lost.count() as u64;
        taken.and(committed)?;
        let bytes = self.found.source.bytes();
        if let Some(done) = bytes.saturating_mul(index).checked_div(self.tree.entries) {
            (self.show)(Step::Progress { done, total: bytes });
        }
        Ok(())
    }

    fn warn(&mut self, entry: &Entry, error: Error) {
        (self.show)(Step::Warning(&error.at(self.found.source.place(entry.number))));
    }

    fn entry<'e>(&mut self, batch: &mut Batch<'e>, entry: &'e Entry) -> Result<()> {
        let before = self.tree.before(entry).unwrap_or_else(|gap| {
            self.warn(entry, gap);
            self.tree.tip()
        });
        self.time_ms = entry.time_ms;
        let body = entry.body.as_ref().map_err(Clone::clone);
        let (body, change) = match body.and_then(|body| Ok((body, self.change(entry, body)?))) {
            Ok(usable) => usable,
            Err(error) => {
                self.report.skipped += 1;
                self.warn(entry, error);
                self.tree.add(entry, before);
                return Ok(());
            }
        };
        let revision = match self.recognise(entry, body)? {
            Some(revision) => revision,
            None => {
                let origin = Origin { recorded_ms: entry.time_ms, source: Some(entry.source()) };
                self.go_to(batch, before, &origin)?;
                let revision = self.writer.add(batch, change, origin)?;
                self.report.added += 1;
                revision
            }
        };
        let changed = if matches!(body, Body::Opaque(_)) { before.changed } else { revision };
        self.at = Node { revision, changed };
        self.tree.add(entry, self.at);
        Ok(())
    }

    fn change<'e>(&self, entry: &Entry, body: &'e Body) -> Result<Change<'e>> {
        let first_kept = entry.first_kept.as_ref().and_then(|name| self.tree.find(name));
        let first_kept = first_kept.map(|node| node.revision);
        let counter = &self.home.session.options().counter;
        Ok(match body {
            Body::Message(json) => Change::Message(Incoming::read(json, Dialect::Pi, counter)?),
            Body::Compaction(summary) => {
                let system = entry.kept_system.iter().filter_map(|id| self.tree.find(id));
                let system: BTreeSet<_> = system.map(|node| node.revision).collect();
                Change::Compaction(system.into_iter().collect(), summary, first_kept)
            }
            Body::Reset => Change::Reset(first_kept),
            Body::Opaque(json) => Change::Opaque(json),
        })
    }

    /// The revision of an entry that came in before. `None` if it is new, and may be added.
    fn recognise(&mut self, entry: &Entry, body: &Body) -> Result<Option<Revision>> {
        let Some(earlier) = &mut self.earlier else { return Ok(None) };
        let key = self.home.session.key().as_str();
        let refuse = |cause: String| {
            let cause = format!("{cause}; to have it all, import it into another session");
            Err(Error::new(ErrorCode::RevisionConflict, cause)
                .at(self.found.source.place(entry.number)))
        };
        let Some(written) = earlier.next()? else {
            self.catch_up();
            return self.home.closed_by.map_or(Ok(None), |revision| {
                refuse(format!(
                    "the entries from here on are new, but are not added, since {key:?} has gone \
                     its own way from revision {revision}"
                ))
            });
        };
        let revision = written.revision;
        let differs = || format!("it is not what came into {key:?} at revision {revision}");
        match written.likeness(entry.id.as_deref(), body) {
            Likeness::Same => {}
            Likeness::Edited => {
                self.warn(entry, Error::bad_request(format!("{}, which is kept", differs())));
            }
            Likeness::Other => return refuse(format!("{}, so nothing is added", differs())),
        }
        self.report.known += 1;
        Ok(Some(revision))
    }

    /// Takes up where the earlier import stopped.
    fn catch_up(&mut self) {
        if let Some(revision) = self.earlier.take().and_then(|earlier| earlier.rewound_to) {
            self.at = Node { revision, changed: revision };
        }
    }

    fn go_to(&mut self, batch: &mut Batch<'_>, node: Node, origin: &Origin) -> Result<()> {
        if node.changed != self.at.changed && node.revision != self.at.revision {
            self.writer.add(batch, Change::Rewind(node.revision), origin.clone())?;
        }
        Ok(())
    }

    /// An older copy of the transcript says nothing of where the tip or the marker is now.
    fn finish(&mut self) -> Result<()> {
        let is_behind = self.earlier.as_mut().map_or(Ok(None), Earlier::next)?.is_some();
        if !is_behind && self.home.closed_by.is_none() {
            self.catch_up();
            let origin = Origin { recorded_ms: self.time_ms, source: Some(origin::END.to_owned()) };
            let mut batch = Batch::new();
            self.go_to(&mut batch, self.tree.tip(), &origin)?;
            batch.extend(self.found.row.as_ref().map(|row| (Change::Row(row), origin)));
            self.writer.commit(&mut batch)?;
        }
        Ok(())
    }
}
