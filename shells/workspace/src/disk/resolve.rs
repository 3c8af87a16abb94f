//! Where a path really leads.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The absolute path, free of links and `..`, that `path` names when seen from the real folder
/// `base`. Unlike `canonicalize`, it accepts names that do not exist yet and dangling links.
pub fn real_path(base: &Path, path: &Path) -> io::Result<PathBuf> {
    let mut real = base.to_path_buf();
    follow(&mut real, path, &mut 0)?;
    Ok(real)
}

fn follow(real: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::RootDir | Component::Prefix(_) => real.push(component),
            Component::Normal(name) => {
                real.push(name);
                // Were an unreadable link taken for a plain name, opening it would fail.
                let Ok(target) = fs::read_link(&real) else { continue };
                *links += 1;
                if *links > MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                real.pop();
                follow(real, &target, links)?;
            }
        }
    }
    Ok(())
}

/// The nearest folder at or above `root` that has a `.git`; failing that, `root`.
pub fn repository_top(root: &Path) -> &Path {
    root.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok()).unwrap_or(root)
}

/// The folders from `top` down to `bottom`, both included; none if `bottom` is elsewhere.
pub fn descent<'a>(top: &Path, bottom: &'a Path) -> impl Iterator<Item = &'a Path> + use<'a> {
    let upward: Vec<_> = bottom.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    upward.into_iter().rev()
}
