//! The project's words, explained at the end of each `--help` that uses them.

use clap::Command;

/// Each word, and the lines that explain it.
const WORDS: [(&str, &[&str]); 13] = [
    (
        "event",
        &[
            "One recorded change, such as a new message. The store's log holds all",
            "events in order, and everything else is derived from it.",
        ],
    ),
    (
        "revision",
        &[
            "The number of an event within its session, counted from 1. `turnstore",
            "events KEY` shows them.",
        ],
    ),
    ("transcript", &["The whole conversation as it happened, with nothing summarised."]),
    (
        "context",
        &[
            "What is sent to the model: summaries of older messages, then the newer",
            "messages. It must fit the model's window, which is measured in tokens.",
        ],
    ),
    (
        "compaction",
        &[
            "Shrinks what the model is sent, by trimming tool output and summarising",
            "older messages. The originals stay in the store.",
        ],
    ),
    (
        "flush",
        &[
            "A hidden turn in which the model saves notes, before older messages are",
            "summarised. Its prompts and replies are private: the user never sees",
            "them.",
        ],
    ),
    (
        "note",
        &[
            "Something that the model has saved to remember later. Notes are kept in",
            "the store, and also written to Markdown memory files in the workspace.",
        ],
    ),
    (
        "cycle",
        &[
            "The stretch of a session between two compactions, counted from 0. A",
            "reset also starts a new one. A flush completes at most once in each.",
        ],
    ),
    ("owner", &["The user or tenant that a session belongs to. `turnstore describe` sets", "it."]),
    ("fork", &["A session that starts with another's history, and then goes on", "separately."]),
    (
        "anchor",
        &[
            "A file with each session's latest hash, made by `turnstore anchor` and",
            "kept outside the store. It shows later whether history has been",
            "rewritten.",
        ],
    ),
    (
        "pi",
        &[
            "An open-source coding agent (github.com/badlogic/pi-mono). Its message",
            "format is turnstore's default.",
        ],
    ),
    (
        "OpenClaw",
        &[
            "An open-source personal assistant runtime, built on the formats of the",
            "coding agent pi.",
        ],
    ),
];

/// Adds to a command's long help the words that it or its arguments use.
pub fn explained(command: Command) -> Command {
    let about = command.get_long_about().or(command.get_about());
    let arguments = command.get_arguments().filter_map(|it| it.get_long_help().or(it.get_help()));
    let commands = command.get_subcommands().filter_map(Command::get_about);
    let texts = about.into_iter().chain(arguments).chain(commands);
    let help: String = texts.map(|text| format!("{text} ")).collect();
    let used: Vec<_> = help.split(|c: char| !c.is_alphanumeric()).collect();

    let mut words = String::new();
    for (word, lines) in WORDS.iter().filter(|(word, _)| used.iter().any(|it| is_form(it, word))) {
        words += &format!("\n  {word:<12}{}", lines.join(&format!("\n  {:<12}", "")));
    }
    if words.is_empty() {
        return command;
    }
    let heading = *command.get_styles().get_header();
    let after = command.get_after_help().map(|it| format!("\n\n{it}")).unwrap_or_default();
    command.after_long_help(format!("{heading}Words:{heading:#}{words}{after}"))
}

/// Whether `text` is `word` or its plural.
fn is_form(text: &str, word: &str) -> bool {
    matches!(text.strip_prefix(word), Some("" | "s" | "es"))
}
