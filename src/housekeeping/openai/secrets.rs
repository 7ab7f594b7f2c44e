//! Makes text from outside fit for an error, which the log keeps for ever.

use reqwest::Url;

/// The most bytes of outside text in an error.
const MAX_QUOTE_BYTES: usize = 600;

/// Servers echo a secret in part, so any stretch of it this long is hidden.
const TELLING_BYTES: usize = 8;

/// A secret shorter than this (the `1` of `?v=1`) is hidden only where it stands as a word.
const WORD_BYTES: usize = 4;

/// The strings that no error may show.
#[derive(Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// The user name, the password and the query's values, both as written and decoded.
    pub(super) fn of_url(url: &Url) -> Self {
        let pairs = url.query().unwrap_or_default().split('&');
        let values = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let mut secrets = Self::default();
        // The query parser is the only percent-decoder that reqwest exposes.
        let mut decoder = url.clone();
        for written in values.chain([url.username()]).chain(url.password()) {
            secrets.add(written);
            for plus in ["+", "%2B"] {
                let escaped = written.replace('&', "%26").replace('+', plus);
                decoder.set_query(Some(&format!("={escaped}")));
                decoder.query_pairs().for_each(|(_, decoded)| secrets.add(&decoded));
            }
        }
        secrets
    }

    /// Adds `secret` as it is, and as a URL or JSON would spell it.
    pub(super) fn add(&mut self, secret: &str) {
        let in_url = secret.bytes().map(|byte| match byte {
            b'-' | b'_' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).into(),
            _ => format!("%{byte:02X}"),
        });
        for spelling in [secret.into(), in_url.collect(), secret.replace('/', "\\/")] {
            if !secret.is_empty() && !self.0.contains(&spelling) {
                self.0.push(spelling);
            }
        }
    }

    /// The start of `text` on one line, without secrets or control characters.
    pub(super) fn quote(&self, text: &str) -> String {
        let text = text.trim();
        // Looking past the cut finds a secret that straddles it.
        let hidden = self.mask(&text.as_bytes()[..text.len().min(MAX_QUOTE_BYTES + TELLING_BYTES)]);
        let mut quote = String::new();
        for (at, character) in text.char_indices() {
            if at >= MAX_QUOTE_BYTES {
                quote.push('…');
                break;
            }
            if !hidden[at] {
                quote.push(if character.is_control() { ' ' } else { character });
            } else if !quote.ends_with("[hidden]") {
                quote.push_str("[hidden]");
            }
        }
        quote
    }

    /// For each byte of `text`, whether it is part of a secret.
    fn mask(&self, text: &[u8]) -> Vec<bool> {
        let mut hidden = vec![false; text.len()];
        for secret in self.0.iter().map(String::as_bytes) {
            let width = secret.len().min(TELLING_BYTES);
            for (at, stretch) in text.windows(width).enumerate() {
                let neighbours = [text[..at].last(), text.get(at + width)];
                let in_word = neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric);
                if (width >= WORD_BYTES || !in_word)
                    && secret.windows(width).any(|s| s.eq_ignore_ascii_case(stretch))
                {
                    hidden[at..at + width].fill(true);
                }
            }
        }
        hidden
    }
}
