//! The flags that every command takes, and opening the store that they name.

use std::path::PathBuf;

use clap::{Arg, ArgAction, Args};
use turnstore::{Options, Reader, Settings, Store};

use crate::failure::{Failure, Outcome};

pub const CONFIG: &str = "config";
pub const WORKSPACE: &str = "workspace";
pub const DEFAULT_STORE: &str = "./.turnstore";
const HEADING: &str = "Options for every command";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Global {
    /// Where the store is: a folder, or a postgres:// URL
    #[arg(
        long,
        global = true,
        value_name = "DIR|URL",
        env = "TURNSTORE_STORE",
        hide_env_values = true,
        default_value = DEFAULT_STORE
    )]
    pub store: PathBuf,
    /// Write through a running `turnstore serve`, such as http://127.0.0.1:7411
    ///
    /// This is for exec, describe, fork, reset, rewind, erase and prune. The token is
    /// read from TURNSTORE_ADMIN_TOKEN, or else from TURNSTORE_TOKEN.
    #[arg(
        verbatim_doc_comment,
        long,
        global = true,
        value_name = "URL",
        env = "TURNSTORE_SERVER",
        hide_env_values = true
    )]
    pub server: Option<String>,
    #[arg(skip)]
    pub config: Vec<PathBuf>,
    /// The most memory for caching recently read messages; 0 turns that off [default: 32 MiB]
    #[arg(long, global = true, value_name = "BYTES")]
    pub cache_bytes: Option<usize>,
    /// The most memory for the word indexes that `recall` searches [default: 64 MiB]
    #[arg(long, global = true, value_name = "BYTES")]
    pub recall_bytes: Option<usize>,
    /// Print JSON for programs, one object on each line
    #[arg(long, global = true)]
    pub json: bool,
    #[arg(skip)]
    pub workspaces: Vec<Workspace>,
}

#[derive(Clone)]
pub struct Workspace {
    pub name: Option<String>,
    pub folder: PathBuf,
}

/// The flags that may be given more than once.
pub fn repeated_flags() -> [Arg; 2] {
    [config_flag(), workspace_flag()]
}

fn config_flag() -> Arg {
    Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .action(ArgAction::Append)
        .value_parser(clap::value_parser!(PathBuf))
        .help("A settings file in JSON5; if you give several, later ones override earlier ones")
        .help_heading(HEADING)
}

fn workspace_flag() -> Arg {
    let parse = |text: &str| {
        // A name has no slash, so a folder with `=` in its name can be written as `./a=b`.
        let named = text.split_once('=').filter(|(name, _)| !name.contains('/'));
        match named.map_or((None, text), |(name, folder)| (Some(name), folder)) {
            (Some(""), _) | (_, "") => Err("it must be DIR or NAME=DIR"),
            (name, folder) => {
                Ok(Workspace { name: name.map(str::to_owned), folder: folder.into() })
            }
        }
    };
    Arg::new(WORKSPACE)
        .long(WORKSPACE)
        .value_name("[NAME=]DIR")
        .action(ArgAction::Append)
        .value_parser(parse)
        .help("The folder for memory files [default: workspace/ in the store's folder]")
        .long_help(
            "The folder for memory files, the Markdown files that a model's notes are saved to\n\n\
             The default is workspace/ in the store's folder; a store in PostgreSQL has none.\n\
             With NAME=, it adds a further folder that a runtime can choose by that name.",
        )
        .help_heading(HEADING)
}

impl Global {
    pub fn settings(&self) -> Outcome<Settings> {
        Ok(Settings::load_all(&self.config)?)
    }

    pub fn options(&self) -> Outcome<Options> {
        let add = |options: Options, Workspace { name, folder }: &Workspace| match name {
            Some(name) => options.named_workspace(name, folder),
            None => options.workspace(folder),
        };
        let options = Options::default().settings(self.settings()?);
        let options = self.cache_bytes.into_iter().fold(options, Options::cache_bytes);
        let options = self.recall_bytes.into_iter().fold(options, Options::recall_bytes);
        Ok(self.workspaces.iter().fold(options, add))
    }

    pub fn reader(&self) -> Outcome<Reader> {
        Ok(Reader::open_with(&self.store, self.options()?)?)
    }

    /// Opens the store for writing, runs `work`, and closes it whatever happens.
    pub fn write<T>(
        &self,
        options: Options,
        work: impl FnOnce(&Store) -> Outcome<T>,
    ) -> Outcome<T> {
        let store = Store::open_with(&self.store, options)?;
        let (done, closed) = (work(&store), store.close());
        done.and_then(|done| Ok(closed.map(|()| done)?))
    }
}

/// For the commands that await something.
pub fn runtime() -> Outcome<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|cause| Failure::Failed(format!("cannot start the async runtime: {cause}")))
}
