//! What a command was denied, and the grant that would allow it.
//!
//! The kernel does not say. The command's own error messages do, and the policy confirms them.

use std::path::Path;

use flynn_core::{Blocked, Capability, Rules};
use flynn_net::{Denied, Why};
use flynn_sandbox::{Extras, Finished, Refusal, Shell, Tier};

use crate::bounds::Bounds;
use crate::{resolve_rule, rule_text};

const SHARED_TEMP: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];
const MOST_UNSEEN: usize = 4;

/// A command that has ended, and what it was denied.
pub(crate) struct Ran {
    pub(crate) finished: Finished,
    pub(crate) blocked: Blocked,
}

pub(crate) struct Judge<'a> {
    pub(crate) shell: &'a Shell,
    pub(crate) bounds: &'a Bounds,
    pub(crate) rules: &'a Rules,
    pub(crate) extras: &'a Extras,
}

impl Judge<'_> {
    pub(crate) fn ran(&self, finished: Finished, hosts: Vec<Denied>) -> Ran {
        let (output, mut denied, mut forbidden) = (&finished.output.text, Vec::new(), Vec::new());
        for named in flynn_commands::refused_paths(output) {
            let is_folder = output.lines().any(|line| line.contains(&named) && says_folder(line));
            let read = resolve_rule(&Capability::Read(named), &self.bounds.policy.workspace);
            let path = read.path().unwrap_or_default();
            let grants = match self.shell.refusal(path.as_ref(), self.extras) {
                None => continue,
                Some(Refusal::Denied(_)) => Vec::new(),
                Some(Refusal::Hidden(_)) => vec![read.clone()],
                Some(Refusal::ReadOnly) => places_to_write(path.as_ref(), is_folder),
            };
            match grants.into_iter().find(|grant| self.can_be_given(grant)) {
                Some(grant) if denied.contains(&grant) => {}
                Some(grant) => denied.push(grant),
                None => forbidden.push(path.into()),
            }
        }
        denied.extend(self.unseen(output));
        for Denied { rule, why } in hosts {
            if why == Why::DenyRule || rule.is_perilous() {
                forbidden.push(rule.to_string());
            } else {
                denied.push(Capability::Host(rule.to_string()));
            }
        }
        Ran { finished, blocked: Blocked { denied, forbidden, reverted: Vec::new() } }
    }

    /// The full tier has its own `/tmp`, where the host's files are simply missing.
    fn unseen(&self, output: &str) -> Vec<Capability> {
        let misses = output
            .lines()
            .filter(|line| self.shell.tier() == Tier::Full && line.contains("No such file"));
        let words = misses.flat_map(|line| line.split(|letter| " :'\"`‘’".contains(letter)));
        let mut paths =
            Vec::from_iter(words.filter(|word| word.starts_with("/tmp/")).take(MOST_UNSEEN));
        paths.dedup();
        let reads = paths.into_iter().filter(|path| Path::new(path).exists());
        let reads = reads.map(|path| resolve_rule(&Capability::Read(path.into()), "/".as_ref()));
        let is_outside = |read: &Capability| {
            read.path().is_some_and(|it| self.shell.refusal(it.as_ref(), self.extras).is_some())
        };
        reads.filter(|read| is_outside(read) && self.can_be_given(read)).collect()
    }

    fn can_be_given(&self, grant: &Capability) -> bool {
        let path = Path::new(grant.path().unwrap_or_default());
        self.bounds.check(grant).is_ok()
            && !self
                .rules
                .deny
                .0
                .iter()
                .filter_map(Capability::path)
                .any(|root| path.starts_with(root))
    }
}

fn says_folder(line: &str) -> bool {
    ["mkdir", "directory", "directories"].iter().any(|word| line.contains(word))
}

/// The narrowest first: a new folder on the way to it, and then whatever of it is there.
fn places_to_write(path: &Path, is_folder: bool) -> Vec<Capability> {
    let places = Vec::from_iter(path.ancestors());
    let existing = places.iter().position(|it| it.exists()).unwrap_or(0);
    let new_folder = existing.checked_sub(1).filter(|new| *new > 0 || is_folder);
    let chosen = new_folder.into_iter().chain([existing]).map(|at| places[at].to_string_lossy());
    chosen
        .filter(|it| !SHARED_TEMP.contains(&&**it))
        .map(|it| Capability::Write(it.into()))
        .collect()
}

impl Ran {
    /// What the model should know besides the output, a line each.
    pub(crate) fn notes(&self) -> String {
        let mut notes = String::new();
        if let Some(exceeded) = &self.finished.exceeded {
            notes += &format!("\n[{exceeded}]");
        }
        if !self.blocked.denied.is_empty() {
            let rules =
                serde_json::json!(Vec::from_iter(self.blocked.denied.iter().map(rule_text)));
            notes += &format!(
                "\n[The sandbox denied it something. If that is needed, ask the user by calling bash with \"allow\": {rules}]"
            );
        }
        if !self.blocked.forbidden.is_empty() {
            let places = self.blocked.forbidden.join(", ");
            notes += &format!(
                "\n[The sandbox denied it this, which cannot be granted: {places}. Scratch files belong in $TMPDIR]"
            );
        }
        notes
    }
}
