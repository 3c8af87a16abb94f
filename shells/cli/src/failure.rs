//! How a command ends: its exit code, and the words for an error.

use std::process::ExitCode;

use flynn_agent::Error;
use flynn_core::Status;
use flynn_driver::LogError;
use flynn_verify::Code;

use crate::{json, terminal};

pub const FAILED: u8 = 1;
const BAD_USAGE: u8 = 2;
pub const INTERRUPTED: u8 = 130;

const GETTING_STARTED: &str = "\
no model is configured. Set a provider's key:

  export ANTHROPIC_API_KEY=...      or      export OPENAI_API_KEY=...

or keep one in the vault:
  flynn auth set anthropic
or name a local server, such as llama.cpp or Ollama:

  flynn goal \"...\" --model openai-compatible:NAME --base-url http://localhost:8080/v1";

pub fn exit_code(status: Status) -> ExitCode {
    ExitCode::from(match status {
        Status::Verified | Status::Unverified => 0,
        Status::Failed => FAILED,
        Status::CheckFailed => 3,
        Status::OutOfBudget => 4,
        Status::Parked => 5,
        Status::Interrupted => INTERRUPTED,
    })
}

/// A command that could not do its work.
pub struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    pub fn usage(message: impl ToString) -> Self {
        Self { code: BAD_USAGE, message: message.to_string() }
    }

    pub fn failed(message: impl ToString) -> Self {
        Self { code: FAILED, message: message.to_string() }
    }

    pub fn output(cause: &std::io::Error) -> Self {
        Self::failed(format!("cannot write to stdout: {cause}"))
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn report(self, json: bool) -> ExitCode {
        if json {
            _ = json::print(&json::error(&self.message));
        }
        terminal::tell(&format!("flynn: {}", self.message));
        ExitCode::from(self.code)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NoModel => Self::usage(GETTING_STARTED),
            Error::Log(error) => error.into(),
            error => Self::usage(error),
        }
    }
}

impl From<LogError> for Failure {
    fn from(error: LogError) -> Self {
        match &error {
            LogError::Unsealed { failure, .. } if failure.code == Code::UnknownKey => {
                Self::failed(format!("{error}. If that key is yours: flynn spine key --trust KEY"))
            }
            _ => Self::failed(error),
        }
    }
}

impl From<flynn_tree::Error> for Failure {
    fn from(error: flynn_tree::Error) -> Self {
        match error {
            flynn_tree::Error::Missing(_) => {
                Self::failed(format!("{error}; `flynn gc` may have been told to drop it"))
            }
            _ => Self::failed(error),
        }
    }
}

impl From<flynn_travel::Error> for Failure {
    fn from(error: flynn_travel::Error) -> Self {
        match error {
            flynn_travel::Error::Agent(error) => error.into(),
            flynn_travel::Error::Files(error) => error.into(),
            flynn_travel::Error::Usage(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<flynn_golden::Error> for Failure {
    fn from(error: flynn_golden::Error) -> Self {
        match error {
            flynn_golden::Error::Agent(error) => error.into(),
            flynn_golden::Error::Invalid(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<flynn_agent::vault::Error> for Failure {
    fn from(error: flynn_agent::vault::Error) -> Self {
        match error {
            flynn_agent::vault::Error::Interrupted => {
                Self { code: INTERRUPTED, message: error.to_string() }
            }
            _ => Self::usage(error),
        }
    }
}
