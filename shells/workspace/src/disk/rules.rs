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
        self.with(&Layer::new(path, IgnoreFiles::read(folder, has)))
    }

    /// Those that apply in a subfolder that adds `layer`.
    pub fn with(&self, layer: &Layer) -> Self {
        // Rules from further up do not reach into a repository.
        let mut rules = if layer.files.is_repository { Self::default() } else { self.clone() };
        rules.0.extend(layer.matcher.clone());
        rules
    }

    /// Whether there is neither a repository nor a `.gitignore` here or above.
    pub fn are_absent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|patterns| patterns.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// What one folder's ignore files say. Reading them costs far less than compiling them.
#[derive(Default, PartialEq)]
pub struct IgnoreFiles {
    is_repository: bool,
    /// `None` if the folder has neither `.git` nor `.gitignore`.
    texts: Option<Vec<Vec<u8>>>,
}

impl IgnoreFiles {
    /// `has` tells whether the folder holds a name.
    pub fn read(folder: &Folder, has: impl Fn(&OsStr) -> bool) -> Self {
        let [git, gitignore] = [".git", ".gitignore"].map(OsStr::new);
        let is_repository = has(git);
        if !is_repository && !has(gitignore) {
            return Self::default();
        }
        let exclude = folder.child(git).and_then(|git| git.child("info".as_ref()));
        let exclude = exclude.and_then(|info| info.file("exclude".as_ref()));
        let opened = [exclude, folder.file(gitignore)].into_iter();
        let texts = opened.filter_map(|opened| opened.and_then(Content::load).ok()?.bytes);
        Self { is_repository, texts: Some(texts.collect()) }
    }
}

/// One folder's ignore files, compiled.
#[derive(Default)]
pub struct Layer {
    pub files: IgnoreFiles,
    matcher: Option<Arc<Gitignore>>,
}

impl Layer {
    pub fn new(path: &Path, files: IgnoreFiles) -> Self {
        let Some(texts) = &files.texts else { return Self::default() };
        let mut builder = GitignoreBuilder::new(path);
        for text in texts {
            for line in String::from_utf8_lossy(split_mark(text).1).lines() {
                // Like git, pass over a pattern that makes no sense.
                _ = builder.add_line(None, line);
            }
        }
        Self { files, matcher: builder.build().ok().map(Arc::new) }
    }
}
