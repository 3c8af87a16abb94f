//! A host with its own model, tool and hook, watching the events. It needs no key or network.
//!
//!     cargo run -p flynn-agent --example host

use flynn_agent::core::{Billing, Finish, Message, Part, Response, ToolRun, ToolUse, Usage};
use flynn_agent::{
    Agent, BoxFuture, Config, Error, FnTool, Hook, Model, ModelCall, ToolOutput, Update,
};
use serde::Deserialize;
use serde_json::json;

/// Stands in for a model: it looks up one order, then repeats what it was told.
struct Parrot;

impl Model for Parrot {
    fn name(&self) -> String {
        "parrot".into()
    }

    fn respond<'a>(&'a self, call: ModelCall<'a>) -> BoxFuture<'a, Response> {
        let part = match call.request.messages.last() {
            Some(Message::Results(results)) => Part::Text(results[0].text.clone()),
            _ => Part::ToolUse(ToolUse {
                id: "1".into(),
                name: "order".into(),
                arguments: r#"{"id": 7}"#.into(),
            }),
        };
        let billing = Billing::Final(Usage { input: 50, output: 10, ..Usage::default() });
        Box::pin(async move { Response { parts: vec![part], finish: Finish::Complete, billing } })
    }
}

#[derive(Deserialize)]
struct Order {
    id: u32,
}

/// Keeps a customer's address from the model and out of the record.
struct Redact;

impl Hook for Redact {
    fn after<'a>(&'a self, _: &'a ToolRun, output: &'a mut ToolOutput) -> BoxFuture<'a, ()> {
        Box::pin(async {
            output.result.text = output.result.text.replace("12 Elm Street", "[address]").into()
        })
    }
}

fn main() -> Result<(), Error> {
    let schema =
        json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
    let look_up = async |Order { id }| Ok(format!("Order {id} was sent to 12 Elm Street."));
    let agent = Agent::new(Config { tools: Some(vec!["order".into()]), ..Config::default() })
        .model(Parrot)
        .tool(FnTool::new("order", "Look up an order.", schema, look_up).read_only())
        .hook(Redact);

    let run = agent.goal("Where is order 7?")?.watch(|update| {
        if let Update::Event(record) = update {
            println!("{:>2} {}", record.seq, record.event.name());
        }
    });
    let report = smol::block_on(async { run.await })?;
    println!("{}", report.answer);
    Ok(())
}
