//! Why a command did not succeed, and the exit code that says so.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::terminal::ERROR;
use crate::words::harmless_lines;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Exit 1, with this message.
    Failed(String),
    /// Exit 1, with this error of the library and its code.
    Refused(turnstore::Error),
    /// Exit 2: the arguments make no sense together.
    Usage(String),
    /// Whoever read the output has stopped, as `head` does. That is no failure.
    OutputClosed,
}

impl Failure {
    /// Reports all but the last, which is the outcome.
    pub fn all(mut failures: Vec<Self>) -> Outcome {
        let last = failures.pop();
        for failure in failures {
            failure.report();
        }
        last.map_or(Ok(()), Err)
    }

    /// A refusal by the store, here or behind a server.
    pub fn refused(code: &str, message: &str) -> Self {
        Self::Failed(format!("{message} [{code}]"))
    }

    pub fn report(self) -> ExitCode {
        let (code, message) = match self {
            Self::Failed(message) => (1, message),
            Self::Refused(error) => {
                return Self::refused(error.code().as_str(), &error.to_string()).report();
            }
            Self::Usage(message) => (2, message),
            Self::OutputClosed => return ExitCode::SUCCESS,
        };
        let message = without_passwords(&message);
        let _ = writeln!(anstream::stderr(), "{ERROR}error:{ERROR:#} {}", harmless_lines(&message));
        ExitCode::from(code)
    }
}

/// For a command that follows the store, and so should outlast a restart of its database.
pub fn through_outages<T>(mut read: impl FnMut() -> turnstore::Result<T>) -> Outcome<T> {
    let mut has_warned = false;
    loop {
        match read() {
            Err(cause) if cause.code() == turnstore::ErrorCode::Unreachable => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("{cause}; trying again");
                }
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            read => return Ok(read?),
        }
    }
}

/// `message` without the password of any URL among the arguments, which an error may quote.
pub fn without_passwords(message: &str) -> String {
    std::env::args_os().fold(message.to_owned(), |message, argument| {
        let argument = argument.to_string_lossy();
        let flagged = argument.strip_prefix('-').and_then(|it| it.split_once('='));
        let value = flagged.map_or(&*argument, |(_, value)| value);
        message.replace(value, &turnstore::private::without_password(value))
    })
}

impl From<turnstore::Error> for Failure {
    fn from(error: turnstore::Error) -> Self {
        Self::Refused(error)
    }
}

/// For standard input and output. Errors of other files come with their names.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Failed(format!("standard input or output failed: {error}")),
        }
    }
}
