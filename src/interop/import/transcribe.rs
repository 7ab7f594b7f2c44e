//! One transcript into its session: a tree of entries becomes a line of events, with a rewind
//! wherever an entry does not follow the conversation as it stands.

use std::collections::BTreeSet;

use super::changes;
use super::find::Found;
use super::home::Home;
use super::recognise::{Recognised, Recogniser};
use super::step::{Imported, Show, Step};
use super::writer::{Batch, Change, Writer};
use crate::error::{Error, Result};
use crate::event::fact::PublicFact;
use crate::ids::Revision;
use crate::interop::fields::Fields;
use crate::interop::origin;
use crate::interop::read::entry::{Body, Entry, Format};
use crate::interop::read::output::{ENTRY_BYTES, Line};
use crate::interop::read::transcript::Transcript;
use crate::interop::read::tree::Tree;
use crate::policy::decision::Origin;

/// About the most that one commit holds.
const CHUNK_BYTES: usize = 1 << 20;
/// How many unknown types a warning names.
const NAMED_TYPES: usize = 8;

/// An entry in the log.
#[derive(Clone, Copy)]
struct Node {
    /// The revision of its last event.
    revision: Revision,
    /// The last event on its path that changed the conversation. Nodes that share it need no
    /// rewind between them.
    changed: Revision,
}

struct Transcriber<'a> {
    found: &'a Found,
    home: &'a Home,
    show: Show<'a>,
    format: Format,
    tree: Tree<Node>,
    recogniser: Recogniser<'a>,
    writer: Writer<'a>,
    /// Where the session's conversation stands.
    at: Node,
    time_ms: Option<i64>,
    /// The types that are not known, for as long as no entry has been a message.
    unknown: Option<BTreeSet<String>>,
    /// The edits that the first release stored without applying: the revision of each, its target,
    /// its line and the new content.
    owed: Vec<(Revision, Revision, String, Option<String>)>,
    report: Imported,
}

