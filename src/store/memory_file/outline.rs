//! Finding notes in a memory file, which people and other programs edit too.
//!
//! Lines are compared by their gist, so line endings, spacing and a byte-order mark do not matter.

use std::ops::Range;

use chrono::DateTime;
use memchr::memmem;

use crate::event::flush::HEADING_FORMAT;
use crate::lines::trim;
use crate::recall::memory::gist;

/// The lines of a file that are not blank.
pub(super) struct Outline<'a> {
    file: &'a [u8],
    lines: Vec<Line>,
    /// All of them as one text to search, and where each starts in that.
    gists: (String, Vec<usize>),
}

struct Line {
    gist: String,
    /// Where the line is in the file, with its line ending.
    bytes: Range<usize>,
    starts_paragraph: bool,
}

fn lines(text: &[u8]) -> Vec<Line> {
    let (mut lines, mut end, mut starts_paragraph) = (Vec::new(), 0, true);
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let (bytes, words) = (end..end + line.len(), String::from_utf8_lossy(trim(line)));
        end = bytes.end;
        let is_blank = words.trim().is_empty();
        lines.extend((!is_blank).then(|| Line { gist: gist(&words), bytes, starts_paragraph }));
        starts_paragraph = is_blank;
    }
    lines
}

/// Each gist stands between a line feed and a tab, which no gist has.
fn joined(lines: &[Line]) -> (String, Vec<usize>) {
    let (mut text, mut starts) = (String::new(), Vec::new());
    for line in lines {
        starts.push(text.len());
        text.extend(["\n", &line.gist, "\t"]);
    }
    (text, starts)
}

impl<'a> Outline<'a> {
    pub(super) fn of(file: &'a [u8]) -> Self {
        let lines = lines(file);
        Self { file, gists: joined(&lines), lines }
    }

    /// Whether the note stands in it as whole paragraphs.
    pub(super) fn has(&self, note: &str) -> bool {
        self.find(note).iter().any(|run| self.is_whole(run))
    }

    fn is_whole(&self, run: &Range<usize>) -> bool {
        let is_edge = |at: usize| self.lines.get(at).is_none_or(|it| it.starts_paragraph);
        is_edge(run.start) && is_edge(run.end)
    }

    /// Where a note stands as whole paragraphs. If that is nowhere, the blank lines around it may have
    /// been removed. Single lines of it are never taken for it, since other notes can have them too.
    fn find(&self, note: &str) -> Vec<Range<usize>> {
        let (wanted, (gists, starts)) = (lines(note.as_bytes()), &self.gists);
        let needle = joined(&wanted).0;
        let found = memmem::find_iter(gists.as_bytes(), &needle).take_while(|_| !needle.is_empty());
        let firsts = found.map(|at| starts.partition_point(|start| *start < at));
        let (whole, within): (Vec<_>, Vec<_>) =
            firsts.map(|first| first..first + wanted.len()).partition(|it| self.is_whole(it));
        if whole.is_empty() { within } else { whole }
    }

    /// The file without these notes, and without a timestamp that has nothing left under it. Lines that
    /// also belong to a note that is `kept` stay. Also says whether it found all of `notes`.
    pub(super) fn without(&self, notes: &[String], kept: &[String]) -> (Vec<u8>, bool) {
        let (mut is_gone, mut found_all) = (vec![false; self.lines.len()], true);
        for runs in notes.iter().map(|note| self.find(note)) {
            found_all &= !runs.is_empty();
            runs.into_iter().for_each(|run| is_gone[run].fill(true));
        }
        kept.iter().flat_map(|note| self.find(note)).for_each(|run| is_gone[run].fill(false));
        let is_timestamp = |line: &Line| {
            let time = line.gist.strip_prefix("## ");
            time.is_some_and(|it| DateTime::parse_from_str(it, HEADING_FORMAT).is_ok())
        };
        let mut end = self.lines.len();
        for index in (0..end).rev().filter(|it| is_timestamp(&self.lines[*it])) {
            let under = &is_gone[index + 1..std::mem::replace(&mut end, index)];
            is_gone[index] |= !under.is_empty() && under.iter().all(|it| *it);
        }
        if !is_gone.contains(&true) {
            return (self.file.to_vec(), found_all);
        }
        // A line keeps the blank lines before it. Those of a paragraph go to its first line that stays.
        let (mut rest, mut gap, mut last_end) = (Vec::new(), &[][..], 0);
        for (line, is_gone) in self.lines.iter().zip(is_gone) {
            if line.starts_paragraph {
                gap = &self.file[last_end..line.bytes.start];
            }
            last_end = line.bytes.end;
            if !is_gone {
                let gap = std::mem::take(&mut gap);
                rest.extend_from_slice(if rest.is_empty() { &[] } else { gap });
                rest.extend_from_slice(&self.file[line.bytes.clone()]);
            }
        }
        (rest, found_all)
    }
}
