//! Changes to a document that leave every other byte where it is.

use std::borrow::Cow;
use std::ops::Range;

use super::{Node, quote};

/// Changes to separate parts of one document.
#[derive(Default)]
pub(in crate::message) struct Patch(Vec<(Range<usize>, String)>);

impl Patch {
    /// Gives a field the value `json`. If it is missing, it is added after the others, of which
    /// at least one must stay.
    pub fn set(&mut self, object: Node, key: &str, json: String) {
        let value = object.get(key).range();
        if value.is_empty() {
            let brace = object.range().end.saturating_sub(1);
            self.0.push((brace..brace, format!(",{}:{json}", quote(key))));
        } else {
            self.0.push((value, json));
        }
    }

    pub fn drop_fields(&mut self, object: Node, unwanted: impl Fn(&str, Node) -> bool) {
        self.drop_parts(object.fields().map(|(key, value)| {
            (key.range().start..value.range().end, unwanted(&key.text(), value))
        }));
    }

    /// Returns how many items stay.
    pub fn drop_items(&mut self, array: Node, mut unwanted: impl FnMut(Node) -> bool) -> usize {
        self.drop_parts(array.items().map(|item| (item.range(), unwanted(item))))
    }

    /// A part goes with the comma before it. The first part to stay loses its comma too.
    fn drop_parts(&mut self, parts: impl Iterator<Item = (Range<usize>, bool)>) -> usize {
        let (mut kept, mut previous_end) = (0, None);
        for (part, unwanted) in parts {
            let start = previous_end.replace(part.end).unwrap_or(part.start);
            if unwanted {
                self.0.push((start..part.end, String::new()));
                continue;
            }
            if kept == 0 && start < part.start {
                self.0.push((start..part.start, String::new()));
            }
            kept += 1;
        }
        kept
    }

    /// `text` is the document's. Borrows it if nothing changes.
    pub fn apply(mut self, text: &str) -> Cow<'_, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(text);
        }
        self.0.sort_by_key(|(range, _)| range.start);
        let (mut patched, mut copied) = (String::new(), 0);
        for (range, json) in &self.0 {
            // A change inside a part that is gone has nothing left to change.
            if let Some(untouched) = text.get(copied..range.start) {
                patched.push_str(untouched);
                patched.push_str(json);
                copied = range.end;
            }
        }
        Cow::Owned(patched + &text[copied..])
    }
}
