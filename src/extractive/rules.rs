//! Whether a sentence of the user's is an instruction that is meant to last.
//!
//! A rule outlives every other line of a summary, and a model obeys it. So a sentence is one only on
//! good evidence. One that is missed is still kept as a request.

use std::collections::HashSet;

use super::cues::{Cue, Words};
use super::prose;
use crate::message::estimate;
use crate::view::trim::lines;

/// Of a longer message, only the first and the last paragraph are taken to be the user's own.
const WRITTEN_TOKENS: u64 = 2000;

/// What may stand before an order in its clause.
const LEAD_INS: &str = "please also just so oh ok okay and but then now note important remember";
/// Verbs with which people comfort and cheer each other, or speak of themselves with no subject.
const SOCIAL_VERBS: &str = "forget stop let be quit lose underestimate doubt get stress fret \
    hold miss believe want remember keep stay look try take go come blame beat back settle find \
    say expect fail";
/// Words that can follow "always", "never" or "don't", and make no order.
const NO_ORDERS: &str = "a an the to too so i you we they it that this my your our their here there in \
    on at up for with of if when one again good great nice happy glad fun cool best better easy hard \
    ready been seen heard thought knew had did done gone felt saw met were got time enough worry \
    hesitate sweat panic feel mind know think care like love have need see enjoy appreciate wanna \
    understand seem bother busy went took gave made came ran found left lost said told";

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// The sentences of a user's message that are rules.
pub(super) fn rules(text: &str) -> HashSet<String> {
    let (written, has_paste) = written(text);
    let mut rules = HashSet::new();
    for block in prose::blocks(&written) {
        // "Ground rules:" makes a rule of each item in its list.
        let mut is_listing = false;
        for sentence in block.sentences {
            let words = Words::of(&sentence);
            is_listing |= sentence.contains(prose::is_colon) && words.has(Cue::Standing);
            let is_rule = is_listing
                || is_order(&sentence, &words)
                || is_requirement(&sentence, &words, has_paste);
            if is_rule
                && words.count() > 1
                && !words.has(Cue::Passing)
                && !prose::is_question(&sentence)
            {
                rules.insert(sentence);
            }
        }
    }
    rules
}

/// `text` without what was quoted or pasted into it, and whether a program's complaint was.
fn written(text: &str) -> (String, bool) {
    let text = text.replace('\r', "");
    let mut paragraphs: Vec<_> = text.trim().split("\n\n").collect();
    if estimate(&text) > WRITTEN_TOKENS && paragraphs.len() > 2 {
        paragraphs.drain(1..paragraphs.len() - 1);
    }
    let (mut written, mut has_paste) = (String::new(), false);
    for paragraph in paragraphs {
        let mut is_pasted = false;
        for line in paragraph.lines() {
            is_pasted |= lines::is_complaint(line);
            let is_fence = ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it));
            if is_fence || !(is_pasted || line.trim_start().starts_with('>')) {
                written.extend([line, "\n"]);
            }
        }
        written.push('\n');
        has_paste |= is_pasted;
    }
    (written, has_paste)
}

/// Whether it is about the assistant's work, and not about life.
pub(super) fn is_about_work(sentence: &str, words: &Words) -> bool {
    let is_code = |word: &str| {
        let inner = word.trim_matches(|c: char| !c.is_alphanumeric());
        word.contains('`')
            || inner.contains('_')
            || crate::view::names::extension(inner).is_some_and(|it| it.len() > 1)
    };
    words.has(Cue::Work) || sentence.split(' ').any(is_code)
}

/// "Never push to main", "From now on, answer in French".
fn is_order(sentence: &str, words: &Words) -> bool {
    let is_work = is_about_work(sentence, words);
    let is_cheer = sentence.ends_with(['!', '！']) || words.has(Cue::Comfort);
    if is_cheer && !is_work {
        return false;
    }
    let is_of_self = words.has(Cue::Own) && !words.has(Cue::Addressed);
    let is_marked = words.has(Cue::Lasting) && (is_work || words.has(Cue::Asking));
    if words.has(Cue::Ban) || (!is_of_self && (words.has(Cue::Standing) || is_marked)) {
        return true;
    }
    let lower = sentence.to_lowercase().replace('’', "'");
    lower.split([',', ';', ':', '(', '—']).any(|clause| {
        // In "I run and never stop", the second verb has the subject of the first.
        let has_subject = Words::of(clause).has(Cue::Subject);
        let parts = clause.split(" and ").flat_map(|part| part.split(" but "));
        parts.take(if has_subject { 1 } else { usize::MAX }).any(|part| commands(part, is_work))
    })
}

/// Whether a clause in lower case opens with "always", "never" or the like, and then a plain verb.
fn commands(clause: &str, is_work: bool) -> bool {
    let clause = clause.replace("do not ", "don't ").replace("make sure you ", "");
    let words = clause.split(' ').map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| !word.is_empty() && *word != "ever");
    let words: Vec<_> = words.skip_while(|word| is_among(LEAD_INS, word)).take(3).collect();
    match words[..] {
        ["avoid", _, ..] | ["only", "use" | "run" | "edit" | "touch" | "change", _] => is_work,
        // "Always calm and kind" has no verb.
        ["always", _] => false,
        ["always" | "never" | "don't" | "dont", verb, ..] => is_plain_verb(verb, is_work),
        _ => false,
    }
}

fn is_plain_verb(word: &str, is_work: bool) -> bool {
    let ends_with = |ends: &str| ends.split(' ').any(|end| word.ends_with(end));
    let is_inflected =
        ends_with("ed ing ly s ful") && !ends_with("ss eed ply bed bring rely") && word != "ping";
    !is_inflected && !is_among(NO_ORDERS, word) && (is_work || !is_among(SOCIAL_VERBS, word))
}

/// "The format must not change", "I prefer plain functions".
fn is_requirement(sentence: &str, words: &Words, has_paste: bool) -> bool {
    let is_firm = words.has(Cue::Firm) && !words.has(Cue::Comfort) && !sentence.ends_with('!');
    // An error says what must be, too.
    (is_firm || !has_paste && words.has(Cue::Requirement) && is_about_work(sentence, words))
        && !words.has(Cue::Hedge)
        && !words.has(Cue::Inference)
}
