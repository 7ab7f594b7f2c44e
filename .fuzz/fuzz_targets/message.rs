//! Each line as a message of each dialect: it is refused as bad input, or comes back byte for byte.
#![no_main]

mod shared;

use serde_json::value::RawValue;
use turnstore::{Append, Check, Compact, Dialect, ErrorCode, Select};

const DIALECTS: [Dialect; 6] = {
    use Dialect::*;
    [Pi, OpenaiChat, OpenaiResponses, Anthropic, AiSdk, Langchain]
};

libfuzzer_sys::fuzz_target!(|lines: &str| {
    let (store, number) = shared::store();
    for dialect in DIALECTS {
        let session = store.session(format!("{number} {dialect:?}")).unwrap();
        let is_taken = |line: &&str| {
            let appended = session.append_with(&[line], &Append::default().dialect(dialect));
            let refusal = appended.err().map(|error| error.code());
            assert!(matches!(refusal, None | Some(ErrorCode::BadRequest | ErrorCode::TooLarge)));
            refusal.is_none()
        };
        let taken: Vec<_> = lines.lines().filter(is_taken).collect();
        if taken.is_empty() {
            continue;
        }
        let transcript = session.transcript_with(&Select::default().silent(true)).unwrap();
        assert_eq!(transcript.iter().map(|entry| entry.message()).collect::<Vec<_>>(), taken);
        if let Ok(plan) = session.plan_compaction(&Check::new(256), Compact::Manual) {
            let _ =
                session.commit_compaction(&plan, &vec!["A summary."; plan.segments().len()], "");
        }
        let converted = DIALECTS.map(|to| session.context_with(&Select::default().dialect(to)));
        let converted: Vec<_> = converted.into_iter().flat_map(Result::unwrap).collect();
        for entry in transcript.iter().chain(&session.context().unwrap()).chain(&converted) {
            serde_json::from_str::<&RawValue>(&serde_json::to_string(entry).unwrap()).unwrap();
        }
    }
});
