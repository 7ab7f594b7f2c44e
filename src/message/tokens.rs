//! The built-in token estimate: a weight for each character, and four of weight to a token.

pub(super) const WEIGHT_PER_TOKEN: u64 = 4;

/// The estimate of plain text, in tokens.
pub(crate) fn estimate(text: &str) -> u64 {
    weight(text).div_ceil(WEIGHT_PER_TOKEN)
}

/// The longest start of `text` whose estimate is at most `tokens`.
pub(crate) fn clip(text: &str, tokens: u64) -> &str {
    let mut left = tokens.saturating_mul(WEIGHT_PER_TOKEN);
    for (at, character) in text.char_indices() {
        match left.checked_sub(character_weight(character)) {
            Some(rest) => left = rest,
            None => return &text[..at],
        }
    }
    text
}

/// The most that each of several things may keep, so that together they have at most `tokens`.
/// What the small ones do not need goes to the others.
pub(crate) fn fair_share(sizes: impl Iterator<Item = u64>, mut tokens: u64) -> u64 {
    let mut sizes: Vec<u64> = sizes.collect();
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let each = tokens / (sizes.len() - index) as u64;
        if *size > each {
            return each;
        }
        tokens -= size;
    }
    u64::MAX
}

pub(super) fn weight(text: &str) -> u64 {
    if text.is_ascii() {
        return text.len() as u64;
    }
    // Most text that is not ASCII is nearly so: only the stretches that need it are decoded.
    let (mut total, mut rest) = (0, text);
    while !rest.is_empty() {
        let end = (64..rest.len()).find(|&at| rest.is_char_boundary(at)).unwrap_or(rest.len());
        let (stretch, after) = rest.split_at(end);
        total += if stretch.is_ascii() {
            end as u64
        } else {
            stretch.chars().map(character_weight).sum()
        };
        rest = after;
    }
    total
}

fn character_weight(character: char) -> u64 {
    match u32::from(character) {
        0..0xB7 => 1,
        0xB7 | 0x3000..=0x319F | 0x4E00..=0x9FA5 | 0xAC00..=0xD7AF | 0xFF01..=0xFF60 => 4,
        0x2C7 | 0x2C9..=0x2CB | 0x2D9 | 0x2EA..=0x2EB | 0x305 | 0x323 => 8,
        0xFE10..=0xFE4F | 0xFF61..=0xFFDC | 0xFFE0..=0xFFE6 => 8,
        0x1100..=0x11FF | 0x2E80..=0x2FFF | 0x31A0..=0x4DFF | 0x9FA6..=0xA4FF => 12,
        0xA700..=0xA707 | 0xA960..=0xA97F | 0xD7B0..=0xD7FF | 0xF900..=0xFAFF => 12,
        0x1D360..=0x1D371 => 12,
        0x16FE0..=0x16FFF | 0x1AFF0..=0x1B16F | 0x1F200..=0x1F2FF => 16,
        0x20000..=0x2FA1F | 0x30000..=0x3347F => 16,
        _ => character.len_utf16() as u64,
    }
}
