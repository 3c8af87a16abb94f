//! Makes real logs, by playing the model, the tools and the user to the core.

use std::collections::VecDeque;

use flynn_core::*;
use serde_json::{Value, json};

pub const FOLDER: &str = "/home/ada/invoices";
const TOOLS: [&str; 5] = ["read", "edit", "bash", "checkpoint", "rewind"];

pub fn settings() -> Settings {
    let model = ModelSpec {
        provider: "acme".into(),
        name: "coder-large".into(),
        base_url: "https://models.example/v1".into(),
        max_output: 4096,
        price: Some(Price::plain(Money::usd(3), Money::usd(15))),
        ..ModelSpec::default()
    };
    let mut grant =
        vec![Capability::Model(model.id()), Capability::Write(FOLDER.into()), Capability::Execute];
    grant.extend(TOOLS.map(|name| Capability::Tool(name.into())));
    let spec =
        |name: &str| ToolSpec { name: name.into(), description: "".into(), schema: "".into() };
    Settings {
        model,
        place: Place {
            workspace: FOLDER.into(),
            temp: "/tmp/run".into(),
            sandbox: Containment::Basic,
            snapshots: true,
            ..Place::default()
        },
        prompts: Prompts {
            check_failed: "The check failed.".into(),
            interrupted: "Its effects are unknown.".into(),
            ..Prompts::default()
        },
        tools: TOOLS.map(spec).into(),
        grant: Grant(grant),
        check: Some(Check { command: "cargo test".into(), baseline: "".into() }),
        ceiling: Ceiling { cost: Some(Money(500_000_000)), tokens: None },
        ..Settings::default()
    }
}

/// A tool call, and what its tool makes of it.
pub type Call = (ToolUse, Intent);

fn call(name: &str, arguments: Value, subject: &str, need: Option<Capability>) -> Call {
    let tool_use =
        ToolUse { id: "id".into(), name: name.into(), arguments: arguments.to_string().into() };
    let read_only = matches!(need, None | Some(Capability::Read(_)));
    let needs = need.into_iter().collect();
    (tool_use, Intent { subject: subject.into(), needs, read_only, ..Intent::default() })
}

pub fn read(path: &str) -> Call {
    let whole = if path.starts_with('/') { path.into() } else { format!("{FOLDER}/{path}") };
    call("read", json!({"path": path}), path, Some(Capability::Read(whole)))
}

pub fn edit(path: &str, old: &str, new: &str) -> Call {
    let need = Capability::Write(format!("{FOLDER}/{path}"));
    call("edit", json!({"path": path, "old": old, "new": new}), path, Some(need))
}

pub fn bash(command: &str) -> Call {
    call("bash", json!({"command": command}), command, Some(Capability::Execute))
}

pub fn context(name: &str, step: ContextMove) -> Call {
    let (tool_use, intent) = call(name, json!({}), "", None);
    (tool_use, Intent { context: Some(step), ..intent })
}

pub fn exited(code: i32, text: &str) -> ToolOutput {
    let output = if code == 0 { ToolOutput::text(text) } else { ToolOutput::error(text) };
    ToolOutput { exit_code: Some(code), ..output }
}

pub fn snapshot(path: &str, change: Change, diff: &str) -> Snapshot {
    let changes = vec![(path.into(), change)];
    Snapshot { tree: format!("with {path}"), changes, diff: diff.into(), ..Snapshot::default() }
}

pub fn changed(snapshot: Snapshot) -> ToolOutput {
    ToolOutput { snapshot: Some(snapshot), ..ToolOutput::text("Done.") }
}

#[derive(Default)]
pub struct Player {
    pub mission: Mission,
    pub records: Vec<Record>,
    now: Time,
    in_flight: VecDeque<CallId>,
}

impl Player {
    pub fn start(objective: &str, settings: Settings) -> Self {
        let mut player = Self { now: Time(1_790_000_000_000_000_000), ..Self::default() };
        let start =
            Input::Start { objective: objective.into(), settings: settings.into(), seed: 1 };
        player.after(0, start);
        player
    }

    pub fn after(&mut self, ms: u64, input: Input) {
        self.now = self.now.after_ms(ms);
        for record in self.mission.decide(self.now, input).records {
            match record.event {
                Event::DispatchStart { call, .. } => self.in_flight.push_back(call),
                Event::DispatchEnd { call, .. } => self.in_flight.retain(|it| *it != call),
                Event::RunForked(_) => self.in_flight.clear(),
                _ => {}
            }
            self.records.push(record);
        }
    }

    pub fn wake(&mut self) {
        self.after(self.mission.wake_at().unwrap().ms_since(self.now), Input::Wake);
    }

    pub fn answer(&mut self, approved: bool) {
        let (request, question, _) = self.mission.pending_approval().unwrap();
        let consent = if approved { Consent::Once } else { Consent::No };
        self.after(9000, Input::Answer { request, digest: question.digest.clone(), consent });
    }

    /// Ends the oldest call in flight.
    fn end(&mut self, ms: u64, outcome: Outcome) {
        self.after(ms, Input::Done(*self.in_flight.front().unwrap(), outcome));
    }

    pub fn reply(&mut self, reasoning: &str, words: &str, calls: Vec<Call>) {
        let thought = Part::Reasoning { text: reasoning.into(), opaque: "signature".into() };
        let mut parts = vec![thought, Part::Text(words.into())];
        parts.extend(calls.iter().map(|(call, _)| Part::ToolUse(call.clone())));
        let assessments = calls.into_iter().map(|(_, intent)| Assessment::Valid(intent)).collect();
        let input = 1500 + 400 * self.mission.messages().len() as u64;
        let billing = Billing::Final(Usage { input, output: 240, ..Usage::default() });
        let response = Response { parts, finish: Finish::Complete, billing };
        self.end(3400, Outcome::Model { response, assessments });
    }

    pub fn reply_without_usage(&mut self, words: &str) {
        let (parts, billing) = (vec![Part::Text(words.into())], Billing::Open(Usage::default()));
        let response = Response { parts, finish: Finish::Complete, billing };
        self.end(3400, Outcome::Model { response, assessments: Vec::new() });
    }

    pub fn fault(&mut self, kind: FaultKind, parts: Vec<Part>) {
        let finish = Finish::Fault(Fault::new(kind, "the server said so"));
        let billing = match kind {
            FaultKind::Cut => Billing::Open(Usage { input: 4000, ..Usage::default() }),
            _ => Billing::Nothing,
        };
        let response = Response { parts, finish, billing };
        self.end(1200, Outcome::Model { response, assessments: Vec::new() });
    }

    pub fn tool(&mut self, ms: u64, output: ToolOutput) {
        self.end(ms, Outcome::Tool(output));
    }

    pub fn check(&mut self, exit: CheckExit, output: &str, altered: Vec<(String, Change)>) {
        let (snapshot, blocked) = Default::default();
        let report = CheckReport { exit, output: output.into(), altered, snapshot, blocked };
        self.end(6100, Outcome::Check(report));
    }
}
