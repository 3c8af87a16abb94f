//! The text of a recording. Users keep these in their repositories, so it changes only by addition.

use std::str::FromStr;

use flynn_core::{Capability, FaultKind};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::terms::{Model, Terms};

pub(crate) const VERSION: u32 = 1;
/// Outputs are played as filler of their size, so a few lines could ask for any amount of memory.
const MOST_PLAYED_BYTES: u64 = 256 << 20;
const IMAGE_BYTES: u64 = 256;

/// One recorded run. It parses from the text of a golden's `.toml` file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fixture {
    pub(crate) version: u32,
    pub(crate) goal: String,
    /// How many folders besides the project's the run could write.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) extra_folders: u8,
    pub(crate) model: Model,
    /// What the run asked for itself. It wins over today's config.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) flags: Terms,
    /// What the recorder's config said. Today's config wins over it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) config: Terms,
    #[serde(default, rename = "step")]
    pub(crate) steps: Vec<Step>,
    pub(crate) files: Option<Files>,
}

/// Something that came from outside the runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Step {
    Reply(Reply),
    Result(ToolAnswer),
    Check(CheckAnswer),
    /// The wait before a retry ends.
    Wait {},
    /// A call reaches its deadline.
    Timeout {},
    Steer {
        message: String,
    },
    Cancel {},
    Approve {
        /// Whether it was for more than the one call.
        #[serde(default, skip_serializing_if = "is_default")]
        lasting: bool,
    },
    Decline {},
    /// Files change between calls.
    Edit {
        changed: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        by_job: bool,
    },
    Undo {},
    Crash {},
    Resume(Restart),
    /// The run goes on in a fork, made at the step before.
    Fork(Restart),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reply {
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reasoning_bytes: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub truncated: bool,
    pub fault: Option<FaultKind>,
    pub retry_after_ms: Option<u64>,
    /// Input, output, cache reads and cache writes. `None` if nothing was billed.
    pub tokens: Option<[u64; 4]>,
    /// The counts were not final.
    #[serde(skip_serializing_if = "is_default")]
    pub unconfirmed: bool,
    /// The provider counted more than the call was allowed.
    #[serde(skip_serializing_if = "is_default")]
    pub overran: bool,
    #[serde(rename = "call", skip_serializing_if = "is_default")]
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Call {
    /// Numbers the run's tool calls, from 1.
    pub id: u32,
    pub tool: String,
    pub arguments: String,
    /// These two say what the tool made of it, where that rested on the disk: on a link, for one.
    pub invalid: Option<String>,
    pub reaches: Option<Reach>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reach {
    pub subject: String,
    pub needs: Vec<Capability>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests: Vec<Capability>,
}

/// Only the shape of an output is kept. No decision reads its words, and they are where secrets are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolAnswer {
    pub id: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    pub exit: Option<i32>,
    pub bytes: u32,
    /// The first call that had this very output.
    pub same_as: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub images: u8,
    /// What the sandbox or the proxy denied it, as rules.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CheckAnswer {
    /// `None` if it was stopped.
    pub exit: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub not_run: bool,
    pub bytes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Restart {
    pub message: Option<String>,
    pub model: Option<Model>,
    #[serde(skip_serializing_if = "is_default")]
    pub flags: Terms,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Files {
    /// Of the repository that holds the golden. Without one, `start` has every file.
    pub commit: Option<String>,
    pub branch: Option<String>,
    /// The project's place in that repository.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: String,
    /// Dependency folders and large files, which a live run reads from today's project.
    #[serde(skip_serializing_if = "is_default")]
    pub borrows: Vec<String>,
    /// A patch from the commit to the files that the run began with.
    #[serde(skip_serializing_if = "is_default")]
    pub start: String,
    /// A patch from those to the files that it ended with.
    pub end: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Step {
    /// Whether it ends a call. The other steps happen whatever the run is doing.
    pub(crate) fn is_answer(&self) -> bool {
        matches!(self, Self::Reply(_) | Self::Result(_) | Self::Check(_))
    }

    fn played_bytes(&self) -> u64 {
        match self {
            Self::Reply(reply) => reply.reasoning_bytes.into(),
            Self::Result(it) => u64::from(it.bytes) + u64::from(it.images) * IMAGE_BYTES,
            Self::Check(check) => check.bytes.into(),
            _ => 0,
        }
    }
}

impl Fixture {
    /// The text of its file.
    pub fn to_toml(&self) -> Result<String, Error> {
        toml::to_string(self).map_err(Error::files)
    }

    pub(crate) fn terms(&mut self) -> impl Iterator<Item = &mut Terms> {
        let restarts = self.steps.iter_mut().filter_map(|step| match step {
            Step::Resume(restart) | Step::Fork(restart) => Some(&mut restart.flags),
            _ => None,
        });
        [&mut self.flags, &mut self.config].into_iter().chain(restarts)
    }

    pub(crate) fn blocked(&self) -> impl Iterator<Item = &String> {
        self.steps
            .iter()
            .flat_map(|step| if let Step::Result(it) = step { &it.blocked[..] } else { &[] })
    }

    pub(crate) fn replies(&self) -> impl Iterator<Item = &Reply> {
        self.steps.iter().filter_map(|step| match step {
            Step::Reply(reply) => Some(reply),
            _ => None,
        })
    }

    /// Rewrites all that a person, a model or a path put into it, but for the patches.
    pub(crate) fn rewrite(&mut self, words: &dyn Fn(&str) -> String) {
        let text = |text: &mut String| *text = words(text);
        text(&mut self.goal);
        text(&mut self.model.id);
        self.terms().for_each(|terms| terms.rewrite(words));
        for step in &mut self.steps {
            match step {
                Step::Reply(reply) => {
                    text(&mut reply.text);
                    reply.calls.iter_mut().for_each(|call| call.rewrite(words));
                }
                Step::Result(it) => it.changed.iter_mut().chain(&mut it.blocked).for_each(text),
                Step::Edit { changed, .. } => changed.iter_mut().for_each(text),
                Step::Steer { message } => text(message),
                Step::Resume(restart) | Step::Fork(restart) => {
                    restart.message.iter_mut().for_each(text);
                    restart.model.iter_mut().for_each(|model| text(&mut model.id));
                }
                _ => {}
            }
        }
    }
}

impl Call {
    pub(crate) fn rewrite(&mut self, words: &dyn Fn(&str) -> String) {
        self.tool = words(&self.tool);
        self.invalid = self.invalid.as_deref().map(words);
        if let Some(reach) = &mut self.reaches {
            reach.subject = words(&reach.subject);
            for need in reach.needs.iter_mut().chain(&mut reach.requests) {
                *need = need.with_path(words);
            }
        }
        // Escapes would hide a path or a secret, and what is put in may need them.
        match serde_json::from_str::<serde_json::Value>(&self.arguments) {
            Ok(before) => {
                let after = rewrite_json(before.clone(), words);
                if after != before {
                    self.arguments = after.to_string();
                }
            }
            Err(_) => self.arguments = words(&self.arguments),
        }
    }
}

fn rewrite_json(value: serde_json::Value, words: &dyn Fn(&str) -> String) -> serde_json::Value {
    use serde_json::Value::{Array, Object, String};
    match value {
        String(text) => String(words(&text)),
        Array(items) => items.into_iter().map(|item| rewrite_json(item, words)).collect(),
        Object(fields) => {
            fields.into_iter().map(|(key, it)| (words(&key), rewrite_json(it, words))).collect()
        }
        other => other,
    }
}

impl FromStr for Fixture {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Heading {
            version: u32,
        }
        let newer = || Error::Invalid("it was made by a newer flynn".into());
        let fixture: Self =
            flynn_agent::parse_toml(text).map_err(|error| match flynn_agent::parse_toml(text) {
                Ok(Heading { version }) if version > VERSION => newer(),
                _ => error.into(),
            })?;
        if fixture.version > VERSION {
            return Err(newer());
        }
        if fixture.steps.iter().map(Step::played_bytes).sum::<u64>() > MOST_PLAYED_BYTES {
            return Err(Error::Invalid("its outputs come to more than 256 MiB".into()));
        }
        Ok(fixture)
    }
}
