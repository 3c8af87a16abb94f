//! What the runtime needs of a tool, and the hooks around a call.

use std::marker::PhantomData;
use std::sync::Arc;

use flynn_core::{Intent, ToolOutput, ToolRun, ToolSpec};
use flynn_workspace::parse_arguments;
use serde::de::DeserializeOwned;

use crate::{BoxFuture, Stop};

/// Something that the model can call. A host's tool runs in the host's process, outside the sandbox.
pub trait Tool: Send + Sync {
    /// How it is offered to the model.
    fn spec(&self) -> ToolSpec;

    /// Says what a call with these arguments would do, for the governor to judge, and changes
    /// nothing. An error goes to the model.
    fn assess(&self, arguments: &str) -> Result<Intent, String>;

    /// Carries out an admitted call. It must do no more than the call's intent says.
    fn run<'a>(&'a self, call: &'a ToolRun, stop: Stop) -> BoxFuture<'a, ToolOutput>;
}

/// Sees every admitted tool call. What it does is recorded as the call's result.
pub trait Hook: Send + Sync {
    /// An error keeps the call from running, and goes to the model.
    fn before<'a>(&'a self, _call: &'a ToolRun) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Can change the output before it is recorded and the model sees it.
    fn after<'a>(&'a self, _call: &'a ToolRun, _output: &'a mut ToolOutput) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// A [`Tool`] made from an async function of its parsed arguments.
pub struct FnTool<Arguments, F> {
    spec: ToolSpec,
    read_only: bool,
    function: F,
    arguments: PhantomData<fn(Arguments)>,
}

impl<Arguments, F, Answer> FnTool<Arguments, F>
where
    F: Fn(Arguments) -> Answer,
    Answer: Future<Output = Result<String, String>>,
{
    /// `schema` is the JSON Schema of `Arguments`. The function's future is dropped if the call is stopped.
    pub fn new(name: &str, description: &str, schema: impl ToString, function: F) -> Self {
        let spec = ToolSpec {
            name: name.into(),
            description: description.into(),
            schema: schema.to_string(),
        };
        Self { spec, read_only: false, function, arguments: PhantomData }
    }

    /// Declares that the tool changes nothing, so its calls may run together and be repeated after a crash.
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }
}

impl<Arguments, F, Answer> Tool for FnTool<Arguments, F>
where
    Arguments: DeserializeOwned,
    F: Fn(Arguments) -> Answer + Send + Sync,
    Answer: Future<Output = Result<String, String>> + Send + 'static,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        parse_arguments::<Arguments>(arguments)?;
        Ok(Intent { subject: subject(arguments), read_only: self.read_only, ..Intent::default() })
    }

    fn run<'a>(&'a self, call: &'a ToolRun, stop: Stop) -> BoxFuture<'a, ToolOutput> {
        let answer = parse_arguments(&call.tool_use.arguments).map(&self.function);
        Box::pin(async move {
            let answer = stop.or(async { answer?.await }).await.unwrap_or(Err(String::new()));
            answer.map_or_else(ToolOutput::error, ToolOutput::text)
        })
    }
}

/// A host's tool in a dry run. It is not confined to the copy, so it may only read.
pub(crate) struct OnlyReading(pub(crate) Arc<dyn Tool>);

impl Tool for OnlyReading {
    fn spec(&self) -> ToolSpec {
        self.0.spec()
    }

    fn assess(&self, arguments: &str) -> Result<Intent, String> {
        let reading = Some(self.0.assess(arguments)?).filter(|intent| intent.read_only);
        reading
            .ok_or_else(|| "Not run: this is a dry run, and the call could act outside it.".into())
    }

    fn run<'a>(&'a self, call: &'a ToolRun, stop: Stop) -> BoxFuture<'a, ToolOutput> {
        self.0.run(call, stop)
    }
}

/// The start of `text`. The whole is in the call's arguments already.
pub(crate) fn subject(text: &str) -> String {
    const MOST_BYTES: usize = 200;
    match text.trim() {
        text if text.len() <= MOST_BYTES => text.into(),
        text => format!("{}…", &text[..text.floor_char_boundary(MOST_BYTES)]),
    }
}
