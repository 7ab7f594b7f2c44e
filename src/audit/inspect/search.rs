//! Finding text in all of history.
//!
//! There is no search index: it would be a second copy of the content, which erase would have to
//! reach too.

use crate::error::Result;
use crate::ids::{Revision, Sequence, SessionKey};
use crate::store::{Events, Reader};
use crate::view::event::EventRecord;
use crate::view::search::{Hit, Needle};

/// The options for [`search`]. By default it reads the public events of every session.
#[derive(Clone, Debug, Default)]
pub struct Search {
    private: bool,
    session: Option<SessionKey>,
}

impl Search {
    setters! {
        /// Whether to search the private events of flushes too: their prompts, messages, notes and
        /// errors. The default is `false`.
        private: bool,
        /// Searches only this session, which must exist. For a fork, that includes the history that
        /// it has inherited.
        session: SessionKey,
    }
}

/// An iterator over the results of a [`search`]: one [`Hit`] for each event that holds the text, in
/// the order of the log. The log is read as the iterator advances.
#[derive(Debug)]
pub struct Hits {
    /// The session's own events, and then those of the sources that it was forked from. The last is
    /// read first.
    events: Vec<Events>,
    needle: Needle,
}

/// Finds the events that hold `text`, even those that were later summarised, rewound or reset.
///
/// It searches messages, thinking, tool arguments, shell output, a result's `details`, summaries,
/// trimmed messages, titles, imported entries and the reasons for erasures, with their JSON escapes
/// decoded. It skips ids, signatures, encoded attachments and ordinary field names, but matches
/// JSON keys that are content, such as paths. Case is ignored, and any run of white space matches
/// any other.
///
/// ```
/// use turnstore::audit::{Search, search};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = turnstore::Store::open(&folder)?;
/// store.session("chat")?.append(&[r#"{"role":"user","content":"Meet at the caf\u00e9"}"#])?;
///
/// let hit = search(&store.reader(), "CAFÉ", &Search::default())?.next().unwrap()?;
/// assert_eq!((hit.revision.0, &*hit.excerpt), (1, "Meet at the café"));
/// # Ok::<(), turnstore::Error>(())
/// ```
pub fn search(reader: &Reader, text: &str, scope: &Search) -> Result<Hits> {
    let needle = Needle::new(text)?;
    let Some(key) = &scope.session else {
        return Ok(Hits {
            events: vec![reader.events(Sequence(1)).private(scope.private)],
            needle,
        });
    };
    let view = reader.session(key)?;
    let (last, sources) = view.read(|stored, last| Ok((last, stored.sources()?)))?;
    let mut events = vec![view.at(last).events(Revision(1)).private(scope.private)];
    for (source, last) in sources {
        events.push(reader.session(source)?.at(last).events(Revision(1)));
    }
    Ok(Hits { events, needle })
}

impl Iterator for Hits {
    type Item = Result<Hit>;

    fn next(&mut self) -> Option<Self::Item> {
        let Self { events, needle } = self;
        loop {
            let is_source = events.len() > 1;
            let mut hit = |event: EventRecord| {
                needle.hit(&Some(event).filter(|it| !is_source || it.passes_on)?)
            };
            match events.last_mut()?.find_map(|event| event.map(&mut hit).transpose()) {
                None if is_source => drop(events.pop()),
                found => return found,
            }
        }
    }
}
