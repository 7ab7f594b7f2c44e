//! The commands for the HTTP server.

use crate::failure::Outcome;
use crate::global::Global;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _: &Global, _: &mut Output) -> Outcome {
        match self {}
    }
}
