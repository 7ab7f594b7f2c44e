//! Telling a provider's refusal for length from its other errors.

/// How providers and model servers say it, in lower case.
const REFUSALS: &[&str] = &[
    "context_length_exceeded",
    "context length exceeded",
    "maximum context length",
    "exceeds the context window",
    "context window exceeds limit",
    "context_window_exceeded",
    "contextwindowexceeded",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "exceed context limit",
    "request_too_large",
    "exceeds the maximum number of tokens allowed",
    "maximum prompt length",
    "maximum allowed input length",
    "reduce the length of the messages",
    "exceeds the available context size",
    "exceed_context_size_error",
    "than the context length",
    "exceeds the context length",
    "than the model's context length",
    "than the maximum model length",
    "exceeded model token limit",
    "input tokens exceed the configured limit",
    "prompt token count of",
];

/// A limit on tokens over time can sound alike, and no compaction cures it.
const THROTTLING: &[&str] = &["rate limit", "rate_limit", "tokens per min", "quota"];

/// The words before and after the size of the refused input. The first pair that fits counts.
const COUNTS: &[(&str, &str)] = &[
    ("", " in the messages"),
    ("", " input tokens"),
    ("too long: ", " tokens"),
    ("context limit: ", " +"),
    ("resulted in ", " tokens"),
    ("input token count (", ")"),
    ("prompt token count of ", ""),
    ("contains ", " tokens"),
    ("request (", " tokens"),
    ("input (", " tokens"),
    ("requested about ", " tokens"),
    ("requested ", " tokens"),
    ("(requested: ", ")"),
];

/// The same for the size that was asked for the reply, and for the window.
const REPLY_SIZES: &[(&str, &str)] =
    &[("", " in the completion"), ("", " in the output"), ("+ ", " >")];
const WINDOWS: &[(&str, &str)] = &[("context length is ", " tokens"), ("> ", "")];

/// A provider's refusal of a request because its context was too long. Use [`TooLong::read`] to
/// tell this from other errors, since a compaction can cure it.
///
/// ```
/// use turnstore::housekeeping::TooLong;
///
/// let refusal = TooLong::read("400: prompt is too long: 213462 tokens > 200000 maximum");
/// assert_eq!(refusal.unwrap().tokens, Some(213_462));
/// assert_eq!(TooLong::read("429: rate limit reached"), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TooLong {
    /// The tokens that the provider counted in the request, or `None` if its error does not say.
    /// Pass them to [`Check::refused_tokens`](crate::Check::refused_tokens).
    pub tokens: Option<u64>,
}

impl TooLong {
    /// Recognises such a refusal in the text of a provider's error. Returns `None` if the error is
    /// about anything else.
    pub fn read(error: &str) -> Option<Self> {
        let error = error.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
        let count = |(before, after): &(&str, &str)| {
            numbers(&error).find_map(|(start, digits)| {
                let fits = error[..start].ends_with(before)
                    && error[start + digits.len()..].starts_with(after);
                digits.replace(',', "").parse::<u64>().ok().filter(|tokens| fits && *tokens > 0)
            })
        };
        let first = |places: &[(&str, &str)]| places.iter().find_map(count);
        // No context is short enough if the reply alone is to fill the window.
        let is_hopeless = || {
            first(REPLY_SIZES)
                .zip(first(WINDOWS))
                .is_some_and(|(reply, all): (u64, u64)| reply >= all)
        };
        (says(REFUSALS) && !says(THROTTLING) && !is_hopeless())
            .then(|| Self { tokens: first(COUNTS) })
    }
}

/// Each run of digits and commas, with its offset.
fn numbers(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(|it: char| it.is_ascii_digit())?;
        let rest = &text[start..];
        from =
            start + rest.find(|it: char| !it.is_ascii_digit() && it != ',').unwrap_or(rest.len());
        Some((start, &text[start..from]))
    })
}
