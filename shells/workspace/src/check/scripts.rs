//! The project's files that a command line runs, as opposed to those that it only inspects.

use std::path::{Path, PathBuf};

use super::words::{Piece, split};
use crate::Denied;
use crate::disk::content::{Content, is_binary};
use crate::disk::folder::open_file;
use crate::disk::resolve::real_path;

/// How deep `sh -c` may nest.
const MAX_NESTING: usize = 4;

/// Paths from `root`, each of a text file that exists.
pub fn run_by(root: &Path, command: &str, denied: &Denied) -> Vec<PathBuf> {
    let mut reader = Reader { root, denied, folder: root.into(), scripts: Vec::new() };
    reader.command_line(command, 0);
    reader.scripts
}

struct Reader<'a> {
    root: &'a Path,
    denied: &'a Denied,
    /// Where the command's `cd`s have led.
    folder: PathBuf,
    scripts: Vec<PathBuf>,
}

impl Reader<'_> {
    fn command_line(&mut self, line: &str, nesting: usize) {
        let start = self.folder.clone();
        let mut outer_folders = Vec::new();
        for piece in split(line) {
            match piece {
                Piece::Open => outer_folders.push(self.folder.clone()),
                Piece::Close => self.folder = outer_folders.pop().unwrap_or_else(|| start.clone()),
                Piece::Command(words) => {
                    let mut words = words.iter().map(String::as_str);
                    if let Some(program) = words.find(|word| !precedes_program(word)) {
                        self.command(program, &words.collect::<Vec<_>>(), nesting);
                    }
                }
            }
        }
        self.folder = start;
    }

    fn command(&mut self, program: &str, arguments: &[&str], nesting: usize) {
        let name = program.rsplit('/').next().unwrap_or(program);
        if program.contains('/') {
            self.add(Path::new(program));
        }
        // Such as python3.12.
        match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "cd" | "pushd" => {
                let to = Path::new(arguments.last().unwrap_or(&"."));
                self.folder = real_path(&self.folder, to).unwrap_or_default();
            }
            "sh" | "bash" | "dash" | "zsh" | "ksh" => self.shell(arguments, nesting),
            "python" | "pypy" => self.python(arguments),
            "node" | "deno" | "tsx" | "ts-node" | "ruby" | "perl" | "php" | "lua" | "Rscript"
            | "julia" | "elixir" | "pwsh" | "expect" | "bats" | "source" => self.script(arguments),
            "" if name == "." => self.script(arguments),
            "awk" | "gawk" => self.task_file(arguments, &[], &[]),
            "make" | "gmake" => {
                self.task_file(
                    arguments,
                    &["-C", "--directory"],
                    &["GNUmakefile", "makefile", "Makefile"],
                );
            }
            "just" => self.task_file(arguments, &[], &["justfile", "Justfile", ".justfile"]),
            "rake" => self.task_file(arguments, &["-C"], &["Rakefile"]),
            "task" => {
                self.task_file(arguments, &["-d", "--dir"], &["Taskfile.yml", "Taskfile.yaml"])
            }
            "npm" | "pnpm" | "yarn" | "bun" => {
                self.task_file(arguments, &["--prefix", "-C", "--dir", "--cwd"], &["package.json"]);
            }
            "composer" => self.task_file(arguments, &["-d"], &["composer.json"]),
            "cargo" => _ = self.add(Path::new(".cargo/config.toml")),
            "pytest" => self.pytest(),
            // `uv run check.py` names a script with no interpreter.
            _ if name.ends_with(".py") => _ = self.add(Path::new(program)),
            _ => {}
        }
    }

    fn shell(&mut self, arguments: &[&str], nesting: usize) {
        let options = arguments.iter().take_while(|word| !looks_like_path(word));
        let has = |letter| options.clone().position(|word| is_short_option(word, letter));
        match has('c').and_then(|at| arguments.get(at + 1)) {
            Some(line) if nesting < MAX_NESTING => self.command_line(line, nesting + 1),
            // With -n the shell only checks the syntax.
            None if has('n').is_none() => self.script(arguments),
            _ => {}
        }
    }

    fn python(&mut self, arguments: &[&str]) {
        match option_value(arguments, &["-m"]) {
            Some("pytest") => self.pytest(),
            Some(module) => _ = self.add(Path::new(&format!("{}.py", module.replace('.', "/")))),
            None => {}
        }
        self.script(arguments);
    }

    /// These hold much besides, so they count only if they configure pytest.
    fn pytest(&mut self) {
        for (name, section) in [("pyproject.toml", "[tool.pytest"), ("setup.cfg", "[tool:pytest")] {
            let text = self.text_of(Path::new(name)).unwrap_or_default();
            if String::from_utf8_lossy(&text).contains(section) {
                self.add(Path::new(name));
            }
        }
    }

    /// An interpreter's first operand that is a file. Those after it are the script's data.
    fn script(&mut self, arguments: &[&str]) {
        for word in arguments {
            let runs_no_file = matches!(*word, "-c" | "-m" | "-" | "--eval" | "--check");
            let is_operand = !word.starts_with('-');
            if runs_no_file || is_operand && (self.add(Path::new(word)) || looks_like_path(word)) {
                return;
            }
        }
    }

    /// The file that a task runner takes its recipes from: the one named, or its default.
    fn task_file(&mut self, arguments: &[&str], folder_options: &[&str], defaults: &[&str]) {
        let folder = Path::new(option_value(arguments, folder_options).unwrap_or("."));
        let named = option_value(arguments, &["-f", "--file", "--makefile", "--justfile"]);
        for name in named.iter().chain(defaults) {
            if self.add(&folder.join(name)) {
                return;
            }
        }
    }

    /// Records a script by its own name, so that pointing its link elsewhere shows as a change.
    fn add(&mut self, path: &Path) -> bool {
        let script = self.text_of(path).and_then(|_| {
            let folder = real_path(&self.folder, path.parent()?).ok()?;
            Some(folder.strip_prefix(self.root).ok()?.join(path.file_name()?))
        });
        script.map(|script| self.scripts.push(script)).is_some()
    }

    /// A compiled program is left out: it is expected to change when its source is fixed.
    fn text_of(&self, path: &Path) -> Option<Vec<u8>> {
        let real = real_path(&self.folder, path)
            .ok()
            .filter(|real| real.starts_with(self.root) && !self.denied.covers(real))?;
        Content::load(open_file(&real).ok()?).ok()?.bytes.filter(|bytes| !is_binary(bytes))
    }
}

/// Keywords, variables, and wrappers with their options and durations.
fn precedes_program(word: &str) -> bool {
    let is_duration = word.trim_end_matches(['s', 'm', 'h']).parse::<f32>().is_ok();
    let wrappers = "! { if then elif else while until do command env exec nice nohup time timeout \
        xvfb-run run uv poetry pipenv pdm hatch coverage bundle npx";
    word.starts_with('-')
        || word.contains('=')
        || is_duration
        || wrappers.split(' ').any(|it| it == word)
}

fn looks_like_path(word: &str) -> bool {
    word.contains(['.', '/'])
}

fn is_short_option(word: &str, letter: char) -> bool {
    word.strip_prefix('-')
        .is_some_and(|letters| !letters.starts_with('-') && letters.contains(letter))
}

/// The value in `-o VALUE` or `--option=VALUE`.
fn option_value<'a>(arguments: &[&'a str], options: &[&str]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(at, word)| match word.split_once('=') {
        Some((option, value)) => options.contains(&option).then_some(value),
        None => arguments.get(at + 1).copied().filter(|_| options.contains(word)),
    })
}
