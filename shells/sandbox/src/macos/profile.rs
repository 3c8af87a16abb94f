//! Turns a plan into a Seatbelt profile, without looking at the host.
//!
//! Of the rules that match, the last wins. But one that names an operation exactly beats any with
//! a `*`, so a rule and its exceptions name operations alike.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Plan;

const READ: &str = "file-read* process-exec";

pub struct Profile {
    pub text: String,
    /// The text calls each `P` and its index, so no file's name can be read as a rule.
    pub paths: Vec<PathBuf>,
}

impl Profile {
    pub fn new(plan: &Plan) -> Self {
        let mut profile = Self { text: include_str!("base.sb").into(), paths: Vec::new() };
        profile.hide(plan);
        profile.text += include_str!("devices.sb");
        profile.rule("allow file-read* file-write* file-ioctl", "literal", &plan.devices);
        profile.rule("allow file-read* file-write*", "subpath", &plan.writable);
        profile.protect(plan);

        // Not the workspace, where a program of the host's may listen, as git's monitor does.
        let temp = profile.filter("subpath", &plan.temp);
        profile.text += &format!(
            "(allow network-bind network-inbound (local unix-socket {temp}))\n\
             (allow network-outbound (remote unix-socket {temp}))\n"
        );
        profile
    }

    /// What `sandbox-exec` takes ahead of the program.
    pub fn into_arguments(self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.into()];
        for (index, path) in self.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("P{index}="));
            definition.push(path);
            arguments.extend(["-D".into(), definition]);
        }
        arguments.push("--".into());
        arguments
    }

    fn hide(&mut self, plan: &Plan) {
        // A folder sorts before what is in it, so the innermost decides, and open wins a tie.
        let hidden = plan.hidden.iter().map(|path| (path, false));
        let opened = plan.opened.iter().map(|path| (path, true));
        for (path, is_open) in BTreeSet::from_iter(hidden.chain(opened)) {
            let verdict = if is_open { "allow" } else { "deny" };
            self.rule(&format!("{verdict} {READ}"), "subpath", [path]);
        }
        // Programs look at each folder on the way to a file.
        let above = plan.opened.iter().flat_map(|path| path.ancestors().skip(1));
        let is_hidden = |folder: &&Path| plan.hidden.iter().any(|it| folder.starts_with(it));
        let on_the_way = BTreeSet::from_iter(above.filter(is_hidden));
        self.rule("allow file-read-metadata", "literal", on_the_way);
    }

    fn protect(&mut self, plan: &Plan) {
        self.rule("deny file-write*", "subpath", &plan.read_only);
        self.rule(&format!("deny {READ} file-write*"), "subpath", &plan.denied);

        // Rules go by name, so a second name or a renamed folder would escape them.
        let protected = || plan.denied.iter().chain(&plan.read_only);
        self.rule("deny file-link", "subpath", protected().chain(&plan.hidden));
        let git = plan.workspace.join(".git");
        let kept = protected().chain(&plan.writable).chain([&git]);
        let pinned = kept.flat_map(|path| path.ancestors()).filter(|it| plan.is_in_writable(it));
        self.rule("deny file-write-unlink", "literal", BTreeSet::from_iter(pinned));
    }

    fn rule(&mut self, head: &str, kind: &str, paths: impl IntoIterator<Item: AsRef<Path>>) {
        let filters = Vec::from_iter(paths.into_iter().map(|it| self.filter(kind, it.as_ref())));
        // With no filter, it would hold for every path.
        if !filters.is_empty() {
            self.text += &format!("({head} {})\n", filters.join(" "));
        }
    }

    fn filter(&mut self, kind: &str, path: &Path) -> String {
        let index = self.paths.iter().position(|it| it == path).unwrap_or_else(|| {
            self.paths.push(path.to_owned());
            self.paths.len() - 1
        });
        format!("({kind} (param \"P{index}\"))")
    }
}
