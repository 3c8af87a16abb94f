//! What a command runs in its turn.

use crate::args::{Args, fits};
use crate::word::{Input, Word};

/// The program, its subcommand, its options that take a value, and how many operands are its own.
const WRAPPERS: &[(&str, &str, &str, usize)] = &[
    ("env", "", "-u -C -S --unset --chdir --split-string", 0),
    ("sudo|doas", "", "-u -g -C -D -h -p -R -T -U --user --group --chdir", 0),
    ("time", "", "-f -o --format --output", 0),
    ("timeout", "", "-k -s --kill-after --signal", 1),
    ("nice|ionice", "", "-n -c --adjustment", 0),
    ("nohup|setsid|command|builtin|busybox|unbuffer|chronic|valgrind|cross-env", "", "", 0),
    ("exec", "", "-a", 0),
    ("stdbuf", "", "-i -o -e", 0),
    ("taskset|chrt|chroot", "", "", 1),
    ("flock", "", "-w -E --timeout", 1),
    ("strace|ltrace", "", "-e -o -p -s", 0),
    ("xvfb-run", "", "-n -s -e -f", 0),
    ("watch", "", "-n --interval", 0),
    ("xargs", "", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("npx|bunx|pnpx", "", "-p -c --package --call", 0),
    ("uvx", "", "-p --from --with --python", 0),
    ("npm|pnpm|yarn|bun", "exec|dlx|x", "-p -c -w --package --call", 0),
    ("uv|poetry|pipenv|pdm|pipx|hatch", "run", "-p --with --python --project --group --extra", 0),
    ("conda|mamba|micromamba", "run", "-n -p --name --prefix", 0),
    ("bundle", "exec", "", 0),
    ("rustup", "run", "", 1),
    ("python|python3*", "-m", "", 0),
];

/// Commands whose output is meant for `eval` or `source`.
const SET_UP: &[(&str, &str)] = &[
    ("pyenv|rbenv|nodenv|goenv|jenv|zoxide|starship", "init|virtualenv-init"),
    ("conda|mamba|micromamba|pixi", "shell*"),
    ("opam|fnm|go|poetry|mise|luarocks", "env|activate|path"),
    ("direnv", "hook|export"),
    ("brew", "shellenv"),
    ("minikube", "docker-env"),
    ("ssh-agent|dircolors|dbus-launch|lesspipe", "*"),
    ("kubectl|helm|gh|npm|rustup", "completion*"),
];

pub enum Runs<'a> {
    Command {
        words: &'a [Word],
        /// It gets more words from its input, or in place of `{}`.
        adds_words: bool,
        /// Where it runs, if elsewhere.
        folder: Option<&'a str>,
    },
    Script(String),
    /// Shell text that cannot be read here.
    Unknown,
}

pub fn runs<'a>(words: &'a [Word], input: &Input) -> Vec<Runs<'a>> {
    let Some((program, words)) = words.split_first() else { return Vec::new() };
    let one = match program.program() {
        "find" => return find(words),
        "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" => shell(words, input),
        "eval" => literal(Args::leading(words, "").1),
        "source" | "." => script_file(words.first(), input),
        "su" | "script" => {
            let at = words.iter().position(|word| fits("-c|-qc|-qec|--command", &word.text));
            at.and_then(|at| literal(words.get(at + 1..at + 2)?))
        }
        // `trap "rm -r $dir" EXIT` is how traps are written, so its variables are let through.
        "trap" => match Args::leading(words, "").1 {
            [action, _, ..] if action.text != "-" => Some(Runs::Script(action.text.clone())),
            _ => None,
        },
        program => wrapped(program, words, input),
    };
    one.into_iter().collect()
}

fn wrapped<'a>(program: &str, words: &'a [Word], input: &Input) -> Option<Runs<'a>> {
    let &(_, verb, valued, own) = WRAPPERS.iter().find(|row| fits(row.0, program))?;
    let words = match words.split_first()? {
        _ if verb.is_empty() => words,
        (first, rest) if fits(verb, &first.text) => rest,
        _ => return None,
    };
    let (options, rest) = Args::leading(words, valued);
    let words = rest.get(own..)?;
    let text = |names| options.values(names).next();
    match program {
        _ if options.has("--help") => return None,
        "command" if options.has("-v -V") => return None,
        "sudo" if words.is_empty() && options.has("-s -i") => return fed(input),
        "watch" => return Some(Runs::Script(joined(words))),
        "flock" if words.first()?.text == "-c" => return literal(words.get(1..)?),
        "env" | "npx" | "npm" => {
            if let Some(text) = text("-S --split-string -c --call") {
                return Some(Runs::Script(format!("{text} {}", joined(words))));
            }
        }
        _ => {}
    }
    let folder = text("--chdir").or(text(if program == "env" { "-C" } else { "-D" }));
    Some(Runs::Command { words, adds_words: program == "xargs", folder })
}

fn find(words: &[Word]) -> Vec<Runs<'_>> {
    let ends = |at: usize| {
        words[at].text == ";" || (words[at].text == "+" && at > 0 && words[at - 1].text == "{}")
    };
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(word) = words.get(at) {
        at += 1;
        if fits("-exec|-execdir|-ok|-okdir", &word.text) {
            let end = (at..words.len()).find(|&at| ends(at)).unwrap_or(words.len());
            found.push(Runs::Command { words: &words[at..end], adds_words: true, folder: None });
            at = end;
        }
    }
    found
}

fn shell(words: &[Word], input: &Input) -> Option<Runs<'static>> {
    let (options, rest) = Args::leading(words, "-o -O --rcfile --init-file");
    if options.has("-n --version --help") {
        None
    } else if options.has("-c") {
        rest.get(..1).map_or(Some(Runs::Unknown), literal)
    } else if options.has("-s") || rest.is_empty() {
        fed(input)
    } else {
        script_file(rest.first(), input)
    }
}

fn script_file(file: Option<&Word>, input: &Input) -> Option<Runs<'static>> {
    let file = file?;
    if fits("-|/dev/stdin|/dev/fd/0", &file.text) {
        return fed(input);
    }
    (file.written.starts_with("<(") && !sets_up(file)).then_some(Runs::Unknown)
}

fn fed(input: &Input) -> Option<Runs<'static>> {
    match input {
        Input::File => None,
        Input::Pipe => Some(Runs::Unknown),
        Input::Text(text) => literal(std::slice::from_ref(text)),
    }
}

fn literal(words: &[Word]) -> Option<Runs<'static>> {
    match words {
        [word] if word.computed && sets_up(word) => None,
        // Elsewhere in the text, a variable is read as the word that it mostly is.
        [first, ..] if first.computed && first.text.trim_start().starts_with(['$', '`']) => {
            Some(Runs::Unknown)
        }
        _ => Some(Runs::Script(joined(words))),
    }
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

fn sets_up(word: &Word) -> bool {
    let inner = word.text.strip_prefix(['$', '<']).and_then(|text| text.strip_prefix('('));
    let inner = inner.and_then(|text| text.strip_suffix(')'));
    let Some(inner) = inner.or_else(|| word.text.strip_prefix('`')?.strip_suffix('`')) else {
        return false;
    };
    let mut words = inner.split_whitespace();
    let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let verb = words.next().unwrap_or_default().trim_matches('\'');
    !inner.contains([';', '|', '&', '\n', '(', '`'])
        && SET_UP.iter().any(|(programs, verbs)| fits(programs, program) && fits(verbs, verb))
}
