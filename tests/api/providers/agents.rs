//! Random agents, with all that befalls them, against the strict provider.
//!
//! `TURNSTORE_AGENT_SEEDS=100 cargo test agents` runs more of them.

use fastrand::Rng;
use serde_json::{Value, json};
use turnstore::Dialect::{self, AiSdk, Anthropic, Langchain, OpenaiChat, OpenaiResponses, Pi};
use turnstore::housekeeping::Housekeeper;
use turnstore::{
    Append, AsyncSession, Begin, Check, Durability, Entry, FlushOutcome, FlushPhase, Options,
    Revision, Select, Session,
};

use super::frameworks::{is_framework, kept, sent};
use super::provider::{Accepted, Provider, Refusal, count, unmarked};
use super::rules::{blocks, is_thinking, list, text};
use super::wire::*;
use super::{asked, said, seeds, table, values};
use crate::support::*;

const WINDOW: u64 = 12_000;
const TURNS: u64 = 110;

#[derive(Debug, Default)]
struct Tally {
    calls: u64,
    refusals: u64,
    second_tries: u64,
    stable_calls: u64,
    thoughts_sent_again: u64,
    flush_calls: u64,
}

struct Agent<'a> {
    /// The provider's.
    dialect: Dialect,
    /// That of the stored messages: the same, or that of a framework in front of Anthropic.
    stored: Dialect,
    session: Session,
    provider: Provider,
    random: Rng,
    system: String,
    check: Check,
    /// Whether the runtime passes usage on, and the count in a refusal.
    passes_usage: bool,
    passes_count: bool,
    names: u64,
    /// The last request, unless something has happened since that lets the next one differ.
    last_request: Option<Vec<Value>>,
    /// Calls whose results are still to come.
    outstanding: Vec<String>,
    open_search: Option<String>,
    /// The last turn ended in a reply that said something.
    has_replied: bool,
    tally: &'a mut Tally,
}

/// What a model call led to.
struct Reply {
    items: Vec<Value>,
    calls: Vec<String>,
    goes_on: bool,
}

