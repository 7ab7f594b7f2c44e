//! The names in a message: identifiers, paths and commands.
//!
//! They are told by their shape, with no list of languages or file types. A plain word such as
//! `render` cannot be told from prose, and is not a name here unless it stands in backticks.

use super::calls::{Target, target};
use super::trim::excerpt::{after_cd, is_unspaced, one_line};
use crate::message::json::{Document, Node};
use crate::message::{Parsed, Role, clip};

/// A shorter word costs the model nothing to guess.
const LEAST_BYTES: usize = 4;
const MOST_BYTES: usize = 160;
const MOST_IDENTIFIER_BYTES: usize = 64;
/// The most that is read of one text.
const TEXT_TOKENS: u64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Identifier,
    Path,
    /// `a.b` with no folder, which is a file only if `b` is an extension.
    Dotted,
    Command,
}

/// Who wrote a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The user or the assistant, in words.
    Said,
    /// The assistant, in a call.
    Used,
    /// A tool.
    Shown,
}

/// The last part of a path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub(crate) fn extension(path: &str) -> Option<&str> {
    let (stem, end) = file_name(path).rsplit_once('.')?;
    let is_word = end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric);
    (!stem.is_empty() && is_word && end.len() <= 10).then_some(end)
}

/// Shows `visit` each name, as often as it occurs.
pub(crate) fn each_name(message: &Parsed, mut visit: impl FnMut(&str, Kind, Origin)) {
    let mut found = |origin, name: &str, kind| {
        if (LEAST_BYTES..=MOST_BYTES).contains(&name.len()) {
            visit(name, kind, origin);
        }
    };
    let is_speaker = matches!(message.role, Role::User | Role::Assistant);
    let origin = if is_speaker { Origin::Said } else { Origin::Shown };
    if message.results.is_empty() {
        in_text(&message.text, origin, &mut found);
    }
    for text in message.interjection.iter().chain([&message.thinking]) {
        in_text(text, Origin::Said, &mut found);
    }
    let outputs = message.results.iter().map(|result| &result.text);
    for text in outputs.chain(message.shell.iter().map(|shell| &shell.output)) {
        in_text(text, Origin::Shown, &mut found);
    }
    let shell = message.shell.iter().map(|shell| Target::Command(shell.command.clone()));
    for target in message.calls.iter().filter_map(target).chain(shell) {
        match target {
            Target::Path(path) if path == one_line(&path) => found(Origin::Used, &path, Kind::Path),
            Target::Command(line) if !line.trim().contains('\n') => {
                found(Origin::Used, &one_line(after_cd(&line)), Kind::Command);
            }
            _ => {}
        }
    }
    for document in message.calls.iter().filter_map(|call| Document::parse(&call.arguments).ok()) {
        in_values(document.root(), &mut found);
    }
}

/// The document's depth limit bounds the recursion.
fn in_values(value: Node, found: &mut impl FnMut(Origin, &str, Kind)) {
    in_text(&value.text(), Origin::Used, found);
    for inner in value.fields().map(|(_, inner)| inner).chain(value.items()) {
        in_values(inner, found);
    }
}

fn in_text(text: &str, origin: Origin, found: &mut impl FnMut(Origin, &str, Kind)) {
    let text = clip(text, TEXT_TOKENS);
    let is_part = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || "_-./\\:@~".contains(c),
        false => c.is_alphanumeric() && !is_unspaced(c),
    };
    for word in text.split(|c| !is_part(c)).filter(|word| word.len() >= LEAST_BYTES) {
        // Most words are plain prose, which has neither parts nor an extension.
        if word.as_bytes()[1..].iter().all(u8::is_ascii_lowercase) {
            continue;
        }
        let word = word.trim_end_matches(['.', ':', '-', '/', '\\']);
        // Outside a Windows path, a backslash is an escape, as in a result that is JSON.
        if extension(word).is_some() && !word.starts_with('\\') {
            in_word(word, origin, found);
            continue;
        }
        for (nth, part) in word.split('\\').enumerate() {
            let unescaped = part.strip_prefix(['n', 'r', 't']).filter(|_| nth > 0);
            in_word(unescaped.unwrap_or(part), origin, found);
        }
    }
    if origin == Origin::Said {
        let spans = text.split('`').skip(1).step_by(2);
        for span in spans.map(|span| span.trim_end_matches("()")) {
            if span.chars().all(|c| c.is_alphanumeric() || c == '-') && !is_compound(span, origin) {
                found(origin, span, Kind::Identifier);
            }
        }
    }
}

