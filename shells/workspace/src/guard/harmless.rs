//! The allow lists: what cannot make git run a program.

use std::path::Path;

use bstr::ByteSlice;

use crate::git::config::Setting;
use crate::git::folders::as_path;

/// Harmless whatever their values.
const SETTINGS: &str = "\
    author.email author.name committer.email committer.name user.email user.name user.useconfigonly \
    branch.*.description branch.*.gh-merge-base branch.*.merge branch.*.rebase \
    branch.*.vscode-merge-base branch.autosetupmerge branch.autosetuprebase branch.sort \
    checkout.defaultremote color.ui commit.gpgsign commit.verbose \
    core.abbrev core.autocrlf core.bare core.commitgraph core.compression core.eol core.filemode \
    core.ignorecase core.logallrefupdates core.longpaths core.precomposeunicode core.quotepath \
    core.repositoryformatversion core.safecrlf core.sparsecheckout core.sparsecheckoutcone \
    core.symlinks core.untrackedcache core.whitespace \
    diff.algorithm diff.renames \
    extensions.objectformat extensions.refstorage extensions.relativeworktrees \
    extensions.worktreeconfig fetch.prune gc.auto index.sparse index.version init.defaultbranch \
    lfs.*.access lfs.repositoryformatversion maintenance.auto merge.conflictstyle merge.ff \
    pull.ff pull.rebase push.autosetupremote push.default push.followtags \
    rebase.autosquash rebase.autostash rebase.updaterefs receive.denynonfastforwards \
    remote.*.fetch remote.*.gh-resolved remote.*.partialclonefilter remote.*.promisor \
    remote.*.prune remote.*.tagopt rerere.autoupdate rerere.enabled \
    submodule.*.active submodule.*.branch submodule.*.shallow submodule.active tag.gpgsign tag.sort";

/// Harmless with an ordinary URL, or a remote's name.
const ADDRESSES: &str = "branch.*.pushremote branch.*.remote remote.*.pushurl remote.*.url \
    remote.pushdefault submodule.*.url";

const UPDATES: &str = "checkout merge none rebase";
const STRATEGIES: &str = "octopus ort ours recursive resolve subtree";
const SCHEMES: &str = "git http https ssh";
const TODO_COMMANDS: &str = "b break d drop e edit f fixup l label m merge noop p pick r reword \
    s squash t reset u update-ref";

pub fn is_harmless(setting: &Setting) -> bool {
    let (name, value) = (setting.name.pattern(), setting.value.as_deref().unwrap_or_default());
    is_among(&name, SETTINGS)
        || name == ["advice.", &setting.name.key].concat()
        || is_among(&name, ADDRESSES) && (local_path(value).is_some() || is_network_url(value))
        || name == "submodule.*.update" && is_among(value, UPDATES)
}

pub fn is_builtin_strategy(name: &[u8]) -> bool {
    is_among(name.strip_suffix(b"\n").unwrap_or(name), STRATEGIES)
}

pub fn is_harmless_todo(line: &[u8]) -> bool {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.next().is_none_or(|word| word.starts_with(b"#") || is_among(word, TODO_COMMANDS))
}

/// The path, if git would take this URL for one.
pub fn local_path(url: &[u8]) -> Option<&Path> {
    // Git decodes the escapes in a `file:` URL.
    let in_url =
        url.strip_prefix(b"file://").filter(|it| it.starts_with(b"/") && !it.contains(&b'%'));
    let path = in_url.unwrap_or(url);
    let is_plain = path.first().is_some_and(|first| *first != b'-')
        && !path.iter().any(|byte| *byte == b':' || byte.is_ascii_control());
    is_plain.then(|| as_path(path))
}

/// Any other scheme, like `helper::address`, names a program. A host is passed to `ssh`.
fn is_network_url(url: &[u8]) -> bool {
    let (authority, path) = match url.split_once_str("://") {
        Some((scheme, rest)) if is_among(scheme, SCHEMES) => {
            rest.split_once_str("/").unwrap_or((rest, b""))
        }
        Some(_) => return false,
        None => url.split_once_str(":").unwrap_or_default(),
    };
    let is_plain = |text: &[u8], others: &[u8]| {
        text.iter().all(|byte| byte.is_ascii_alphanumeric() || others.contains(byte))
    };
    authority.split_str("@").all(|part| part.first().is_some_and(u8::is_ascii_alphanumeric))
        && is_plain(authority, b"-._:@")
        && is_plain(path, b"-._/~+%@")
        && !path.starts_with(b"-")
}

fn is_among(word: impl AsRef<[u8]>, words: &str) -> bool {
    words.split(' ').any(|listed| listed.as_bytes() == word.as_ref())
}
