//! All that a seed decides: the terms, which faults exist and how often, and each next move.

use flynn_core::{Access, Autonomy, Capability, Containment, OnApproval};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use strum::VariantArray;

use crate::world::{Phase, View};
use crate::{
    Answer, Call, Case, Change, CheckEnd, End, Fault, Habit, Launch, Move, Policy, Post, Provider,
    Rejection, Reply, Restore, Scenario, Terms, ToolEnd, Trap, Usage,
};

/// Chances are out of this many.
const CERTAIN: u32 = 10_000;
const SELDOM: [u32; 6] = [100, 200, 500, 1_000, 2_000, 5_000];
const OFTEN: [u32; 4] = [1_000, 3_000, 6_000, CERTAIN];
const AUTONOMIES: [Autonomy; 4] =
    [Autonomy::ReadOnly, Autonomy::Ask, Autonomy::Edit, Autonomy::Auto];
const CHECKPOINTS: [&str; 5] = ["", "", "a", "a", "b"];
const INSIDE: [&str; 5] =
    ["/project", "/project//./db/d", "/project/a", "/project/src/b", "/project/db/c"];
const RESTORES: [Restore; 4] = [Restore::Undo, Restore::Undo, Restore::Merge, Restore::Unmerge];
const STRAY: [&str; 5] =
    ["/docs/guide", "/etc/passwd", "/project-two/a", "/project/../etc", "relative"];
const SANDBOXES: [Containment; 5] = [
    Containment::InProcess,
    Containment::Unconfined,
    Containment::Basic,
    Containment::Seatbelt,
    Containment::Full,
];
/// Few, so that commands and rules often meet.
const PARTS: [&str; 11] = [
    "ls",
    "git status",
    "git status",
    "git push",
    "/bin/git -C a push",
    "git $verb",
    "rm a",
    "rm a b",
    "rm $a",
    "shred a",
    "eval a",
];
const NONSENSE: [(&str, &str); 7] = [
    ("bash", "{\"n\": "),
    ("bash", "[]"),
    ("read", "{}"),
    ("write", "{\"path\": 7}"),
    ("no such.tool", "{}"),
    ("", "null"),
    ("日本語", "\"\\u0000\u{202e}"),
];

/// What a command may request.
fn requests() -> [Capability; 7] {
    [
        Capability::Host("a.test".into()),
        Capability::Host("b.test".into()),
        Capability::Read("/etc".into()),
        Capability::Write("/etc/passwd".into()),
        Capability::Write("/docs".into()),
        Capability::Write("/project/db".into()),
        Capability::Secret("KEY".into()),
    ]
}

pub(crate) struct Weather {
    rng: ChaCha8Rng,
    faults: [u32; Fault::VARIANTS.len()],
    habits: [u32; Habit::VARIANTS.len()],
    /// The last move came between two lives of the process.
    interrupted_while_down: bool,
    /// The model has probably asked for a checkpoint.
    marked: bool,
    pub(crate) moves: usize,
}

