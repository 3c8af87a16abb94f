//! Swapping a machine's paths for stand-ins and back, and taking secrets out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use aho_corasick::{AhoCorasick, MatchKind};
use flynn_tree::{ObjectId, Objects};

use crate::Error;
use crate::secrets::Secrets;

/// Means nothing to a shell, so a command that held a secret still parses.
const REMOVED: &[u8] = b"SECRET_REMOVED";

/// Replaces whole paths, the longest first.
pub(crate) struct Paths {
    finder: AhoCorasick,
    replacements: Vec<String>,
}

impl Paths {
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, Error> {
        let mut first = BTreeMap::new();
        pairs.into_iter().for_each(|(from, to)| _ = first.entry(from).or_insert(to));
        let finder = AhoCorasick::new(first.keys()).map_err(Error::files)?;
        Ok(Self { finder, replacements: first.into_values().collect() })
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into()
    }

    fn bytes(&self, text: &[u8]) -> Vec<u8> {
        let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        // `src/root` is not `/root`, but `-I/root` is, and a path of two names is no coincidence.
        let is_whole = |found: &aho_corasick::Match| {
            let is_deep = text[found.range()].iter().filter(|byte| **byte == b'/').count() > 1;
            let word = text[..found.start()].iter().rev().take(3).take_while(|it| in_name(it));
            let goes_on = matches!(&word.copied().collect::<Vec<_>>()[..], [_, b'-'] | []);
            (is_deep || goes_on) && !text.get(found.end()).is_some_and(in_name)
        };
        let mut found: Vec<_> = self.finder.find_overlapping_iter(text).filter(is_whole).collect();
        found.sort_by_key(|it| (it.start(), usize::MAX - it.end()));
        let (mut swapped, mut done) = (Vec::new(), 0);
        for it in found {
            if it.start() >= done {
                swapped.extend(&text[done..it.start()]);
                swapped.extend(self.replacements[it.pattern()].bytes());
                done = it.end();
            }
        }
        swapped.extend(&text[done..]);
        swapped
    }
}

/// Makes text fit to commit.
pub(crate) struct Scrubber {
    paths: Paths,
    secrets: Secrets,
    known: AhoCorasick,
    removed: AtomicUsize,
}

impl Scrubber {
    pub fn new(paths: Paths, secrets: Secrets) -> Result<Self, Error> {
        let mut finder = AhoCorasick::builder();
        let known = finder.match_kind(MatchKind::LeftmostLongest).build(secrets.values());
        Ok(Self { paths, known: known.map_err(Error::files)?, secrets, removed: 0.into() })
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into()
    }

    /// The places where a secret was taken out so far.
    pub fn removed(&self) -> usize {
        self.removed.load(Ordering::Relaxed)
    }

    /// Gives files scrubbed, so that a patch of them is too, where it is binary as well.
    pub fn over<'a>(&'a self, objects: &'a dyn Objects) -> impl Objects {
        Scrubbed { scrubber: self, objects }
    }

    fn bytes(&self, text: &[u8]) -> Vec<u8> {
        let known = self.known.find_iter(text).map(|found| found.range());
        let mut found: Vec<_> = known.chain(self.secrets.by_shape(text)).collect();
        found.sort_by_key(|range| range.start);
        let (mut clean, mut done) = (Vec::new(), 0);
        for range in found {
            if range.start >= done {
                clean.extend([&text[done..range.start], REMOVED].concat());
                self.removed.fetch_add(1, Ordering::Relaxed);
            }
            done = done.max(range.end);
        }
        clean.extend(&text[done..]);
        self.paths.bytes(&clean)
    }
}

struct Scrubbed<'a> {
    scrubber: &'a Scrubber,
    objects: &'a dyn Objects,
}

impl Objects for Scrubbed<'_> {
    fn find(&self, id: ObjectId) -> flynn_tree::Result<Option<Vec<u8>>> {
        self.get(id).map(Some)
    }

    fn get(&self, id: ObjectId) -> flynn_tree::Result<Vec<u8>> {
        Ok(self.scrubber.bytes(&self.objects.get(id)?))
    }
}
