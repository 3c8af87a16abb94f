//! A command line as the parts that the governor judges.

use std::collections::BTreeSet;

use flynn_core::{CommandPart, Risk};

use crate::args::{Args, fits};
use crate::place::Place;
use crate::risk;
use crate::syntax::{self, Step};
use crate::word::{Input, Word, is_assignment};
use crate::wrapper::{self, Runs};

/// What these do is the same whatever they read.
const FILTERS: &str = "cat|cut|grep|head|jq|less|rg|sort|tail|tr|uniq|wc";

const MAX_BYTES: usize = 1 << 20;
/// Wrappers have text read again; this bounds all the reading together.
const MAX_WORK: usize = 4 * MAX_BYTES;
const MAX_WRAPPERS: usize = 16;
const MAX_PARTS: usize = 1024;
const MAX_WORDS: usize = 32;
const MAX_WORD_BYTES: usize = 256;

/// Everything that the bash command line `command` would run, without repeats.
///
/// `workspace` is the project's absolute path, where the command starts, and `temp` the run's temp
/// folder. Text that does not parse, or passes a limit, gives one part with [`Risk::Unparsed`].
pub fn parts(command: &str, workspace: &str, temp: &str) -> Vec<CommandPart> {
    let mut splitter = Splitter {
        parts: Vec::new(),
        seen: BTreeSet::new(),
        place: Place::new(workspace, temp),
        work: 0,
        has_assigned: false,
    };
    let steps = (command.len() <= MAX_BYTES).then(|| syntax::steps(command)).flatten();
    match steps.and_then(|steps| splitter.script(&steps, &Context::default())) {
        Some(()) => splitter.parts,
        None => {
            let words = vec![cut(command).into()];
            vec![CommandPart { words, open: true, risk: Some(Risk::Unparsed) }]
        }
    }
}

/// Its methods return `None` past a limit.
struct Splitter<'a> {
    parts: Vec<CommandPart>,
    seen: BTreeSet<(Vec<String>, bool, Option<Risk>)>,
    place: Place<'a>,
    work: usize,
    has_assigned: bool,
}

/// What a command has from those around it.
#[derive(Clone, Default)]
struct Context {
    wrappers: usize,
    input: Input,
    /// xargs or find supplies words.
    open: bool,
}

impl Splitter<'_> {
    fn script(&mut self, steps: &[Step], outer: &Context) -> Option<()> {
        let mut places = Vec::new();
        for step in steps {
            match step {
                Step::Assign(word) => self.assign(word)?,
                Step::Write(operator, file) => {
                    let words = [Word::literal(operator), file.clone()];
                    self.add(&words, outer.open, risk::writing(&file.text))?;
                }
                Step::Run(words, input) => {
                    let input = input.as_ref().unwrap_or(&outer.input).clone();
                    self.command(words, &Context { input, ..*outer })?;
                }
                Step::Enter => places.push(self.place.clone()),
                Step::Leave => self.place = places.pop()?,
            }
        }
        Some(())
    }

    fn command(&mut self, words: &[Word], context: &Context) -> Option<()> {
        let Some((program, arguments)) = words.split_first() else { return Some(()) };
        self.work += words.iter().map(|word| word.text.len() + 1).sum::<usize>();
        if let Input::Text(input) = &context.input {
            self.work += input.text.len();
        }
        if self.work > MAX_WORK || context.wrappers > MAX_WRAPPERS {
            return None;
        }
        let runs = wrapper::runs(words, &context.input);
        let unknown = runs.iter().any(|run| match run {
            // `xargs -I{} sh -c {}` runs its input.
            Runs::Script(text) => context.open && text.trim() == "{}",
            run => matches!(run, Runs::Unknown),
        });
        let risk = risk::of(words, &context.input, &self.place);
        // Its words do not say what it is fed, nor where and with what variables it does its harm.
        let is_fed = !matches!(context.input, Input::File) && !fits(FILTERS, program.program());
        let has_moved = risk.is_some() && (self.has_assigned || !self.place.is_at_start());
        self.has_assigned |= fits("export|declare|unset|source|.", &program.text);
        self.add(
            words,
            context.open || is_fed || has_moved,
            risk.max(unknown.then_some(Risk::Unparsed)),
        )?;
        self.follow_cd(&program.text, arguments);

        let in_this_shell = matches!(&*program.text, "eval" | "command" | "builtin" | "time");
        for run in runs {
            let place = self.place.clone();
            self.inner(run, Context { wrappers: context.wrappers + 1, ..context.clone() })?;
            if !in_this_shell {
                self.place = place;
            }
        }
        Some(())
    }

    fn inner(&mut self, run: Runs<'_>, mut context: Context) -> Option<()> {
        match run {
            Runs::Command { mut words, adds_words, folder } => {
                while words.first().is_some_and(|word| is_assignment(&word.text)) {
                    self.assign(words.split_off_first()?)?;
                }
                if folder.is_some() {
                    self.place.enter(folder);
                }
                if adds_words {
                    (context.open, context.input) = (true, Input::File);
                }
                self.command(words, &context)
            }
            Runs::Script(text) => {
                self.work += text.len();
                if let Input::Text(_) = context.input {
                    context.input = Input::Pipe;
                }
                match syntax::steps(&text) {
                    Some(steps) => self.script(&steps, &context),
                    None => self.add(&[Word::literal(&text)], true, Some(Risk::Unparsed)),
                }
            }
            Runs::Unknown => Some(()),
        }
    }

    fn assign(&mut self, word: &Word) -> Option<()> {
        self.has_assigned = true;
        self.add(std::slice::from_ref(word), false, None)
    }

    fn follow_cd(&mut self, program: &str, arguments: &[Word]) {
        if matches!(program, "cd" | "pushd" | "popd") {
            let folder = Args::leading(arguments, "").1.first().map(|word| word.text.as_str());
            let folder = folder.or((program == "cd").then_some("~"));
            self.place.enter(folder.filter(|folder| *folder != "-" && program != "popd"));
        }
    }

    fn add(&mut self, words: &[Word], open: bool, risk: Option<Risk>) -> Option<()> {
        let open = open
            || words.len() > MAX_WORDS
            || words.iter().any(|word| word.open || word.shown().len() > MAX_WORD_BYTES);
        let words: Vec<String> =
            words.iter().take(MAX_WORDS).map(|word| cut(word.shown()).into()).collect();
        if self.seen.insert((words.clone(), open, risk)) {
            self.parts.push(CommandPart { words, open, risk });
        }
        (self.parts.len() <= MAX_PARTS).then_some(())
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_WORD_BYTES)]
}
