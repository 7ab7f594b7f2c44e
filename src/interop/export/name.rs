//! A name for a session that is safe as a folder, and that OpenClaw accepts as a transcript's id.

const MAX_PLAIN_BYTES: usize = 100;
const MAX_HINT_BYTES: usize = 60;
const HASH_DIGITS: usize = 24;
/// No plain name has this in it, so none can be the name made for another key.
const SEPARATOR: &str = "--";

/// Capitals are not plain, since on many disks `Chat` and `chat` are one folder.
pub(crate) fn of(key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c);
    if key.len() <= MAX_PLAIN_BYTES
        && key.chars().all(is_plain)
        && !key.starts_with('-')
        && !key.contains(SEPARATOR)
    {
        return key.to_owned();
    }
    let words = key.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut hint = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    hint.truncate(MAX_HINT_BYTES);
    let hint = if hint.is_empty() { "session" } else { &hint };
    format!("{hint}{SEPARATOR}{}", &blake3::hash(key.as_bytes()).to_hex()[..HASH_DIGITS])
}