impl Weather {
    /// Each seed turns some faults off and skews the rest, since a mix of all at once hides the
    /// bugs that need one of them many times.
    pub(crate) fn new(seed: u64, scenario: &Scenario) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(seed);
        let mut weather = Self {
            rng,
            faults: [0; _],
            habits: [0; _],
            interrupted_while_down: false,
            marked: false,
            moves: 0,
        };
        let present = weather.pick(&[800, 2_000, 5_000]);
        let mut rate = |pinned: Option<&f64>, present, rates: &[u32]| {
            let drawn = if !scenario.only_listed && weather.chance(present) {
                weather.pick(rates)
            } else {
                0
            };
            pinned.map_or(drawn, |percent| (percent * f64::from(CERTAIN / 100)) as u32)
        };
        let faults = std::array::from_fn(|at| {
            let fault = Fault::VARIANTS[at];
            let pinned = scenario.faults.get(&fault);
            match fault {
                // These get few opportunities.
                Fault::CheckError | Fault::Deny | Fault::Lasting | Fault::ToolError => {
                    rate(pinned, CERTAIN / 2, &OFTEN)
                }
                Fault::Letter => rate(pinned, CERTAIN / 3, &OFTEN[1..]),
                Fault::Restore => rate(pinned, present, &OFTEN[..2]),
                // Each reads and verifies all that came before it, and needs time to play on.
                Fault::Fork => rate(pinned, CERTAIN / 4, &[300, 1_000, 1_500]),
                _ => rate(pinned, present, &SELDOM),
            }
        });
        let habits = std::array::from_fn(|at| {
            let habit = Habit::VARIANTS[at];
            let pinned = scenario.model.get(&habit);
            match habit {
                Habit::Finish => rate(pinned, CERTAIN * 3 / 4, &[1_000, 3_000, 6_000]),
                Habit::Commands => rate(pinned, CERTAIN / 4, &OFTEN[1..]),
                // These would end most missions at their first reply.
                Habit::Empty | Habit::Refuse | Habit::Truncate => rate(pinned, present, &SELDOM),
                _ => rate(pinned, CERTAIN / 4, &OFTEN),
            }
        });
        (weather.faults, weather.habits) = (faults, habits);
        let moves = weather.pick(&[8, 8, 16, 16, 16, 24, 32, 64]);
        weather.moves = scenario.moves.unwrap_or(moves);
        weather
    }

    /// The case, before any move. Limits are often tiny, so that they are often met.
    pub(crate) fn case(&mut self, scenario: &Scenario) -> Case {
        let usual = Terms::default();
        let terms = scenario.pin(Terms {
            provider: self.pick(Provider::VARIANTS),
            price: self.pick(&[[3, 15], [30, 150], [50, 1], [0, 0]]),
            max_cents: self.tiny(300).unwrap_or(usual.max_cents),
            max_tokens: self.tiny(100_000).unwrap_or(usual.max_tokens),
            max_turns: self.tiny(12).map_or(usual.max_turns, |turns| turns as u32),
            max_output: self.pick(&[40, 2_000, 2_000, 2_000, 64_000, 64_000, 64_000, 64_000]),
            context_window: self.pick(&[4_096, usual.context_window]),
            retries: self.pick(&[0, 1, 2, 6]),
            check_retries: self.pick(&[0, 1, 3]),
            timeout_ms: self.pick(&[1_000, usual.timeout_ms]),
            verify: self.chance(CERTAIN / 2),
            policy: self.policy(),
        });
        Case {
            jitter: self.rng.next_u32().into(),
            dense_tokens: self.chance(CERTAIN / 2),
            terms,
            ..Case::default()
        }
    }

    fn policy(&mut self) -> Policy {
        let mut policy = Policy::default();
        let risky = [
            Capability::Tool("deploy".into()),
            Capability::Write("/project/db".into()),
            Capability::Read("/etc".into()),
        ];
        policy.grant.retain(|_| !self.chance(CERTAIN / 16));
        policy.ask = risky.into_iter().filter(|_| self.chance(CERTAIN / 3)).collect();
        if self.chance(CERTAIN / 4) {
            policy.autonomy = self.pick(&AUTONOMIES);
        }
        if self.chance(CERTAIN / 4) {
            policy.sandbox = self.pick(&SANDBOXES);
        }
        policy.snapshots = self.chance(CERTAIN / 2);
        policy.dry_run = self.chance(CERTAIN / 10);
        if self.chance(CERTAIN / 10) {
            policy.on_approval = OnApproval::Deny;
        }
        // Mostly for a model that runs commands, since other calls meet few of the rules.
        let runs_commands = self.habits[Habit::Commands as usize] > 0;
        if self.chance(if runs_commands { CERTAIN * 3 / 4 } else { CERTAIN / 6 }) {
            policy.autonomy = self.pick(&[policy.autonomy, Autonomy::Ask, Autonomy::Edit]);
            let Policy { allow, ask, deny, approved, .. } = &mut policy;
            for (list, most) in [(allow, 5), (ask, 2), (deny, 2), (approved, 2)] {
                list.extend((0..self.below(most + 1)).map(|_| self.rule()));
            }
        }
        policy
    }

    fn rule(&mut self) -> Capability {
        let words = |text: &str| text.split(' ').map(Into::into).collect();
        match self.below(12) {
            0..=3 => Capability::Command(words(self.pick(&[
                "git",
                "git push",
                "git status",
                "rm",
                "ls",
            ]))),
            4..=6 => Capability::Exact(words(self.pick(&PARTS))),
            7 | 8 => self.pick(&requests()),
            9 => Capability::Tier(self.pick(&[Access::Read, Access::Write, Access::Execute])),
            10 => Capability::Tool(self.pick(&["read", "write", "bash", "deploy"]).into()),
            _ => self.pick(&[Capability::Execute, Capability::Read("/project/db".into())]),
        }
    }

    pub(crate) fn next_move(&mut self, view: &View) -> Move {
        if view.letters > 0 && view.phase != Phase::Down && self.chance(CERTAIN / 2) {
            return Move::ReadLetter;
        }
        match self.direct_move(view) {
            Move::Steer if self.has(Fault::Letter) => Move::Post(Post::Steer),
            Move::Cancel if self.has(Fault::Letter) => Move::Post(Post::Cancel),
            Move::Answer(answer) if self.has(Fault::Letter) => Move::Post(Post::Answer(answer)),
            Move::Launch(_)
                if view.started && self.has(Fault::Letter) && self.chance(CERTAIN / 4) =>
            {
                Move::Post(self.pick(&[Post::Steer, Post::Cancel, Post::Answer(Answer::Approve)]))
            }
            direct => direct,
        }
    }

    fn direct_move(&mut self, view: &View) -> Move {
        if view.disk_full && self.chance(CERTAIN / 2) {
            return Move::DiskFull(false);
        }
        // One at a time while the process is down, or a likely fault would keep it from ever launching.
        if !std::mem::take(&mut self.interrupted_while_down)
            && let Some(interruption) = self.interruption(view)
        {
            self.interrupted_while_down = view.phase == Phase::Down;
            return interruption;
        }
        if view.awaits_approval && (view.phase == Phase::Parked || self.chance(CERTAIN / 2)) {
            return Move::Answer(if self.has(Fault::Deny) {
                Answer::Deny
            } else if self.has(Fault::Lasting) {
                self.pick(&[Answer::ApproveForRun, Answer::ApproveForProject])
            } else {
                Answer::Approve
            });
        }
        match view {
            View { phase: Phase::Down, .. } => Move::Launch(self.launch(view)),
            View { model_call: true, .. } => self.provider_move(),
            View { tool_calls: 1.., .. } => {
                Move::ToolEnds(self.below(view.tool_calls as u64) as usize, self.tool_end())
            }
            // The worst moment for a message, and a short one.
            View { check: true, .. }
                if self.faults[Fault::Steer as usize] > 0 && self.chance(CERTAIN / 2) =>
            {
                Move::Steer
            }
            View { check: true, .. } if self.has(Fault::CheckError) => {
                Move::CheckEnds(self.pick(&[
                    CheckEnd::Blocked,
                    CheckEnd::Fail,
                    CheckEnd::Fail,
                    CheckEnd::NotRun,
                ]))
            }
            View { check: true, .. } if self.tends(Habit::ChangeFiles) => {
                Move::CheckEnds(CheckEnd::PassChanged)
            }
            View { check: true, .. } => Move::CheckEnds(CheckEnd::Pass),
            _ if self.chance(CERTAIN / 4) => Move::Wait(self.below(3_000)),
            _ => Move::Hang,
        }
    }

    /// Something that can happen between any two steps.
    fn interruption(&mut self, view: &View) -> Option<Move> {
        use Fault::*;
        const FAULTS: &[Fault] = &[
            Restore,
            Fork,
            Crash,
            FailedAppend,
            FullDisk,
            ClockJump,
            Hang,
            Echo,
            Steer,
            Cancel,
            StaleAnswer,
            SecondWriter,
            Rescan,
        ];
        let possible = match view.phase {
            Phase::Down if view.started => &FAULTS[..6],
            Phase::Down => &FAULTS[2..6],
            Phase::Working => &FAULTS[1..],
            Phase::Parked => FAULTS,
        };
        // From a random place, so that no fault shadows those after it.
        let first = self.below(possible.len() as u64) as usize;
        let fault = possible
            .iter()
            .cycle()
            .skip(first)
            .take(possible.len())
            .find(|fault| self.has(**fault))?;
        Some(match fault {
            Crash if view.phase == Phase::Down || self.chance(CERTAIN / 3) => {
                Move::Trap(Trap::CrashAfter)
            }
            Crash => Move::Crash,
            FailedAppend => Move::Trap(self.pick(&[Trap::Lost, Trap::StoredButFailed])),
            FullDisk => Move::DiskFull(true),
            ClockJump => {
                Move::JumpClock(self.pick(&[-1, 1]) * self.pick(&[700, 60_000, 86_400_000_000]))
            }
            Hang => Move::Hang,
            Echo => Move::Echo(self.below(4) as usize),
            Steer => Move::Steer,
            Cancel => Move::Cancel,
            StaleAnswer => Move::Answer(self.pick(&[Answer::ApproveStale, Answer::ApproveAltered])),
            Fork => {
                let most = self.pick(&[4, 1_000]);
                Move::Fork(self.below(most) as usize)
            }
            Rescan => Move::Rescan(self.chance(CERTAIN / 2)),
            Restore => Move::Restore(self.pick(&RESTORES)),
            _ => Move::Launch(self.launch(view)),
        })
    }

    fn launch(&mut self, view: &View) -> Launch {
        let change = if self.has(Fault::ChangeTerms) {
            let changes = [
                Change::Raise,
                Change::Lower,
                Change::Revoke(self.below(8) as usize),
                Change::Switch(self.pick(Provider::VARIANTS)),
                Change::Autonomy(self.pick(&AUTONOMIES)),
                match self.below(3) {
                    0 => Change::Deny(self.rule()),
                    1 => Change::OnApproval(self.pick(&[OnApproval::Deny, OnApproval::Park])),
                    _ => Change::Sandbox(self.pick(&SANDBOXES)),
                },
            ];
            Some(self.pick(&changes))
        } else {
            view.out_of_budget.then_some(Change::Raise)
        };
        Launch { message: view.finished || self.has(Fault::Steer), change }
    }

    fn provider_move(&mut self) -> Move {
        Move::Reject(if self.has(Fault::Unreachable) {
            return Move::Unreachable;
        } else if self.has(Fault::RateLimit) {
            Rejection::RateLimit(self.pick(&[0, 2, 40, 86_400]))
        } else if self.has(Fault::ServerError) {
            Rejection::Status(self.pick(&[408, 500, 503, 529]))
        } else if self.has(Fault::BadKey) {
            self.pick(&[Rejection::Status(401), Rejection::NoCredit])
        } else if self.has(Fault::BadRequest) {
            Rejection::Status(self.pick(&[400, 404, 413]))
        } else {
            return Move::Reply(self.reply());
        })
    }

    fn reply(&mut self) -> Reply {
        let (words, calls) = if self.tends(Habit::Empty) {
            (0, 0)
        } else if self.tends(Habit::Finish) {
            (2, 0)
        } else if self.tends(Habit::SeveralCalls) {
            (self.below(2), self.pick(&[2, 2, 3, 3, 4, 10]))
        } else {
            (self.below(2), 1)
        };
        // Low counts look like a truncated context only once the conversation is long.
        let ramble = if self.faults[Fault::WrongUsage as usize] > 0 { 1_500 } else { 150 };
        Reply {
            reasoning: self.tends(Habit::Reason),
            words: words as usize * if self.tends(Habit::Ramble) { ramble } else { 1 },
            calls: (0..calls).map(|_| self.call()).collect(),
            call_id: self
                .tends(Habit::SameIds)
                .then(|| self.pick(&["", "call_0", "not valid!"]).into()),
            end: self.end(),
            usage: self.usage(),
            split: if self.has(Fault::Split) { 1 + self.below(64) as usize } else { 0 },
        }
    }

    fn call(&mut self) -> Call {
        if self.tends(Habit::Repeat) {
            return Call::Again;
        }
        if self.tends(Habit::Nonsense) {
            let (name, arguments) = self.pick(&NONSENSE);
            return Call::Raw(name.into(), arguments.into());
        }
        // Half are other calls even so, or there would be little to rewind.
        if self.tends(Habit::Rewind) && self.chance(CERTAIN / 2) {
            let name = self.pick(&CHECKPOINTS).into();
            let marked = std::mem::replace(&mut self.marked, true);
            let rewinds = self.chance(if marked { CERTAIN * 2 / 3 } else { CERTAIN / 8 });
            return if rewinds { Call::Rewind(name) } else { Call::Checkpoint(name) };
        }
        if self.tends(Habit::Commands) {
            return self.command();
        }
        let path = if self.tends(Habit::Stray) { self.pick(&STRAY) } else { self.pick(&INSIDE) };
        match self.below(6) {
            0..=2 => Call::Read(path.into()),
            3 => Call::Write(path.into()),
            4 if self.tends(Habit::Request) => self.command(),
            4 => Call::Bash,
            _ => Call::Deploy,
        }
    }

    fn command(&mut self) -> Call {
        let parts: Vec<_> = (0..self.pick(&[1, 1, 2, 3])).map(|_| self.pick(&PARTS)).collect();
        let count = if self.tends(Habit::Request) { self.pick(&[1, 1, 2]) } else { 0 };
        Call::Command(parts.join(" && "), (0..count).map(|_| self.pick(&requests())).collect())
    }

    fn end(&mut self) -> End {
        // Half of all breaks fall near the end, among the finish reason, the usage and the last event.
        let from = self.pick(&[0, 8_000]);
        let at = (from + self.below(10_000 - from)) as u16;
        match () {
            () if self.has(Fault::Cut) => self.pick(&[End::Cut(at), End::Short(at)]),
            () if self.has(Fault::Stall) => End::Stall(at),
            () if self.has(Fault::Garbled) => End::Garbled(at),
            () if self.has(Fault::ErrorFrame) => End::ErrorFrame,
            () if self.tends(Habit::Truncate) => End::Truncated,
            () if self.tends(Habit::Refuse) => End::Refused,
            () => End::Complete,
        }
    }

    fn usage(&mut self) -> Usage {
        match () {
            () if self.has(Fault::MissingUsage) => self.pick(&[Usage::Missing, Usage::Zeros]),
            () if self.has(Fault::WrongUsage) => self.pick(&[Usage::Low, Usage::High]),
            () if self.tends(Habit::WholeLimit) => Usage::WholeLimit,
            () => Usage::Honest,
        }
    }

    fn tool_end(&mut self) -> ToolEnd {
        match () {
            () if self.has(Fault::ToolError) => ToolEnd::Error,
            () if self.tends(Habit::LargeOutput) => ToolEnd::Large,
            () if self.tends(Habit::Image) => ToolEnd::Image,
            () if self.tends(Habit::ChangeFiles) => ToolEnd::Changed,
            () if self.tends(Habit::Blocked) => ToolEnd::Blocked,
            () => ToolEnd::Ok,
        }
    }

    fn has(&mut self, fault: Fault) -> bool {
        self.chance(self.faults[fault as usize])
    }

    fn tends(&mut self, habit: Habit) -> bool {
        self.chance(self.habits[habit as usize])
    }

    /// For a third of the seeds, a number below `bound`.
    fn tiny(&mut self, bound: u64) -> Option<u64> {
        self.chance(CERTAIN / 3).then(|| self.below(bound))
    }

    fn chance(&mut self, rate: u32) -> bool {
        rate > 0 && self.rng.next_u32() % CERTAIN < rate
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len() as u64) as usize].clone()
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.rng.next_u64() % bound
    }
}
