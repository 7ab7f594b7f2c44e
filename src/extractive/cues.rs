//! Words that hint at what a sentence does.
//!
//! They only sharpen the choice. In a language that has none here, a sentence is still weighed by
//! who said it, where it stands in the turn, and how much it names.

use std::collections::BTreeSet;

use crate::view::trim::excerpt::is_unspaced;

#[derive(Clone, Copy)]
pub(super) enum Cue {
    /// Says outright that an instruction is meant to last.
    Standing,
    /// Can only be a lasting instruction.
    Ban,
    /// "Always" and "never" in other languages, which are as common in stories as in orders.
    Lasting,
    /// Marks a request in those languages.
    Asking,
    /// A demand or a preference, which is a rule only if it is about the work.
    Requirement,
    /// One that is firm enough to be a rule whatever it is about.
    Firm,
    /// "Must" as a conclusion.
    Inference,
    /// What an assistant works on.
    Work,
    /// Encouragement, which has the form of an order.
    Comfort,
    /// It holds only for the moment, or it is someone else's word.
    Passing,
    /// The speaker speaks of themselves.
    Own,
    Addressed,
    /// A clause opens with someone other than its reader.
    Subject,
    /// A summary passes on what someone requires.
    Reported,
    Decision,
    /// One thing in place of another: a decision, if it comes with an intent or a reason.
    Contrast,
    Intent,
    Reason,
    /// How a problem is to be solved. Such plans are often dropped, so they are not decisions.
    Plan,
    /// A guess, which is neither a rule nor a decision.
    Hedge,
    /// Work that is still to do.
    Pending,
    /// The assistant says what it is about to do, which its calls show anyway.
    Narration,
    /// Courtesy, agreement or an offer, with nothing to remember.
    Courtesy,
    /// A heading in a model's summary over what the user requires.
    RulesHeading,
    /// The same, over what the user set out to do.
    GoalHeading,
}

impl Cue {
    /// Phrases separated by `|`. A space stands for a word's edge, and `^` for the sentence's start.
    fn phrases(self) -> &'static str {
        match self {
            Self::Standing => {
                " from now on |^ going forward |^ in future | remember that for the future | ground rule\
                | house rule| standing rule|^ rule |^ rules |^ new rule | ab jetzt | ab sofort \
                |^ désormais | a partir de ahora | de agora em diante | отныне "
            }
            Self::Ban => {
                " want you to always \
                | want you to never | don't want you to ever |^ ne jamais |ないでください|永远不要|务必\
                |请不要|请始终|请一律"
            }
            Self::Lasting => {
                " niemals | immer | toujours | jamais | siempre | nunca | sempre | всегда | никогда \
                |必ず|絶対|常に|今後|禁止|始终|一律|以后|不要|항상|절대|반드시|앞으로|금지|دائما|دائمًا\
                |أبدا|أبدًا|हमेशा|कभी नहीं"
            }
            Self::Asking => {
                " bitte | plaît | por favor | пожалуйста |ください|下さい|请|마세요|주세요|해줘|من فضلك|कृपया"
            }
            Self::Requirement => {
                " must | mustn't | should never | should always | we never | we always | i prefer \
                | we prefer | only want | don't want | do not want |^ no new |^ use only \
                | darf nicht | ne doit | no debe | não deve | нельзя |必须"
            }
            Self::Firm => " must never | must always ",
            Self::Inference => {
                "^ must | must feel | must love | must have | must've | must be something | must be a | must be some | a must | i must "
            }
            Self::Work => {
                " code | api | tests | commit | commits | branch | repo | repository | deploy| database\
                | schema | migration| dependenc| functions | variable| folder | directory | file | files \
                | production | staging | config| script | scripts | command | commands | json | sql \
                | markdown | bullet | emoji| format | formatting | tabs | indent| comments | lint| retried \
                | retry | endpoint| server | terminal | your answer| your repl| your respons| answers \
                | replies | concise | verbose | metric units | invoice| customer data "
            }
            Self::Comfort => {
                " yourself | your dream| your goal| your passion| your heart | worry | give up | hesitate \
                |心配|無理|担心|放弃|걱정|포기"
            }
            Self::Passing => {
                " yet | for now | right now | this time | today | said | says | docs say | told me | me why "
            }
            Self::Own => " i | i'm | i'll | i've | we're | we'll | ich | je | yo | eu | я ",
            Self::Addressed => " want you | need you | like you | please ",
            Self::Subject => " i | i'm | i've | we | we're | they | they're | he | she | it's ",
            Self::Reported => {
                " prefers | insists | insisted | requires | forbids | never | always "
            }
            Self::Decision => {
                " decided | decision| chose | i recommend | i propose | i suggest | i'll use \
                | we'll use | i will use | we will use | go with | going with | opted | settled on \
                | entschieden | décidé | decidí | decidi | решил|ことにし|採用|決定|决定|决策|改用\
                |采用|결정|قررت"
            }
            Self::Contrast => {
                " instead | rather than | stattdessen | au lieu de | en lugar de | em vez de \
                | вместо |代わりに|而不是|대신"
            }
            Self::Intent => " i'll | i will | we'll | we will ",
            Self::Plan => {
                " the fix is | the solution | best solution | the approach | strategy is "
            }
            Self::Hedge => {
                " i think | i bet | i guess | i suppose | maybe | might | perhaps |^ if "
            }
            Self::Pending => {
                " remaining | left for | left to | next step| not yet | still need| to do | todo \
                |残り|未完了|下一步|尚未|осталось"
            }
            Self::Reason => {
                " because | so that | root cause | the cause | caused by | due to | the problem is \
                | the issue is | the problem was | the issue was | the bug | turns out | weil \
                | parce que | porque | потому что | так как |ため、|ので|原因|因为|由于|때문|لأن|क्योंकि"
            }
            Self::Narration => {
                " let me |^ let's |^ now let's |^ now i |^ now i'll |^ now we need |^ i'll |^ i will |^ i need to \
                |^ i'm going to |^ first |^ next |^ also |^ now update |^ now add |^ now fix \
                | lass mich | je vais | voy a | сейчас |確認します|让我|我来|겠습니다"
            }
            Self::Courtesy => {
                " you're right | you're absolutely right | you are right | good idea | good catch \
                | good point | great question | sorry | i apologize | let me know | would you like \
                | want me to | should i | shall i | anything else |^ thanks |^ thank you \
                | let me summarize |ありがとう|おはよう|こんにちは|谢谢|你好|감사합니다| спасибо | danke \
                | merci | gracias "
            }
            Self::RulesHeading => {
                " constraint| preference| rules | instruction| requirement|制約|约束|偏好| правила "
            }
            Self::GoalHeading => " goal| objective| request|目標|目标|目的| цель ",
        }
    }
}

