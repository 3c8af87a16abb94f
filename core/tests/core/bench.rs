use std::collections::BTreeMap;

use flynn_core::*;

/// A mission, its log, and the calls that it has asked for and had no answer to.
pub struct Bench {
    pub mission: Mission,
    pub now: Time,
    pub log: Vec<Record>,
    pub asked: BTreeMap<CallId, Request>,
    pub tools: BTreeMap<CallId, ToolRun>,
    pub checks: Vec<CallId>,
    pub stopped: Vec<CallId>,
    folded: Mission,
    replayed: Mission,
}

pub fn settings() -> Settings {
    let tool = |name: &str| ToolSpec {
        name: name.into(),
        description: "A tool.".into(),
        schema: "{}".into(),
    };
    Settings {
        model: ModelSpec {
            provider: "test".into(),
            name: "model".into(),
            max_output: 64_000,
            price: Some(Price::plain(Money::usd(4), Money::usd(20))),
            ..ModelSpec::default()
        },
        place: Place {
            workspace: "/project".into(),
            sandbox: Containment::Basic,
            ..Place::default()
        },
        prompts: Prompts {
            system: "SYSTEM".into(),
            check_failed: "CHECK FAILED".into(),
            repeating: "REPEATING".into(),
            cut_off: "CUT OFF".into(),
            interrupted: "INTERRUPTED".into(),
        },
        tools: [tool("read"), tool("write"), tool("bash"), tool("ungranted")].into(),
        grant: Grant(vec![
            Capability::Model("test:model".into()),
            Capability::Tool("read".into()),
            Capability::Tool("write".into()),
            Capability::Tool("bash".into()),
            Capability::Write("/project".into()),
            Capability::Execute,
        ]),
        rules: Rules::default(),
        autonomy: Autonomy::Auto,
        on_approval: OnApproval::Park,
        check: None,
        ceiling: Ceiling { cost: Some(Money::usd(10)), tokens: None },
        limits: Limits::default(),
    }
}

pub fn usage(input: u64, output: u64) -> Usage {
    Usage { input, output, ..Usage::default() }
}

pub fn response(parts: Vec<Part>, finish: Finish) -> Response {
    Response { parts, finish, billing: Billing::Final(usage(100, 10)) }
}

pub fn call(name: &str, arguments: &str) -> Part {
    Part::ToolUse(ToolUse { id: "id".into(), name: name.into(), arguments: arguments.into() })
}

/// The arguments of `read` and `write` are a path, and those of `checkpoint` and `rewind` a name.
fn assess(call: &ToolUse) -> Assessment {
    let subject = call.arguments.to_string();
    let context = |step| {
        let (subject, context) = (subject.clone(), Some(step));
        Assessment::Valid(Intent { subject, read_only: true, context, ..Intent::default() })
    };
    let name = subject.clone();
    let need = match &*call.name {
        "checkpoint" => return context(ContextMove::Checkpoint { name }),
        "rewind" => return context(ContextMove::Rewind { name, note: "NOTE".into() }),
        _ if subject.is_empty() => return Assessment::Invalid("NO ARGUMENTS".into()),
        "read" => Capability::Read(subject.clone()),
        "write" => Capability::Write(subject.clone()),
        _ => Capability::Execute,
    };
    Assessment::Valid(Intent {
        subject,
        needs: vec![need],
        read_only: call.name == "read",
        ..Intent::default()
    })
}

