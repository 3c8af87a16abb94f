//! Admission under any policy, against a reading of paths that shares no code with the core's.

use std::path::{Component, Path};

use flynn_core::Capability::{Execute, Read, Tool, Write};
use flynn_core::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::bench::{Bench, response};
use crate::strategies::seeded;

const TOOLS: &[&str] = &["read", "write", "bash"];
/// Few, so that paths often meet, and one begins another.
const NAMES: &[&str] = &["a", "a", "a", "ab", "ab", "b", "..", "."];
/// With those that no resolved path has.
const ODD_NAMES: &[&str] = &["a", "a", "ab", "..", ".", "", "..a"];

fn path(names: &'static [&str]) -> impl Strategy<Value = String> {
    let start = prop_oneof![9 => Just("/"), 1 => Just("")];
    (start, vec(select(names), 0..4), any::<bool>()).prop_map(|(start, names, trailing)| {
        let end = if trailing && !names.is_empty() { "/" } else { "" };
        format!("{start}{}{end}", names.join("/"))
    })
}

fn access(names: &'static [&str]) -> impl Strategy<Value = Capability> {
    prop_oneof![path(names).prop_map(Read), path(names).prop_map(Write)]
}

fn covers(granted: &[Capability], need: &Capability) -> bool {
    let within = |path: &str, root: &str| {
        let (path, root) = (Path::new(path), Path::new(root));
        let climbs = path.components().any(|part| part == Component::ParentDir);
        root.is_absolute() && path.starts_with(root) && !climbs
    };
    granted.iter().any(|granted| match (granted, need) {
        (Read(root) | Write(root), Read(path)) | (Write(root), Write(path)) => within(path, root),
        (Read(_) | Write(_), _) => false,
        _ => granted == need,
    })
}

fn meet(one: &Capability, other: &Capability) -> bool {
    if matches!((one, other), (Write(_), Read(_))) {
        return false;
    }
    let [one, other] = [one, other].map(|it| match it {
        Write(path) => [Read(path.clone())],
        _ => [it.clone()],
    });
    // A path that does not even cover itself could lead anywhere.
    let vague = |it: &[Capability; 1]| !covers(it, &it[0]);
    let paths = matches!((&one, &other), ([Read(_)], [Read(_)]));
    covers(&one, &other[0]) || covers(&other, &one[0]) || (paths && (vague(&one) || vague(&other)))
}

#[derive(Clone, Debug)]
struct Policy {
    grant: Vec<Capability>,
    ask: Vec<Capability>,
    sandbox: Containment,
}

#[derive(Clone, Debug)]
struct Call {
    tool: &'static str,
    argument: String,
    /// What the user says, if asked.
    approved: bool,
}

/// What became of a call.
#[derive(Clone, Debug, Default, PartialEq)]
struct Fate {
    asked: u32,
    ran: u32,
    refusal: Option<Refusal>,
}

fn policy() -> impl Strategy<Value = Policy> {
    let others: Vec<_> = TOOLS.iter().map(|&name| Tool(name.into())).chain([Execute]).collect();
    let list = |paths, count| {
        (vec(access(NAMES), paths), subsequence(others.clone(), count))
            .prop_map(|(paths, others)| [paths, others].concat())
    };
    let sandbox = select(&[Containment::Basic, Containment::Basic, Containment::InProcess][..]);
    (list(0..6, 2..=4), list(0..3, 0..=1), sandbox).prop_map(|(grant, ask, sandbox)| Policy {
        grant,
        ask,
        sandbox,
    })
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (select(TOOLS), path(NAMES), any::<bool>());
    vec(call.prop_map(|(tool, argument, approved)| Call { tool, argument, approved }), 1..8)
}

impl Policy {
    fn expects(&self, call: &Call) -> Fate {
        let refused = |asked, reason| Fate { asked, ran: 0, refusal: Some(reason) };
        let need = match call.tool {
            _ if call.argument.is_empty() => return refused(0, Refusal::Invalid),
            "read" => Read(call.argument.clone()),
            "write" => Write(call.argument.clone()),
            _ if self.sandbox == Containment::InProcess => return refused(0, Refusal::Denied),
            _ => Execute,
        };
        let needs = [Tool(call.tool.into()), need];
        let asks = needs.iter().any(|need| self.ask.iter().any(|listed| meet(listed, need)));
        if !needs.iter().all(|need| {
            covers(&self.grant, need)
                || self
                    .ask
                    .iter()
                    .any(|it| covers(std::slice::from_ref(it), need) && meet(it, need))
        }) {
            refused(0, Refusal::Denied)
        } else if asks && !call.approved {
            refused(1, Refusal::Declined)
        } else {
            Fate { asked: asks.into(), ran: 1, refusal: None }
        }
    }