fn in_word(word: &str, origin: Origin, found: &mut impl FnMut(Origin, &str, Kind)) {
    if word.contains("://") {
        return found(origin, word, Kind::Path);
    }
    // Compilers and searches put a line's number, and more, after its file. A drive has a colon too.
    let end = word.match_indices(':').map(|(at, _)| at).find(|at| *at > 1);
    let path = &word[..end.unwrap_or(word.len())];
    let has_folder = path.contains(['/', '\\']);
    let mut rest = word;
    if extension(path).is_some() {
        found(origin, path, if has_folder { Kind::Path } else { Kind::Dotted });
        rest = if has_folder { &word[path.len()..] } else { word };
    }
    for part in rest.split(['.', ':', '/', '\\', '@', '~']) {
        let part = part.trim_matches('-');
        if is_compound(part, origin) {
            found(origin, part, Kind::Identifier);
        }
    }
}

/// Whether it is made of parts, as `sendMail`, `send_mail` and `ORD-1042` are. In words, a hyphen
/// between letters is only spelling.
fn is_compound(word: &str, origin: Origin) -> bool {
    if word.len() > MOST_IDENTIFIER_BYTES
        || !word.starts_with(|c: char| c.is_alphabetic() || c == '_')
    {
        return false;
    }
    let (mut joints, mut changes) = (0, 0);
    for (before, c) in word.chars().zip(word.chars().skip(1)) {
        let is_change =
            before.is_lowercase() && c.is_uppercase() || !before.is_numeric() && c.is_numeric();
        changes += usize::from(is_change);
        joints += usize::from(c == '_' || c == '-' && origin != Origin::Said);
    }
    // Encoded bytes and keys change class all the time.
    joints + changes > 0 && (changes < 3 || changes * 5 <= word.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::message::{Dialect, parse};

    fn names(message: serde_json::Value) -> Vec<String> {
        let mut names = Vec::new();
        each_name(&parse(&message.to_string(), Dialect::Pi).unwrap(), |name, kind, _| {
            names.extend((kind != Kind::Dotted).then(|| name.to_owned()));
        });
        names
    }

    #[test]
    fn names_are_told_by_their_shape_in_any_language() {
        for (text, wanted) in [
            ("func (s *Server) ListenAndServe() error", &["ListenAndServe"][..]),
            ("Repo.get_by(user, MAX_AGE) |> größe_ändern", &["get_by", "MAX_AGE", "größe_ändern"]),
            ("(defn parse-row [x])", &["parse-row"]),
            ("std::mem::size_of::<u8>()", &["size_of"]),
            ("lib/shop/cart.ex:12:add_item(x)", &["lib/shop/cart.ex", "add_item"]),
            (r"C:\src\App\Main.cs(3,4)", &[r"C:\src\App\Main.cs"]),
            (r#"{"out":"one\nDone\tmax_age\r\n"}"#, &["max_age"]),
            ("请修改send_mail函数", &["send_mail"]),
            ("Order ORD-1042, at https://shop.test/o/7.", &["ORD-1042", "https://shop.test/o/7"]),
            ("Plain words and/or 12,000 numbers. aB3dE9fG1hJ4kL7mN0pQ", &[]),
        ] {
            assert_eq!(names(json!({"role": "toolResult", "content": text})), wanted, "{text}");
        }
    }

    #[test]
    fn prose_names_a_plain_word_only_in_backticks() {
        let said = json!({"role": "user", "content": "A well-known `render()` calls drawAll."});
        assert_eq!(names(said), ["drawAll", "render"]);
    }

    #[test]
    fn a_call_names_its_command_and_what_its_values_hold() {
        let arguments = json!({"command": "cd /srv && make check", "some_key": ["a\nretry_count"]});
        let call = json!({"type": "toolCall", "id": "1", "name": "bash", "arguments": arguments});
        let message = json!({"role": "assistant", "content": [call]});
        assert_eq!(names(message), ["make check", "retry_count"]);
    }
}