/// Imports one transcript. It reports what was added even if an error stops it part of the way.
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
        format: header.format,
        recogniser: Recogniser::new(home, header.format, tree.reach)?,
        tree,
        writer,
        at: root,
        time_ms: header.time_ms,
        unknown: Some(BTreeSet::new()),
        owed: Vec::new(),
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
        bytes += ENTRY_BYTES + if let Ok(Line::Entry(entry)) = &line { entry.bytes() } else { 0 };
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
            Ok(Line::Unusable(error) | Line::Warning(error)) => {
                self.report.skipped += u64::from(matches!(line, Ok(Line::Unusable(_))));
                (self.show)(Step::Warning(error));
                Ok(())
            }
            Err(error) => Err(error.clone()),
        });
        // What was read before an error still comes in.
        let committed = self.writer.commit(&mut batch);
        // Only a failed commit leaves anything in the batch.
        let lost = batch.iter().filter(|(change, _)| !matches!(change, Change::Rewind(_)));
        self.report.added = self.report.added.saturating_sub(lost.count() as u64);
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
        let find = |name: &str| self.tree.find(name).map(|node| node.revision);
        let (session, mut warnings) = (&self.home.session, Vec::new());
        let read = |body| Ok((body, changes::of(entry, body, &find, session, &mut warnings)?));
        let (body, mut changes) = match entry.body.as_ref().map_err(Clone::clone).and_then(read) {
            Ok(usable) => usable,
            Err(error) => {
                self.report.skipped += 1;
                self.warn(entry, error);
                self.tree.add(entry, before);
                return Ok(());
            }
        };
        self.note_type(body);
        let count = entry.message().map_or(1, |it| it.items.len() as u64);
        let recognised =
            self.recogniser.entry(entry, body, &|| self.found.source.place(entry.number))?;
        self.catch_up();
        let known = match recognised {
            Recognised::Known(written) => {
                if let (PublicFact::Opaque, [(Change::Edit(line, target, content), _)]) =
                    (&written.fact, &*changes)
                {
                    self.owed.push((
                        written.last,
                        *target,
                        (*line).into(),
                        content.map(Into::into),
                    ));
                }
                Some(written.last)
            }
            Recognised::Differs(written, warning) => {
                self.warn(entry, warning);
                Some(written.last)
            }
            Recognised::Behind => Some(before.revision),
            Recognised::Outdates(written) => {
                if let Some((Change::Message(last), _)) = changes.last_mut() {
                    last.deduct(&written.paid);
                }
                let origin =
                    Origin { recorded_ms: entry.time_ms, source: Some(origin::AGAIN.into()) };
                self.writer.add(batch, Change::Rewind(written.revision.previous()), origin)?;
                self.at = before;
                None
            }
            Recognised::New => None,
        };
        let revision = match known {
            Some(revision) => {
                self.report.known += count;
                revision
            }
            None => {
                self.go_to(
                    batch,
                    before,
                    &Origin { recorded_ms: entry.time_ms, source: Some(entry.source()) },
                )?;
                let add = |_, (change, origin)| self.writer.add(batch, change, origin);
                let revision = changes.into_iter().try_fold(before.revision, add)?;
                self.report.added += count;
                warnings.into_iter().for_each(|it| self.warn(entry, Error::bad_request(it)));
                revision
            }
        };
        let is_aside = matches!(body, Body::Opaque(_) | Body::Title(_));
        self.at = Node { revision, changed: if is_aside { before.changed } else { revision } };
        self.tree.add(entry, self.at);
        Ok(())
    }

    fn note_type(&mut self, body: &Body) {
        match (body, &mut self.unknown) {
            (Body::Message(_), unknown) => *unknown = None,
            (Body::Opaque(json), Some(unknown)) if unknown.len() < NAMED_TYPES => {
                let line = Fields::parse(json).unwrap_or_default();
                let item = line.object("payload").filter(|_| line.is("type", "response_item"));
                let kind = item.unwrap_or(line).text("type");
                let kind = kind.filter(|it| !self.format.is_bookkeeping(it));
                unknown.extend(kind.map(|it| it.chars().take(60).collect()));
            }
            _ => {}
        }
    }

    /// Takes up where the earlier import stopped.
    fn catch_up(&mut self) {
        if let Some(revision) = self.recogniser.rewound_to.take() {
            self.at = Node { revision, changed: revision };
        }
    }

    fn go_to(&mut self, batch: &mut Batch<'_>, node: Node, origin: &Origin) -> Result<()> {
        if node.changed != self.at.changed && node.revision != self.at.revision {
            self.writer.add(batch, Change::Rewind(node.revision), origin.clone())?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(types) = self.unknown.take().filter(|it| !it.is_empty()) {
            let types = Vec::from_iter(types.iter().map(|it| format!("{it:?}"))).join(", ");
            let cause = format!(
                "no entry became a message; entries of unknown types are kept as they are: {types}"
            );
            (self.show)(Step::Warning(&Error::bad_request(cause).at(self.found.source.name())));
        }
        // An older copy of the transcript says nothing of where the tip or the marker is now.
        if self.recogniser.is_behind()? {
            return Ok(());
        }
        self.catch_up();
        let origin = Origin { recorded_ms: self.time_ms, source: Some(origin::END.to_owned()) };
        let (owed, mut batch) = (std::mem::take(&mut self.owed), Batch::new());
        if self.home.closed_by.is_none() {
            self.go_to(&mut batch, self.tree.tip(), &origin)?;
            batch.extend(self.found.row.as_ref().map(|row| (Change::Row(row), origin.clone())));
        }
        self.writer.commit(&mut batch)?;
        for (kept_at, target, line, content) in &owed {
            if self.writer.owes_edit(*kept_at, *target, line)? {
                let edit = Change::Edit(line, *target, content.as_deref());
                self.writer.commit(&mut vec![(edit, origin.clone())])?;
            }
        }
        if self.found.title.is_some() || self.home.parent.is_some() {
            let about = Change::About(self.found.title.as_deref(), self.home.parent.as_ref());
            self.writer.commit(&mut vec![(about, origin)])?;
        }
        Ok(())
    }
}
