//! Runs commands as the user would, and shows them. All goes to stdout, so that it stays in order.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use flynn_agent::{Agent, Home, Store};
use serde_json::{Value, json};

use super::layout;
use super::recording::Recording;
use crate::args::Cli;
use crate::failure::Failure;
use crate::terminal;

pub struct Stage {
    home: PathBuf,
    json: bool,
    commands: Vec<Value>,
}

impl Stage {
    pub fn new(home: PathBuf, json: bool) -> Self {
        Self { home, json, commands: Vec::new() }
    }

    /// Shows a paragraph.
    pub fn say(&self, words: &str) -> Result<(), Failure> {
        self.show(&layout::wrapped(words, 0))
    }

    /// Shows what a chapter comes to.
    pub fn conclude(&self, words: &str) -> Result<(), Failure> {
        self.show(&layout::wrapped(&format!("=> {words}"), 3))
    }

    /// Shows text as it is, and a blank line.
    pub fn show(&self, text: &str) -> Result<(), Failure> {
        if self.json { Ok(()) } else { terminal::print(&format!("{text}\n")) }
    }

    /// Shows a command and what it printed.
    pub fn ran(&mut self, words: &[&str], output: &str) -> Result<(), Failure> {
        let command = layout::quoted(words);
        self.commands.push(json!({"command": command.join(" "), "output": output}));
        self.show(&format!("{}\n{}", layout::prompt(&command), layout::wrapped(output, 4)))
    }

    /// Runs `flynn ARGS` in view, and gives its output if it exits with `code`.
    pub fn flynn(&mut self, args: &[&str], code: ExitCode) -> Result<String, Failure> {
        let (ended, output) = self.dispatch(args)?;
        self.ran(&[&["flynn"], args].concat(), &output)?;
        if ended? != code {
            let args = layout::quoted(args).join(" ");
            return Err(Failure::failed(format!("`flynn {args}` did not exit as expected")));
        }
        Ok(output)
    }

    /// Whether `flynn ARGS` succeeds, out of view.
    pub fn succeeds(&self, args: &[&str]) -> Result<bool, Failure> {
        Ok(self.dispatch(args)?.0? == ExitCode::SUCCESS)
    }

    /// It must be dropped before the next command, which opens the store itself.
    pub fn store(&self) -> Result<Store, Failure> {
        Ok(Home::at(&self.home).open_store()?)
    }

    /// The commands shown since the last call.
    pub fn take_commands(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.commands)
    }

    fn dispatch(&self, args: &[&str]) -> Result<(Result<ExitCode, Failure>, String), Failure> {
        let start = ["flynn".as_ref(), "--data-dir".as_ref(), self.home.as_os_str()];
        let cli = Cli::try_parse_from(start.into_iter().chain(args.iter().map(OsStr::new)))
            .map_err(Failure::failed)?;
        Ok(terminal::capture(|| crate::run(cli, |config| Agent::new(config).model(Recording))))
    }
}
