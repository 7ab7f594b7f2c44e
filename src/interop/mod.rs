//! Importing other agents' conversations, and exporting sessions as JSON Lines.
//!
//! [`Import`] reads the session files of Claude Code, Codex, the OpenAI Agents SDK, pi (an
//! open-source coding agent) and OpenClaw (a personal assistant runtime that is built on pi's
//! formats). One recorded conversation in such a file is called a transcript here.
//!
//! [`export`] writes one session in pi's format, and [`Mirror`] keeps a folder of such files up to
//! date.
//!
//! ```
//! use turnstore::{Store, interop};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let file = folder.path().join("chat.jsonl");
//! let store = Store::open(folder.path().join("store"))?;
//! let chat = store.session("chat")?;
//! chat.append(&[r#"{"role":"user","content":"Hello"}"#])?;
//! let lines: String = interop::export(&chat).collect::<Result<_, _>>()?;
//! std::fs::write(&file, lines)?;
//!
//! let import = interop::Import::find([&file], |step| println!("{step:?}")).session("copy")?;
//! import.run(&store, |step| println!("{step:?}"))?;
//! assert_eq!(store.session("copy")?.context()?[0].text(), "Hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod export;
mod fields;
mod import;
mod origin;
mod read;
pub(crate) mod recording;

#[cfg(feature = "report")]
pub(crate) use export::name::of as export_name;
pub use export::{Export, Mirror, Mirrored, export};
pub use import::{Import, Imported, Step};
