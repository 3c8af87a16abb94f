//! A change as git sees it, and the lines that introduce it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Change, Node, ObjectId, Objects, Result};

const LINK_MODE: &str = "120000";

/// One `diff --git` section.
pub struct FileChange<'a> {
    path: &'a Path,
    pub old: Option<Blob<'a>>,
    pub new: Option<Blob<'a>>,
}

/// A file or a link.
#[derive(Clone, Copy, PartialEq)]
pub struct Blob<'a> {
    mode: &'static str,
    content: Content<'a>,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Content<'a> {
    Stored(ObjectId),
    Target(&'a [u8]),
}

impl<'a> Blob<'a> {
    fn of(node: &'a Node) -> Option<Self> {
        match node {
            &Node::File { content, size, mode, .. } => {
                let mode = if mode & 0o100 == 0 { "100644" } else { "100755" };
                Some(Self { mode, content: Content::Stored(content), size })
            }
            Node::Link { target, .. } => {
                let size = target.len() as u64;
                Some(Self { mode: LINK_MODE, content: Content::Target(target), size })
            }
            Node::Folder { .. } | Node::Omitted(_) => None,
        }
    }
}

impl<'a> FileChange<'a> {
    /// None if a patch has nothing to say of it; two if a file and a link swap.
    pub fn of(change: &'a Change) -> Vec<Self> {
        let path = &change.path;
        let [old, new] = [&change.before, &change.after].map(|it| it.as_ref().and_then(Blob::of));
        match (old, new) {
            _ if old == new || !change.is_covered() || change.sides().any(Node::is_private) => {
                vec![]
            }
            (Some(a), Some(b)) if (a.mode == LINK_MODE) != (b.mode == LINK_MODE) => {
                vec![Self { path, old, new: None }, Self { path, old: None, new }]
            }
            _ => vec![Self { path, old, new }],
        }
    }

    pub fn has_same_content(&self) -> bool {
        self.old.map(|it| it.content) == self.new.map(|it| it.content)
    }

    /// A side that is not there is empty.
    pub fn contents(&self, objects: &dyn Objects) -> Result<(Vec<u8>, Vec<u8>)> {
        let read = |blob: Option<Blob<'_>>| match blob.map(|it| it.content) {
            Some(Content::Stored(id)) => objects.get(id),
            Some(Content::Target(target)) => Ok(target.into()),
            None => Ok(Vec::new()),
        };
        Ok((read(self.old)?, read(self.new)?))
    }

    pub fn header(&self) -> String {
        let modes = match (self.old.map(|it| it.mode), self.new.map(|it| it.mode)) {
            (None, Some(new)) => format!("new file mode {new}\n"),
            (Some(old), None) => format!("deleted file mode {old}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        format!("diff --git {} {}\n{modes}", self.name("a/"), self.name("b/"))
    }

    /// The `---` and `+++` lines.
    pub fn labels(&self) -> String {
        let label = |blob: Option<Blob<'_>>, prefix| match blob.map(|_| self.name(prefix)) {
            None => "/dev/null".into(),
            // The tab shows where the name ends.
            Some(name) if name.contains(' ') => name + "\t",
            Some(name) => name,
        };
        format!("--- {}\n+++ {}\n", label(self.old, "a/"), label(self.new, "b/"))
    }

    /// Quoted as in C, if it has more than plain ASCII.
    fn name(&self, prefix: &str) -> String {
        let mut name = String::from(prefix);
        for &byte in self.path.as_os_str().as_bytes() {
            match byte {
                b'"' | b'\\' => name.extend(['\\', byte.into()]),
                b'\t' => name += "\\t",
                b'\n' => name += "\\n",
                b' '..=b'~' => name.push(byte.into()),
                _ => name += &format!("\\{byte:03o}"),
            }
        }
        if name.contains('\\') { format!("\"{name}\"") } else { name }
    }
}