impl Bench {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = settings();
        adjust(&mut settings);
        let mut bench = Self::after(&[]);
        bench.feed(Input::Start { objective: "GOAL".into(), settings: settings.into(), seed: 7 });
        bench
    }

    /// Forks the run after its latest event of this name.
    pub fn fork(&self, after: &str, adjust: impl FnOnce(&mut Fork)) -> Self {
        let last = self.log.iter().rposition(|record| record.event.name() == after).unwrap();
        let mut bench = Self::after(&self.log[..=last]);
        let Settings { place, grant, ceiling, .. } = (**bench.mission.settings()).clone();
        let mut fork = Fork { parent: "PARENT".into(), place, grant, ceiling, ..Fork::default() };
        adjust(&mut fork);
        assert_eq!(bench.feed(Input::Fork(fork.into())), ["run.forked", "outcome.recorded"]);
        bench
    }

    fn after(log: &[Record]) -> Self {
        let mut mission = Mission::default();
        log.iter().for_each(|record| mission.apply(record));
        Self {
            now: Time(1_000_000_000),
            log: log.into(),
            asked: BTreeMap::new(),
            tools: BTreeMap::new(),
            checks: Vec::new(),
            stopped: Vec::new(),
            folded: mission.clone(),
            replayed: mission.clone(),
            mission,
        }
    }

    /// Returns the names of the events that `input` caused.
    pub fn feed(&mut self, input: Input) -> Vec<&'static str> {
        let Step { records, effects } = self.mission.decide(self.now, input);
        records.iter().for_each(|record| self.folded.apply(record));
        assert_eq!(self.folded, self.mission, "the fold of the log is the live state");
        if let Some((first, decisions)) = records.split_first() {
            let again = self.replayed.decide(first.time, first.event.input().unwrap());
            assert_eq!(again.records, records, "the recorded input decides the same step");
            assert!(decisions.iter().all(|record| record.event.input().is_none()));
        }
        for effect in effects {
            match effect {
                Effect::Model(it) => self.asked.extend([it.map(|request| request)]),
                Effect::Tool(it) => self.tools.extend([it.map(|run| run)]),
                Effect::Check(it) => self.checks.push(it.map(drop).0),
                Effect::Stop(call) => self.stopped.push(call),
            }
        }
        let names = records.iter().map(|record| record.event.name()).collect();
        self.log.extend(records);
        names
    }

    /// The one model call in flight.
    pub fn request(&self) -> &Request {
        assert_eq!(self.asked.len(), 1, "the run is {:?}", self.mission.ending());
        self.asked.values().next().unwrap()
    }

    pub fn respond(&mut self, response: Response) -> Vec<&'static str> {
        let (call, _) = self.asked.pop_first().unwrap();
        let assessments = tool_uses(&response.parts).map(assess).collect();
        self.feed(Input::Done(call, Outcome::Model { response, assessments }))
    }

    pub fn say(&mut self, text: &str) -> Vec<&'static str> {
        self.respond(response(vec![Part::Text(text.into())], Finish::Complete))
    }

    pub fn call_tools(&mut self, calls: &[(&str, &str)]) -> Vec<&'static str> {
        let parts = calls.iter().map(|(name, arguments)| call(name, arguments)).collect();
        self.respond(response(parts, Finish::Complete))
    }

    /// A reply of one call, which its tool makes `intent` of.
    pub fn intend(&mut self, name: &str, intent: Intent) -> Vec<&'static str> {
        let (id, _) = self.asked.pop_first().unwrap();
        let response = response(vec![call(name, &intent.subject)], Finish::Complete);
        let assessments = vec![Assessment::Valid(intent)];
        self.feed(Input::Done(id, Outcome::Model { response, assessments }))
    }

    pub fn fail(&mut self, fault: Fault) -> Vec<&'static str> {
        self.respond(Response {
            parts: Vec::new(),
            finish: Finish::Fault(fault),
            billing: Billing::Nothing,
        })
    }

    /// The subjects of the tool calls in flight.
    pub fn running(&self) -> Vec<&str> {
        self.tools.values().map(|run| &*run.intent.subject).collect()
    }

    pub fn finish_tool(&mut self, subject: &str, output: ToolOutput) -> Vec<&'static str> {
        let (&call, _) = self.tools.iter().find(|(_, run)| run.intent.subject == subject).unwrap();
        self.tools.remove(&call);
        self.feed(Input::Done(call, Outcome::Tool(output)))
    }

    /// One turn of one call, which succeeds.
    pub fn use_tool(&mut self, name: &str, subject: &str) -> Vec<&'static str> {
        self.call_tools(&[(name, subject)]);
        self.finish_tool(subject, ToolOutput::text(subject))
    }

    pub fn answer(&self, approved: bool) -> Input {
        self.consent(if approved { Consent::Once } else { Consent::No })
    }

    pub fn consent(&self, consent: Consent) -> Input {
        let (request, question, _) = self.mission.pending_approval().unwrap();
        Input::Answer { request, digest: question.digest.clone(), consent }
    }

    pub fn finish_check(&mut self, exit: CheckExit) -> Vec<&'static str> {
        let report = CheckReport {
            exit,
            output: "CHECK OUTPUT".into(),
            altered: Vec::new(),
            snapshot: None,
            blocked: Blocked::default(),
        };
        let call = self.checks.pop().unwrap();
        self.feed(Input::Done(call, Outcome::Check(report)))
    }

    /// Moves to the time that the run waits for. Returns how many milliseconds that took.
    pub fn wake(&mut self) -> u64 {
        let before = std::mem::replace(&mut self.now, self.mission.wake_at().unwrap());
        assert_ne!(self.feed(Input::Wake), [""; 0]);
        self.now.ms_since(before)
    }

    /// Forgets what was in flight, as a crash would, and resumes from a postcard snapshot.
    pub fn resume(
        &mut self,
        message: Option<&str>,
        settings: Option<Settings>,
    ) -> Vec<&'static str> {
        self.mission =
            postcard::from_bytes(&postcard::to_allocvec(&self.mission).unwrap()).unwrap();
        self.asked.clear();
        self.tools.clear();
        self.checks.clear();
        self.feed(Input::Resume {
            message: message.map(Into::into),
            settings: settings.map(Into::into),
        })
    }

    pub fn status(&self) -> Option<Status> {
        self.mission.ending().map(|ending| ending.status)
    }

    pub fn reason(&self) -> &str {
        &self.mission.ending().unwrap().reason
    }

    /// The texts of the latest batch of results.
    pub fn results(&self) -> Vec<&str> {
        let latest = self.mission.messages().iter().rev().find_map(|message| match message {
            Message::Results(results) => Some(results),
            _ => None,
        });
        latest.unwrap().iter().map(|result| &*result.text).collect()
    }

    pub fn user_texts(&self) -> Vec<&str> {
        let texts = self.mission.messages().iter().filter_map(|message| match message {
            Message::User(text) => Some(&**text),
            _ => None,
        });
        texts.collect()
    }

    pub fn last_user_text(&self) -> &str {
        match self.mission.messages().last() {
            Some(Message::User(text)) => text,
            other => panic!("the last message is {other:?}"),
        }
    }

    pub fn warnings(&self) -> Vec<WarningKind> {
        let kinds = self.log.iter().filter_map(|record| match record.event {
            Event::WarningRaised { kind, .. } => Some(kind),
            _ => None,
        });
        kinds.collect()
    }
}