    /// Plays one reply's calls to the end. A call counts as run when its effect is released.
    fn play(&self, calls: &[Call]) -> Vec<Fate> {
        let mut bench = Bench::with(|it| {
            it.grant = Grant([&self.grant[..], &[Capability::Model(it.model.id())]].concat());
            (it.rules.ask, it.place.sandbox) = (Grant(self.ask.clone()), self.sandbox);
        });
        let mut fates = vec![Fate::default(); calls.len()];
        let parts = calls.iter().enumerate().map(|(index, call)| {
            let (name, arguments) = (call.tool.into(), call.argument.as_str().into());
            Part::ToolUse(ToolUse { id: index.to_string(), name, arguments })
        });
        let index = |tool_use: &ToolUse| tool_use.id.parse::<usize>().unwrap();
        bench.respond(response(parts.collect(), Finish::Complete));
        while bench.asked.is_empty() {
            let input = if let Some((call, run)) = bench.tools.pop_first() {
                fates[index(&run.tool_use)].ran += 1;
                Input::Done(call, Outcome::Tool(ToolOutput::text("ok")))
            } else {
                let (_, _, tool_use) = bench.mission.pending_approval().unwrap();
                fates[index(tool_use)].asked += 1;
                bench.answer(calls[index(tool_use)].approved)
            };
            assert!(!bench.feed(input).is_empty());
        }
        assert!(bench.tools.is_empty());
        for record in &bench.log {
            if let Event::DispatchRejected { action: Action::Tool { index }, reason, .. } =
                record.event
            {
                fates[index as usize].refusal = Some(reason);
            }
        }
        fates
    }
}

/// Keeps a capability, drops it, or confines it to reading or to a folder further down.
fn narrow(capability: &Capability, how: u8) -> Option<Capability> {
    let deeper = |root: &str| Path::new(root).join("a").display().to_string();
    match (capability, how) {
        (_, 0) => None,
        (Write(root), 1) => Some(Read(root.clone())),
        (Write(root), 2) => Some(Write(deeper(root))),
        (Read(root), 2) => Some(Read(deeper(root))),
        _ => Some(capability.clone()),
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_call_runs_once_if_it_is_granted_or_approved_and_otherwise_never(
        policy in policy(),
        calls in calls(),
    ) {
        let expected: Vec<_> = calls.iter().map(|call| policy.expects(call)).collect();
        prop_assert_eq!(policy.play(&calls), expected);
    }

    #[test]
    fn a_narrower_grant_never_admits_more(
        wide in policy(),
        narrowings in vec(0..5u8, 9),
        calls in calls(),
    ) {
        let grant = wide.grant.iter().zip(narrowings).filter_map(|(it, how)| narrow(it, how));
        let narrower = Policy { grant: grant.collect(), ..wide.clone() };
        for (narrower, wide) in narrower.play(&calls).iter().zip(wide.play(&calls)) {
            prop_assert!(narrower.ran <= wide.ran);
        }
    }

    #[test]
    fn no_spelling_of_a_path_escapes_a_grant(
        granted in access(ODD_NAMES),
        needs in vec(access(ODD_NAMES), 16),
    ) {
        let grant = Grant(vec![granted]);
        for need in needs.iter().filter(|need| grant.allows(need)) {
            prop_assert!(covers(&grant.0, need), "{need}");
        }
    }

    #[test]
    fn the_model_and_the_check_need_the_grant_itself(policy in policy(), [granted, asked] in any::<[bool; 2]>()) {
        let mut bench = Bench::with(|it| {
            let model = Capability::Model(it.model.id());
            (it.grant, it.rules.ask) = (Grant(policy.grant.clone()), Grant(policy.ask.clone()));
            it.grant.0.push(if granted { model.clone() } else { Capability::Model("test:other".into()) });
            it.rules.ask.0.extend(asked.then_some(model));
            it.place.sandbox = policy.sandbox;
            it.check = Some(Check { command: "true".into(), baseline: "".into() });
        });
        prop_assert_eq!(bench.asked.len(), usize::from(granted));
        if granted {
            bench.say("done");
        }
        let checks = granted && policy.grant.contains(&Execute) && policy.sandbox == Containment::Basic;
        prop_assert_eq!(bench.checks.len(), usize::from(checks));
        prop_assert_eq!(bench.status(), (!checks).then_some(Status::Failed));
        prop_assert_eq!(bench.mission.ledger().held, Amount::default());
    }
}