/// Words that say nothing by themselves.
const FILLERS: &str = "ok okay k yes yeah yep no nope sure alright right good great perfect \
    excellent nice cool wow done continue proceed go on ahead please thanks hi hello yo hey ah oh \
    now so and the a an it it's that that's this is are was to of in i we you see looks works \
    all here here's what for with";

/// A sentence in lower case, with one space around each word.
pub(super) struct Words {
    padded: String,
    specific: bool,
}

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let lower = text.to_lowercase().replace('’', "'");
        let is_gap = |c: char| c.is_whitespace() || c.is_ascii_punctuation() && c != '\'';
        let mut padded = String::from("^ ");
        for word in lower.split(is_gap).filter(|word| word.contains(char::is_alphanumeric)) {
            padded.push_str(word);
            padded.push(' ');
        }
        let specific = text.contains(|c: char| c.is_numeric() || matches!(c, '`' | '/' | '_'));
        Self { padded, specific }
    }

    pub(super) fn has(&self, cue: Cue) -> bool {
        cue.phrases().split('|').any(|phrase| self.padded.contains(phrase))
    }

    pub(super) fn is_decision(&self) -> bool {
        let is_meant = || self.has(Cue::Reason) || self.has(Cue::Intent);
        (self.has(Cue::Decision) || self.has(Cue::Contrast) && is_meant()) && !self.has(Cue::Hedge)
    }

    /// Whether it holds a number, a path or a name from code.
    pub(super) fn is_specific(&self) -> bool {
        self.specific
    }

    /// About how many words carry meaning.
    pub(super) fn count(&self) -> usize {
        self.terms().len()
    }

    /// The words that carry meaning. Where a script has no spaces, two characters count as one.
    pub(super) fn terms(&self) -> BTreeSet<String> {
        let mut terms = BTreeSet::new();
        for word in self.padded.split_whitespace().skip(1) {
            if word.contains(is_unspaced) {
                let chars: Vec<char> = word.chars().filter(|c| c.is_alphanumeric()).collect();
                terms.extend(chars.chunks(2).map(String::from_iter));
            } else if !FILLERS.split(' ').any(|filler| filler == word) {
                terms.insert(word.to_owned());
            }
        }
        terms
    }
}
