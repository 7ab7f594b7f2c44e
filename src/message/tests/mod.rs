mod building;
mod corpus;
mod counting;
mod editing;
mod json;
mod reading;
mod responses;

use serde_json::Value;

use super::{Dialect, Parsed, parse};

const DIALECTS: [Dialect; 6] = {
    use Dialect::*;
    [Pi, OpenaiChat, OpenaiResponses, Anthropic, AiSdk, Langchain]
};

fn read(dialect: Dialect, message: Value) -> Parsed {
    parse(&message.to_string(), dialect).unwrap()
}

fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
