//! Where a path lies, from its text alone.

use flynn_core::Risk;

const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/private/tmp"];
const EVERYTHING: &[&str] = &["*", "**", ".*", ".[!.]*", ".[^.]*", "{*,.*}", "{.*,*}", "{,.}*"];
/// Stands for a home folder whose path is not known here.
const HOME: &str = "/~";
const MAX_PATH: usize = 1024;

#[derive(Clone)]
pub struct Place<'a> {
    workspace: &'a str,
    temp: &'a str,
    /// `None` after a `cd` to somewhere that the text does not tell.
    current: Option<String>,
}

impl<'a> Place<'a> {
    pub fn new(workspace: &'a str, temp: &'a str) -> Self {
        Self { workspace, temp, current: Some(workspace.into()) }
    }

    pub fn enter(&mut self, folder: Option<&str>) {
        self.current = folder.and_then(|folder| self.resolve(folder));
    }

    /// The risk of removing `path` and all below it.
    pub fn removing(&self, path: &str) -> Option<Risk> {
        let Some(path) = self.resolve(path) else { return Some(Risk::Erases) };
        let mut path = steps(&path);
        while path.pop_if(|last| EVERYTHING.contains(last)).is_some() {}
        let workspace = steps(self.workspace);
        match path.strip_prefix(workspace.as_slice()) {
            _ if workspace.starts_with(&path) => Some(Risk::Destructive),
            Some(below) if holds_history(below) => Some(Risk::Destructive),
            _ => self.thinning_steps(&path),
        }
    }

    /// The risk of moving `path` away.
    pub fn moving(&self, path: &str) -> Option<Risk> {
        let path = self.resolve(path)?;
        holds_history(steps(&path).strip_prefix(steps(self.workspace).as_slice())?)
            .then_some(Risk::Destructive)
    }

    /// Whether the command is still in the project's folder.
    pub fn is_at_start(&self) -> bool {
        self.current.as_deref().is_some_and(|current| steps(current) == steps(self.workspace))
    }

    /// The risk of removing some of what is below `path`.
    pub fn thinning(&self, path: &str) -> Option<Risk> {
        self.resolve(path).map_or(Some(Risk::Erases), |path| self.thinning_steps(&steps(&path)))
    }

    fn thinning_steps(&self, path: &[&str]) -> Option<Risk> {
        let (workspace, temp) = (steps(self.workspace), steps(self.temp));
        // Either folder may hold the other; the nearer one counts.
        let in_temp = !temp.is_empty() && path.starts_with(&temp);
        if path.starts_with(&workspace) && !(in_temp && temp.len() > workspace.len()) {
            return Some(Risk::Erases);
        }
        let scratch = in_temp || SCRATCH.iter().any(|folder| path.starts_with(&steps(folder)));
        (!scratch).then_some(Risk::Destructive)
    }

    /// A project within a home folder tells where that is, so that `~/app/build` is not outside.
    fn home(&self) -> &str {
        let depth = match steps(self.workspace)[..] {
            ["root", ..] => 1,
            ["home" | "Users", _, ..] => 2,
            _ => return HOME,
        };
        let end = self.workspace.match_indices('/').nth(depth);
        end.map_or(self.workspace, |(at, _)| &self.workspace[..at])
    }

    fn resolve(&self, path: &str) -> Option<String> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let (base, rest) = match first {
            "" if path.is_empty() => return None,
            "" => ("", rest),
            "$TMPDIR" | "${TMPDIR}" | "${TMPDIR:?}" | "${TMPDIR:-" => (self.temp, rest),
            "$PWD" | "${PWD}" | "$(pwd)" | "`pwd`" | "~+" => (self.current.as_deref()?, rest),
            "$(git rev-parse --show-toplevel)" => (self.workspace, rest),
            "~" | "$HOME" | "${HOME}" | "${HOME:?}" => (self.home(), rest),
            _ if first.starts_with('~') => (HOME, rest),
            _ if first.starts_with(['$', '`']) => return None,
            _ => (self.current.as_deref()?, path),
        };
        let path = format!("{base}/{rest}");
        // A variable may hold the rest of the way to the project or the temp folder.
        let unsure = path.find(['$', '`']).is_some_and(|at| {
            [self.workspace, self.temp].iter().any(|folder| folder.starts_with(&path[..at]))
        });
        (!unsure && path.len() <= MAX_PATH).then_some(path)
    }
}

/// Whether it is a `.git`, at any depth or by a pattern, or the commits in one.
fn holds_history(path: &[&str]) -> bool {
    let may_be_git = |name: &str| match name.find(['*', '?', '[', '{']) {
        Some(at) => {
            name.starts_with('.') && ".git".starts_with(&name[..at]) || name.contains(".git")
        }
        None => name == ".git",
    };
    path.last().is_some_and(|name| may_be_git(name) && !name.contains(".gitignore"))
        || path.windows(2).any(|pair| matches!(pair, [".git", "objects" | "refs" | "logs"]))
}

fn steps(path: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps
}
