//! Other tools' files: OpenClaw's and pi's transcripts in, and JSONL out.

pub(crate) mod recording;
