//! Makes a failing case as short and plain as it can be while it still fails.

use serde_json::Value;

use crate::{Call, Case, CheckEnd, Launch, Move, Policy, Reply, Restore, ToolEnd};

/// A fork is tried at up to this many places nearer the end of its parent.
const NEAREST_FORKS: usize = 32;

/// Tries simpler cases, keeping each that `fails`, until none does.
pub(crate) fn shrink(mut case: Case, fails: impl Fn(&Case) -> bool) -> Case {
    loop {
        let simpler =
            shorter(&case).chain(plainer_moves(&case)).chain(plainer_terms(&case)).find(&fails);
        match simpler {
            Some(simpler) => case = simpler,
            None => return case,
        }
    }
}

/// Without a stretch of moves, the longest first. A reply goes with its results, so short ones start anywhere.
fn shorter(case: &Case) -> impl Iterator<Item = Case> {
    let count = case.moves.len();
    let long = std::iter::successors(Some(count), |length| Some(length / 2))
        .take_while(|length| *length > 4);
    let stretches =
        long.map(|length| (length, length)).chain([4, 3, 2, 1].map(|length| (length, 1)));
    stretches.flat_map(move |(length, stride)| {
        (0..(count + 1).saturating_sub(length)).step_by(stride).map(move |from| {
            let mut shorter = case.clone();
            shorter.moves.drain(from..from + length);
            shorter
        })
    })
}

fn plainer_moves(case: &Case) -> impl Iterator<Item = Case> {
    case.moves.iter().enumerate().flat_map(move |(at, step)| {
        plainer(step).into_iter().filter(move |plainer| plainer != step).map(move |plainer| {
            let mut case = case.clone();
            case.moves[at] = plainer;
            case
        })
    })
}

fn plainer(step: &Move) -> Vec<Move> {
    match step {
        Move::Launch(launch) => {
            let plainer = [
                Launch { message: false, ..launch.clone() },
                Launch { change: None, ..launch.clone() },
            ];
            plainer.map(Move::Launch).into()
        }
        Move::ToolEnds(index, end) => {
            vec![Move::ToolEnds(0, *end), Move::ToolEnds(*index, ToolEnd::Ok)]
        }
        Move::Reply(reply) => plainer_replies(reply).into_iter().map(Move::Reply).collect(),
        Move::CheckEnds(CheckEnd::PassChanged) => vec![Move::CheckEnds(CheckEnd::Pass)],
        Move::Fork(back) => (0..*back.min(&NEAREST_FORKS)).map(Move::Fork).collect(),
        Move::Restore(_) => vec![Move::Restore(Restore::Undo)],
        _ => Vec::new(),
    }
}

fn plainer_replies(reply: &Reply) -> Vec<Reply> {
    let (plain, same) = (Reply::default(), || reply.clone());
    let mut replies = vec![
        Reply { reasoning: false, ..same() },
        Reply { words: reply.words.min(reply.calls.is_empty().into()), ..same() },
        Reply { call_id: None, ..same() },
        Reply { end: plain.end, ..same() },
        Reply { usage: plain.usage, ..same() },
        Reply { split: 0, ..same() },
    ];
    for at in 0..reply.calls.len() {
        let (mut fewer, mut plainer) = (same(), same());
        fewer.calls.remove(at);
        plainer.calls[at] = Call::Bash;
        replies.extend([fewer, plainer]);
        if let Call::Command(line, wants) = &reply.calls[at] {
            let parts =
                line.split("&&").map(|part| Call::Command(part.trim().into(), wants.clone()));
            for call in parts.chain([Call::Command(line.clone(), Vec::new())]) {
                let mut plainer = same();
                plainer.calls[at] = call;
                replies.push(plainer);
            }
        }
    }
    replies
}

/// With one setting back at its default.
fn plainer_terms(case: &Case) -> impl Iterator<Item = Case> {
    let unusual = case.terms.unusual();
    let terms = unusual.clone().into_iter().filter_map(move |(key, _)| {
        let mut rest = unusual.clone();
        rest.remove(&key);
        Some(Case { terms: serde_json::from_value(Value::Object(rest)).ok()?, ..case.clone() })
    });
    let policies = plainer_policies(&case.terms.policy).into_iter().map(|policy| {
        let mut case = case.clone();
        case.terms.policy = policy;
        case
    });
    let world = [Case { jitter: 0, ..case.clone() }, Case { dense_tokens: false, ..case.clone() }];
    terms.chain(policies).chain(world).filter(move |plainer| plainer != case)
}

fn plainer_policies(policy: &Policy) -> [Policy; 10] {
    let (usual, same) = (Policy::default(), || policy.clone());
    [
        Policy { grant: usual.grant, ..same() },
        Policy { allow: usual.allow, ..same() },
        Policy { ask: usual.ask, ..same() },
        Policy { deny: usual.deny, ..same() },
        Policy { approved: usual.approved, ..same() },
        Policy { autonomy: usual.autonomy, ..same() },
        Policy { on_approval: usual.on_approval, ..same() },
        Policy { sandbox: usual.sandbox, ..same() },
        Policy { snapshots: usual.snapshots, ..same() },
        Policy { dry_run: usual.dry_run, ..same() },
    ]
}
