//! What git would ignore.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::content::{Content, split_mark};
use super::folder::Folder;
use super::resolve;

/// The ignore files that apply in one folder, outermost first.
#[derive(Clone, Default)]
pub struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    /// Those that `start` inherits from the folders between it and `top`.
    pub fn above(top: &Path, start: &Path) -> Self {
        let mut rules = Self::default();
        for path in resolve::descent(top, start) {
            // Whoever names an ignored folder wants to see into it.
            if rules.ignores(path, true) {
                return Self::default();
            }
            if path != start
                && let Ok(folder) = Folder::open(path)
            {
                rules = rules.within(&folder, path, |name| folder.stat(name).is_ok());
            }
        }
        rules
    }

    /// Those that apply in a subfolder. `has` tells whether it holds a name.
    pub fn within(&self, folder: &Folder, path: &Path, has: impl Fn(&OsStr) -> bool) -> Self {
        let [git, gitignore] = [".git", ".gitignore"].map(OsStr::new);
        // Rules from further up do not reach into a repository.
        let mut rules = if has(git) { Self::default() } else { self.clone() };
        if !has(git) && !has(gitignore) {
            return rules;
        }
        let exclude = folder.child(git).and_then(|git| git.child("info".as_ref()));
        let exclude = exclude.and_then(|info| info.file("exclude".as_ref()));
        let mut builder = GitignoreBuilder::new(path);
        for opened in [exclude, folder.file(gitignore)] {
            let Ok(Content { bytes: Some(bytes), .. }) = opened.and_then(Content::load) else {
                continue;
            };
            for line in String::from_utf8_lossy(split_mark(&bytes).1).lines() {
                // Like git, pass over a pattern that makes no sense.
                _ = builder.add_line(None, line);
            }
        }
        rules.0.extend(builder.build().map(Arc::new));
        rules
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|patterns| patterns.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