impl Agent<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    /// Mostly a little prose. Now and then it is dense, or several windows long, or both.
    fn text(&mut self) -> String {
        let size = if self.chance(4) {
            self.random.usize(2000..30_000)
        } else {
            self.random.usize(5..500)
        };
        match self.random.u32(..10) {
            0 => table(size / 2),
            1 => (0..size * 4).map(|_| self.random.alphanumeric()).collect(),
            2 => "ጨረቃ ወጣች። ".repeat(size / 2),
            _ => filler(size),
        }
    }

    fn append(&self, messages: &[Value], how: Append) {
        let messages: Vec<_> =
            messages.iter().flat_map(|it| kept(self.stored, it)).map(|it| it.to_string()).collect();
        let appended = self.session.append_with(&messages, &how.dialect(self.stored)).unwrap();
        assert_eq!(appended.warnings, [""; 0]);
    }

    /// What the provider gets.
    fn request(&self, context: &[Entry]) -> Vec<Value> {
        sent(self.stored, &values(context)).unwrap()
    }

    async fn turn(&mut self) {
        self.mishap();
        let mut input = vec![match self.random.u32(..30) {
            0 => file(self.dialect, self.random.u64(1..12)),
            1 => asked(" "),
            2..=8 if self.dialect == Anthropic => {
                let mark = json!({"type": "ephemeral"});
                said("user", json!([with(words(&self.text()), "cache_control", mark)]))
            }
            _ => asked(&self.text()),
        }];
        if self.chance(15) {
            input.insert(self.random.usize(..2), said("system", filler(self.random.usize(5..300))));
        }
        if self.chance(50)
            && let Some(id) = self.outstanding.pop()
        {
            input.insert(0, answer(self.dialect, &id, &self.text()));
            // Until a final reply, calls after a crash look like calls that are appended one by one.
            self.last_request.take_if(|_| !self.has_replied);
        }
        self.append(&input, Append::default());
        self.leave_search();
        for _ in 0..4 {
            let reply = self.call_model().await;
            self.has_replied = self
                .session
                .transcript_with(&Select::default().limit(1))
                .unwrap()
                .iter()
                .all(|last| last.calls().is_empty() && !last.text().is_empty());
            if !self.answer(&reply.calls) || (reply.calls.is_empty() && !reply.goes_on) {
                break;
            }
        }
        if self.chance(10) {
            self.flush();
        }
    }

    /// The provider does not let a search that is still open be followed by input.
    fn leave_search(&mut self) {
        if self.open_search.take().is_some() {
            self.last_request = None;
        }
    }

    fn mishap(&mut self) {
        let Ok(row) = self.session.row() else { return };
        let recent = Revision(row.revision.0.saturating_sub(self.random.u64(..25)).max(1));
        match self.random.u32(..100) {
            0..5 => (0..self.random.u32(1..4)).for_each(|_| drop(self.session.pop().unwrap())),
            5..9 => drop(self.session.rewind(recent).unwrap()),
            9..13 => drop(self.session.erase(&[recent], "a secret").unwrap()),
            13 => drop(self.session.reset(Some(recent)).unwrap()),
            _ => return,
        }
        (self.last_request, self.open_search) = (None, None);
    }

    /// Runs the tools. Says whether the runtime lived to go on with the turn.
    fn answer(&mut self, calls: &[String]) -> bool {
        for id in calls {
            if self.chance(6) {
                self.outstanding.push(id.clone());
                // It either starts again where it was, or waits for the user.
                return self.chance(50);
            }
            let mut result = answer(self.dialect, id, &self.text());
            if self.stored == Anthropic && self.chance(10) {
                result["content"][0]["status"] = "running".into();
                self.outstanding.push(id.clone());
            } else if self.dialect == Anthropic && self.chance(10) {
                let content = result["content"].as_array_mut().unwrap();
                content.insert(self.random.usize(..2), words("Hurry."));
                self.leave_search();
            }
            self.append(&[result], Append::default());
        }
        true
    }

    async fn call_model(&mut self) -> Reply {
        let (session, keeper): (AsyncSession, _) =
            (self.session.clone().into(), Housekeeper::default());
        let mut prepared = keeper.before_model_call(&session, &self.check).await.unwrap();
        for tries in 0.. {
            let messages = self.request(&prepared.context);
            if prepared.compaction.is_some() {
                self.last_request = None;
            }
            match self.provider.call(&self.system, &messages) {
                Err(Refusal::Shape(fault)) => panic!("{fault} in {}", outline(&messages)),
                Err(Refusal::TooLong(tokens)) => {
                    assert!(tries < 2, "{tokens} tokens after two tries: {}", outline(&messages));
                    self.tally.refusals += u64::from(tries == 0);
                    self.tally.second_tries += tries;
                    let mut check = self.check.clone();
                    if self.passes_count {
                        check = check.refused_tokens(tokens);
                    }
                    prepared = keeper.after_overflow(&session, &check).await.unwrap();
                }
                Ok(request) => {
                    self.assert_stable(&messages, &request);
                    return self.respond(request, &messages, Append::default());
                }
            }
        }
        unreachable!()
    }

    fn assert_stable(&mut self, messages: &[Value], request: &Accepted) {
        let spelt_out = |message: &Value| match self.dialect {
            Anthropic => json!([
                message["role"],
                blocks(message).into_iter().map(unmarked).collect::<Value>()
            ]),
            _ => message.clone(),
        };
        let now: Vec<_> = messages.iter().map(spelt_out).collect();
        if let Some(before) = self.last_request.take() {
            assert!(now.starts_with(&before), "{}\nfollows\n{}", outline(&now), outline(&before));
            self.tally.stable_calls += 1;
        }
        self.tally.calls += 1;
        let thoughts = messages.iter().flat_map(|it| list(&it["content"]).iter().chain([it]));
        self.tally.thoughts_sent_again +=
            thoughts.filter(|it| is_thinking(it) || it["type"] == "reasoning").count() as u64;
        // Stale thinking goes once its round is over, which the provider does not notice.
        self.last_request = (!request.dropped_thinking).then_some(now);
    }

    fn respond(&mut self, request: Accepted, messages: &[Value], how: Append) -> Reply {
        let reply = self.compose(messages);
        let (input, hidden) = (request.tokens, self.random.u64(..600));
        self.provider.sign(request, &reply.items, hidden);
        let output = self.provider.tokens(&json!(reply.items));
        // Each search is a further call inside the provider, and the usage adds them up.
        let sign =
            if self.dialect == Anthropic { "web_search_tool_result" } else { "web_search_call" };
        let searches = u64::from(json!(reply.items).to_string().contains(sign));
        let usage = json!({"input_tokens": input * (1 + 3 * searches), "output_tokens": output});
        self.append(
            &reply.items,
            if self.passes_usage { how.usage(usage.to_string()) } else { how },
        );
        reply
    }

    fn compose(&mut self, messages: &[Value]) -> Reply {
        let (name, dialect) = (self.name(), self.dialect);
        let id = |agent: &mut Self, n| match agent.random.u32(..12) {
            0 => format!("call_{n}"),
            1 => format!("functions.read:{}|{}", agent.name(), "x".repeat(50)),
            _ => agent.name(),
        };
        let mut calls: Vec<_> =
            (0..[0, 0, 1, 1, 3][self.random.usize(..5)]).map(|n| id(self, n)).collect();
        let prose = filler(if self.chance(2) { 9000 } else { self.random.usize(5..200) });
        let words = if calls.is_empty() || self.chance(50) { prose.as_str() } else { "" };
        let arguments = json!({"path": format!("src/{name}.rs"), "text": if self.chance(20) { self.text() } else { String::new() }});
        let mut items = response(dialect, &name, words, &calls, &arguments);
        let (thinks, is_cut_off, searches) = (self.chance(70), self.chance(7), self.chance(12));
        let mut goes_on = false;
        match dialect {
            Anthropic => {
                let still_open = self.open_search.clone();
                let mut lead: Vec<_> = thinks.then(|| thinking(&name)).into_iter().collect();
                let is_there =
                    |id: &String| messages.iter().flat_map(blocks).any(|it| it["id"] == **id);
                if let Some(id) = self.open_search.take().filter(is_there) {
                    lead.splice(..0, [found(&id)]);
                    lead.push(citing(&id));
                } else if searches && self.chance(50) {
                    lead.extend([
                        search(&name),
                        found(&name),
                        thinking(&format!("{name}b")),
                        citing(&name),
                    ]);
                } else if searches {
                    lead.push(search(&name));
                    (self.open_search, goes_on) = (Some(name.clone()), self.chance(70));
                }
                items[0]["content"].as_array_mut().unwrap().splice(..0, lead);
                if is_cut_off {
                    (items[0]["content"], calls) = (json!([thinking(&name)]), Vec::new());
                    // With no reply between them, the next input may have to precede a system message.
                    (self.last_request, self.open_search) = (None, still_open);
                    goes_on = self.chance(50);
                }
            }
            OpenaiResponses => {
                if searches {
                    items.insert(0, json!({"type": "web_search_call", "id": format!("ws_{name}")}));
                } else if let Some(call) = items.last_mut().filter(|it| it["call_id"].is_string())
                    && self.random.u32(..8) == 0
                {
                    call["async"] = true.into();
                    self.outstanding.extend(calls.pop());
                }
                items.splice(..0, (thinks || is_cut_off).then(|| reasoning(&format!("rs_{name}"))));
                if is_cut_off {
                    // With no usage, the next response could not be told from the rest of this one.
                    (goes_on, calls) = (self.passes_usage && self.chance(50), Vec::new());
                    items.truncate(1);
                }
            }
            OpenaiChat if is_cut_off && !calls.is_empty() => {
                items[0]["tool_calls"][0]["function"]["arguments"] = "{\"path\":\"sr".into();
                calls.clear();
            }
            Pi if is_cut_off => {
                items[0]["stopReason"] = "aborted".into();
                calls.truncate(self.random.usize(..2));
            }
            _ => {}
        }
        Reply { items, calls, goes_on }
    }

    /// A flush has a system prompt of its own, so none of the session's thinking holds in it.
    fn flush(&mut self) {
        let phase = if self.chance(50) { FlushPhase::Preflight } else { FlushPhase::PostReply };
        let Ok(begun) = self.session.begin_flush(&self.check, &Begin::new(phase).force(true))
        else {
            return;
        };
        let (private, kept) = (
            Append::default().flush(begun.flush),
            (self.last_request.take(), self.open_search.take(), self.outstanding.clone()),
        );
        self.append(&[asked(&begun.prompt)], private.clone());
        for _ in 0..3 {
            let view = self.session.context_with(&Select::default().flush(begun.flush)).unwrap();
            let messages = self.request(&view);
            match self.provider.call(&begun.system_prompt, &messages) {
                Err(Refusal::Shape(fault)) => panic!("{fault} in the flush {}", outline(&messages)),
                Err(Refusal::TooLong(_)) => break,
                Ok(request) => {
                    assert!(!request.dropped_thinking);
                    self.tally.flush_calls += 1;
                    let reply = self.respond(request, &messages, private.clone());
                    for id in &reply.calls {
                        self.append(&[answer(self.dialect, id, "Saved.")], private.clone());
                    }
                    if reply.calls.is_empty() && !reply.goes_on {
                        break;
                    }
                }
            }
        }
        self.session.end_flush(begun.flush, FlushOutcome::Interrupted, None).unwrap();
        (self.last_request, self.open_search, self.outstanding) = kept;
    }
}

