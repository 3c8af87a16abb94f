//! What must not be shown, though it may no longer look private: a run can move an ignored file, or stop ignoring it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::changes::each_entry;
use crate::{Change, Node, ObjectId, Objects, Result};

/// The paths and contents that are known to have been private.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    paths: BTreeSet<PathBuf>,
    contents: BTreeSet<ObjectId>,
}

impl Secrets {
    /// Learns those of a whole tree.
    pub fn learn_tree(&mut self, objects: &dyn Objects, tree: ObjectId) -> Result<()> {
        let mut found = Found::default();
        each_entry(objects, tree, |path, node| found.add(self, path, node))?;
        found.settle(self);
        Ok(())
    }

    /// Learns those that `changes` began with, and the paths that they lead them to.
    pub fn learn(&mut self, changes: &[Change]) {
        let mut found = Found::default();
        for Change { path, before, .. } in changes {
            before.iter().for_each(|node| found.add(self, || path.clone(), node));
        }
        found.settle(self);
        let is_secret = |node: &Node| {
            node.is_private() || content(node).is_some_and(|it| self.contents.contains(&it))
        };
        let reached = changes.iter().filter(|change| change.sides().any(is_secret));
        self.paths.extend(reached.map(|change| change.path.clone()).collect::<Vec<_>>());
    }

    /// Learns from `changes`, and marks as private those that would show a secret. Returns the paths
    /// that now have an ordinary file which needed that.
    pub fn hide(&mut self, changes: &mut [Change]) -> Vec<PathBuf> {
        self.learn(changes);
        let mut disguised = Vec::new();
        for Change { path, before, after } in
            changes.iter_mut().filter(|it| self.paths.contains(&it.path))
        {
            disguised.extend(
                after.as_ref().is_some_and(|node| !node.is_private()).then(|| path.clone()),
            );
            for node in [before, after].into_iter().flatten() {
                if let Node::File { private, .. } | Node::Link { private, .. } = node {
                    *private = true;
                }
            }
        }
        disguised
    }
}

/// From paths that are known to hold one.
impl<P: Into<PathBuf>> FromIterator<P> for Secrets {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), contents: BTreeSet::new() }
    }
}

/// Content that an ordinary file has too, as with a backup or a copy of a sample, is no secret.
#[derive(Default)]
struct Found {
    private: BTreeSet<ObjectId>,
    public: Vec<ObjectId>,
}

impl Found {
    fn add(&mut self, secrets: &mut Secrets, path: impl FnOnce() -> PathBuf, node: &Node) {
        if node.is_private() {
            secrets.paths.insert(path());
            self.private.extend(content(node));
        } else {
            self.public.extend(content(node));
        }
    }

    fn settle(mut self, secrets: &mut Secrets) {
        self.public.iter().for_each(|content| _ = self.private.remove(content));
        secrets.contents.append(&mut self.private);
    }
}

fn content(node: &Node) -> Option<ObjectId> {
    match node {
        Node::File { content, size: 1.., .. } => Some(*content),
        _ => None,
    }
}
