//! The `checkpoint` and `rewind` tools. The core does their work, from their intent.

use flynn_core::{ContextMove, Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_workspace::parse_arguments;
use serde::Deserialize;
use serde_json::json;

use crate::tool::subject;
use crate::{BoxFuture, Stop, Tool};

pub(super) enum Context {
    Checkpoint,
    Rewind,
}

#[derive(Deserialize)]
struct Arguments {
    name: Option<String>,
    note: Option<String>,
}

impl Tool for Context {
    fn spec(&self) -> ToolSpec {
        let (name, description, schema) = match self {
            Self::Checkpoint => (
                "checkpoint",
                "Mark this point in the conversation, before exploring something that may be a dead end.",
                json!({"type": "object", "properties": {"name": {"type": "string"}}}),
            ),
            Self::Rewind => (
                "rewind",
                "Drop your turns since a checkpoint from your context, and keep only a note. Files stay as they are.",
                json!({
                    "type": "object",
                    "properties": {
                        "note": {"type": "string", "description": "What you learned and changed"},
                        "name": {"type": "string", "description": "The checkpoint; by default the latest"},
                    },
                    "required": ["note"],
                }),
            ),
        };
        ToolSpec { name: name.into(), description: description.into(), schema: schema.to_string() }
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let Arguments { name, note } = parse_arguments(arguments)?;
        let name = subject(&name.unwrap_or_default());
        let (subject, step) = match (self, note.filter(|note| !note.trim().is_empty())) {
            (Self::Checkpoint, _) => (name.clone(), ContextMove::Checkpoint { name }),
            (Self::Rewind, Some(note)) => {
                (subject(&note), ContextMove::Rewind { name, note: note.into() })
            }
            (Self::Rewind, None) => {
                return Err("Give a `note`: it is all that you will remember.".into());
            }
        };
        Ok(Intent { subject, read_only: true, context: Some(step), ..Intent::default() })
    }

    fn run<'a>(&'a self, _: &'a ToolRun, _: Stop) -> BoxFuture<'a, ToolOutput> {
        Box::pin(async { ToolOutput::text("Done.") })
    }
}