/// The messages with their long texts cut short, for the report of a failure.
fn outline(messages: &[Value]) -> String {
    fn short(value: &Value) -> Value {
        match value {
            Value::String(long) if long.len() > 60 => {
                format!("{}…{}", long.chars().take(30).collect::<String>(), count(text(value)))
                    .into()
            }
            Value::Array(items) => items.iter().map(short).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| (key.clone(), short(it))).collect()
            }
            other => other.clone(),
        }
    }
    messages.iter().map(|message| format!("\n{}", short(message))).collect()
}

async fn run(stored: Dialect) {
    let dialect = if is_framework(stored) { Anthropic } else { stored };
    let seeds = seeds(if is_framework(stored) { 1 } else { 4 });
    let (mut tally, mut compactions) = (Tally::default(), 0);
    for seed in 0..seeds {
        println!("{dialect:?}, seed {seed}");
        let it = Fixture::with_options(Options::default().durability(Durability::Unsynced));
        let mut random = Rng::with_seed(seed);
        let system = filler(random.usize(100..4000));
        let check = Check::new(WINDOW);
        let mut agent = Agent {
            dialect,
            stored,
            session: it.session(),
            provider: Provider::new(dialect, WINDOW),
            check: if seed % 3 == 1 { check.overhead(count(&system)) } else { check },
            random,
            system,
            passes_usage: seed % 4 != 3,
            passes_count: seed % 2 == 0,
            names: 0,
            last_request: None,
            outstanding: Vec::new(),
            open_search: None,
            has_replied: false,
            tally: &mut tally,
        };
        for _ in 0..TURNS {
            agent.turn().await;
        }
        compactions += it.session().row().unwrap().compactions;
    }
    println!("{dialect:?}: {tally:?}, {compactions} compactions");
    // The run must have met what it is about, and must not have got by through compacting always.
    assert!(tally.refusals > 0 && tally.flush_calls > 0 && tally.stable_calls * 2 > tally.calls);
    assert!(matches!(dialect, Pi | OpenaiChat) || tally.thoughts_sent_again > tally.calls);
}

#[tokio::test]
async fn no_anthropic_agent_gets_stuck() {
    run(Anthropic).await;
}

#[tokio::test]
async fn no_chat_agent_gets_stuck() {
    run(OpenaiChat).await;
}

#[tokio::test]
async fn no_responses_agent_gets_stuck() {
    run(OpenaiResponses).await;
}

#[tokio::test]
async fn no_ai_sdk_agent_gets_stuck() {
    run(AiSdk).await;
}

#[tokio::test]
async fn no_langchain_agent_gets_stuck() {
    run(Langchain).await;
}

#[tokio::test]
async fn no_pi_agent_gets_stuck() {
    run(Pi).await;
}
