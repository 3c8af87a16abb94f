//! The first page of results in path order, whatever order the threads find them in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::page::PAGE_BYTES;
use crate::sync::{Mutex, lock};

/// Keeps the results with the earliest paths: just enough to overflow a page.
pub struct Earliest<T>(Mutex<Kept<T>>);

struct Kept<T> {
    /// Each with the room that it takes on a page.
    results: BTreeMap<PathBuf, (usize, T)>,
    bytes: usize,
}

impl<T> Earliest<T> {
    pub fn new() -> Self {
        Self(Mutex::new(Kept { results: BTreeMap::new(), bytes: 0 }))
    }

    /// Whether a result at or under `path` could still be shown.
    pub fn wants(&self, path: &Path) -> bool {
        let kept = lock(&self.0);
        kept.bytes <= PAGE_BYTES || kept.results.last_key_value().is_some_and(|last| path < last.0)
    }

    pub fn add(&self, path: &Path, size: usize, result: T) {
        let Kept { results, bytes } = &mut *lock(&self.0);
        results.insert(path.into(), (size, result));
        *bytes += size;
        while let Some(last) = results.last_entry()
            && *bytes - last.get().0 > PAGE_BYTES
        {
            *bytes -= last.remove().0;
        }
    }

    pub fn take(&self) -> impl Iterator<Item = (PathBuf, T)> + use<T> {
        let results = std::mem::take(&mut lock(&self.0).results);
        results.into_iter().map(|(path, (_, result))| (path, result))
    }
}

#[cfg(test)]
#[cfg(flynn_loom)]
mod interleavings {
    use super::*;
    use crate::sync::{explore, on_each_thread};

    #[test]
    fn the_same_results_are_kept_whichever_thread_comes_first() {
        explore(3, 3, || {
            let earliest = Earliest::new();
            let shares = Mutex::new(vec![["e", "a"], ["c", "f"], ["d", "b"]]);
            on_each_thread(|| {
                let share = lock(&shares).pop().unwrap();
                for name in share.into_iter().filter(|name| earliest.wants(name.as_ref())) {
                    earliest.add(name.as_ref(), PAGE_BYTES / 2, name);
                }
            });
            let kept: Vec<_> = earliest.take().map(|(_, name)| name).collect();
            assert_eq!(kept, ["a", "b", "c"]);
        });
    }
}
