//! Each line as a request: the reply is one line of JSON, and the store is never the worse for it.
#![no_main]

mod shared;

use serde_json::value::RawValue;
use turnstore::ErrorCode;
use turnstore::protocol::{Access, respond};

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let (store, number) = shared::store();
    // The seeds all use the session "s", and each input should find it new.
    let session = format!("\"s{number}\"");
    for line in lines.split(|byte| *byte == b'\n') {
        let renamed = str::from_utf8(line).map(|line| line.replace("\"s\"", &session));
        let reply = respond(&store, renamed.as_ref().map_or(line, String::as_bytes), Access::Full);
        assert!(!reply.json.contains('\n'), "{}", reply.json);
        serde_json::from_str::<&RawValue>(&reply.json).unwrap();
        let harmed = [ErrorCode::Damaged, ErrorCode::Io, ErrorCode::MustReopen];
        assert!(reply.error.is_none_or(|code| !harmed.contains(&code)), "{}", reply.json);
    }
});
