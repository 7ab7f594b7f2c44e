//! The `turnstore` command: arguments and printing. It holds no rules.

mod audit;
mod erase;
mod failure;
mod global;
mod glossary;
mod interop;
mod mcp;
mod operate;
mod output;
mod recall;
mod recovery;
mod remote;
mod report;
mod serve;
mod sessions;
mod simulate;
mod tables;
mod terminal;
mod views;
mod words;
mod writer;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::failure::{Failure, Outcome};
use self::global::Global;
use self::output::Output;

const FIRST_STEPS: &str = r#"To try it, store a message in ./.turnstore and read it back:
  echo '{"op":"append","session":"demo","messages":[{"role":"user","content":"Hello"}]}' | turnstore exec
  turnstore transcript demo

Or, in a copy of turnstore's source, watch a long conversation being kept within a small window:
  turnstore simulate examples/conversation.jsonl --window 8192

`turnstore COMMAND --help` explains each command."#;

/// turnstore stores the conversations of LLM agents. Each conversation is a session, named by
/// a key that you choose. It keeps every message in a log, and works out from that log what
/// the user saw and what to send to the model, now or at any earlier point.
#[derive(Parser)]
#[command(version, verbatim_doc_comment, after_help = FIRST_STEPS)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Simulate(simulate::Simulate),
    #[command(flatten)]
    Sessions(sessions::Command),
    #[command(flatten)]
    View(views::Command),
    #[command(flatten)]
    Recall(recall::Command),
    Mcp(mcp::Mcp),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Interop(interop::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Recovery(recovery::Command),
    #[command(flatten)]
    Serve(serve::Command),
}

/// clap keeps a repeated global flag from one side of the command only, so such flags are
/// declared on both sides, and gathered from both.
fn parse() -> Outcome<Cli> {
    let read = |explain: fn(clap::Command) -> clap::Command| {
        explain(Cli::command())
            .args(global::repeated_flags())
            .mut_subcommands(|it| explain(it).args(global::repeated_flags()))
            .try_get_matches()
    };
    // The glossary has to read every help text, so it is added only when clap has something to print.
    let matches = read(|it| it).or_else(|_| read(glossary::explained)).map_err(|error| {
        // clap repeats an argument as it is.
        let whole = error.render().to_string();
        let text = failure::without_passwords(&whole);
        if words::harmless_lines(&text) == whole {
            error.exit();
        }
        Failure::Usage(text.trim_start_matches("error: ").trim_end().to_owned())
    })?;
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    operate::check_server(&matches)?;
    let sides = [Some(&matches), matches.subcommand().map(|(_, matches)| matches)];
    let given = sides.into_iter().flatten().filter_map(|side| side.get_many(global::WORKSPACE));
    cli.global.workspaces = given.flatten().cloned().collect();
    let given = sides.into_iter().flatten().filter_map(|side| side.get_many(global::CONFIG));
    cli.global.config = given.flatten().cloned().collect();
    Ok(cli)
}

fn run(Cli { global, command }: Cli) -> Outcome {
    let out = &mut Output::new(global.json);
    let ran = match command {
        Command::Simulate(command) => command.run(&global, out),
        Command::Sessions(command) => command.run(&global, out),
        Command::View(command) => command.run(&global, out),
        Command::Recall(command) => command.run(&global, out),
        Command::Mcp(command) => command.run(&global),
        Command::Operate(command) => command.run(&global, out),
        Command::Interop(command) => command.run(&global, out),
        Command::Audit(command) => command.run(&global, out),
        Command::Recovery(command) => command.run(&global, out),
        Command::Serve(command) => command.run(&global, out),
    };
    let flushed = out.flush();
    ran.and(flushed)
}

fn main() -> ExitCode {
    terminal::show_warnings();
    // With a handler, a file size limit is an error that can be reported, like a full disk.
    let _ =
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::new(AtomicBool::new(false)));
    parse().and_then(run).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
