//! Replacing a sealed segment by a copy with less in it: the one exception to append-only.

use super::frame::{Frame, Payload, Stamp};
use super::scan::Scan;
use super::segment::{self, Header, Segments};
use super::window::SEQUENTIAL;
use crate::error::{IoContext, Result};
use crate::ids::Sequence;

/// Says which frames change, and how.
pub(crate) trait Editor {
    fn fate(&self, frame: &Frame) -> Result<Fate>;
    /// Asked of each frame whose fate is [`Fate::Edit`] or [`Fate::Empty`].
    fn edit(&self, frame: &Frame, body: &[u8]) -> Result<Payload>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Keep,
    Edit,
    /// An edit that keeps nothing of the body, and so may be made to a damaged one.
    Empty,
    Remove,
}

/// Rewrites each sealed segment in which `editor` changes something. `segments` is stale afterwards.
pub(crate) fn rewrite(segments: &Segments, editor: &dyn Editor) -> Result<()> {
    let headers: Vec<_> = (0..).map_while(|segment| segments.header(segment)).collect();
    for (&header, following) in headers.iter().zip(&headers[1..]) {
        let scan = || Scan::new(segments, segments.start_before(header.first), following.first);
        if changes(scan()?, editor)? {
            copy(segments, scan()?, header, following.first, editor)?;
        }
    }
    Ok(())
}

fn changes(mut scan: Scan<'_>, editor: &dyn Editor) -> Result<bool> {
    while let Some(frame) = scan.next()? {
        if editor.fate(&frame)? != Fate::Keep {
            return Ok(true);
        }
    }
    Ok(false)
}

fn copy(
    segments: &Segments,
    mut scan: Scan<'_>,
    header: Header,
    until: Sequence,
    editor: &dyn Editor,
) -> Result<()> {
    let start = scan.position();
    let path = segments.path(start.location.segment);
    let header = Header { generation: header.generation.wrapping_add(1), ..header };
    let installed = segment::install(&**segments.disk(), header, |file| {
        let (mut offset, mut next, mut out) = (start.location.offset, start.next, Vec::new());
        while let Some(frame) = scan.next()? {
            let fate = editor.fate(&frame)?;
            if fate == Fate::Remove {
                continue;
            }
            fill(next, frame.stamp.sequence, &mut out);
            next = frame.end().next;
            if fate == Fate::Edit {
                editor.edit(&frame, scan.body(&frame)?)?.encode(frame.stamp, &mut out);
            } else if fate == Fate::Empty {
                let body = frame.unchecked_body(scan.window()).or_cannot("read", &path)?;
                editor.edit(&frame, body)?.encode(frame.stamp, &mut out);
            } else {
                // Copied unchecked: damage to other content stays as it is, and stays visible.
                let length = (frame.end().location.offset - frame.location.offset) as usize;
                let bytes = scan.window().get(frame.location.offset, length);
                out.extend_from_slice(bytes.or_cannot("read", &path)?);
            }
            if out.len() >= SEQUENTIAL {
                file.write(offset, &out).or_cannot("rewrite", &path)?;
                offset += out.len() as u64;
                out.clear();
            }
        }
        fill(next, until, &mut out);
        Payload::seal().encode(Stamp::alone(until), &mut out);
        file.write(offset, &out).or_cannot("rewrite", &path)
    });
    installed.map(drop)
}

fn fill(from: Sequence, until: Sequence, out: &mut Vec<u8>) {
    if from < until {
        Payload::filler(until.0 - from.0).encode(Stamp::alone(from), out);
    }
}
