//! Text that has many more tokens than a quarter of its length: numbers, ids, hashes and base64.
//!
//! Tokenizers split text where one class of character meets another, and such text changes class
//! all the time. So each pair of neighbouring characters is given a cost by its two classes.

use super::tokens::{WEIGHT_PER_TOKEN, weight};

/// The cost of a whole token.
const TOKEN: u64 = 16;
/// A shortfall below this is not worth recording.
const LEAST_EXTRA_TOKENS: u64 = 16;

const DIGIT: usize = 3;
/// Any byte outside ASCII. The built-in estimate already weighs those by script.
const WIDE: usize = 7;

/// The cost of a character by its own class (column) and that of the one before it (row). The
/// classes are vowel, consonant, capital, digit, space, line break, other mark, and wide. The
/// costs were fitted to o200k's counts of prose, source code, tables, logs, ids and base64.
const COSTS: [[u8; 8]; 8] = [
    [3, 0, 15, 15, 10, 14, 14, 0],
    [0, 13, 12, 16, 0, 14, 6, 0],
    [0, 11, 7, 17, 0, 17, 12, 0],
    [14, 16, 18, 3, 1, 15, 14, 0],
    [5, 4, 15, 32, 0, 0, 11, 0],
    [14, 14, 16, 12, 4, 0, 0, 0],
    [2, 6, 9, 18, 3, 0, 5, 0],
    [0; 8],
];
/// The cost of a character that repeats the one before it, unless it is a digit.
const REPEAT: u8 = 1;

const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([WIDE as u8; 256], 0);
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b'a' | b'e' | b'i' | b'o' | b'u' | b'y' => 0,
            b'a'..=b'z' => 1,
            b'A'..=b'Z' => 2,
            b'0'..=b'9' => DIGIT as u8,
            b' ' | b'\t' => 4,
            b'\n' | b'\r' => 5,
            _ => 6,
        };
        byte += 1;
    }
    classes
};

const fn cost(before: u8, byte: u8) -> u8 {
    let (row, class) = (CLASSES[before as usize] as usize, CLASSES[byte as usize] as usize);
    if byte == before && class != DIGIT { REPEAT } else { COSTS[row][class] }
}

/// The cost of each pair of ASCII characters, so that most text takes one lookup a byte.
static PAIRS: [[u8; 128]; 128] = {
    let (mut pairs, mut pair) = ([[0; 128]; 128], 0);
    while pair < 128 * 128 {
        pairs[pair / 128][pair % 128] = cost((pair / 128) as u8, (pair % 128) as u8);
        pair += 1;
    }
    pairs
};

/// Compares the cost of some texts with their built-in estimate. Only ASCII is compared.
#[derive(Default)]
pub(super) struct Density {
    cost: u64,
    ascii: u64,
    weight: u64,
}

impl Density {
    pub fn add(&mut self, text: &str) {
        let mut before = b' ';
        for stretch in text.as_bytes().chunks(256) {
            let pairs = stretch.iter().zip(&stretch[1..]);
            let (rest, ascii): (u32, _) = if stretch.is_ascii() {
                let cost = |(a, b): (&u8, &u8)| PAIRS[usize::from(a & 127)][usize::from(b & 127)];
                (pairs.map(|pair| u32::from(cost(pair))).sum(), stretch.len())
            } else {
                let ascii = stretch.iter().filter(|byte| byte.is_ascii()).count();
                (pairs.map(|(a, b)| u32::from(cost(*a, *b))).sum(), ascii)
            };
            self.cost += u64::from(rest) + u64::from(cost(before, stretch[0]));
            self.ascii += ascii as u64;
            before = stretch[stretch.len() - 1];
        }
        self.weight += weight(text);
    }

    /// The tokens beyond the estimate, if that is low by over a third. Prose and code have none.
    pub fn extra_tokens(&self) -> u64 {
        let extra = (self.cost / TOKEN).saturating_sub(self.ascii / WEIGHT_PER_TOKEN);
        let is_dense = extra >= LEAST_EXTRA_TOKENS && extra > self.weight / WEIGHT_PER_TOKEN / 3;
        if is_dense { extra } else { 0 }
    }
}

/// The tokens that plain text has beyond its estimate.
pub(crate) fn extra_tokens(text: &str) -> u64 {
    let mut density = Density::default();
    density.add(text);
    density.extra_tokens()
}
