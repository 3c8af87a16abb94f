//! A golden's files: from a run's snapshots to a commit and two patches, and from those to a folder.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use flynn_agent::{Agent, real_folder};
use flynn_core::Record;
use flynn_driver::{Log, RunId};
use flynn_replay::Timeline;
use flynn_sandbox::{Exit, TempFolder, Veil};
use flynn_tree::{Change, InMemory, Listing, Node, ObjectId, Objects, Omission};
use flynn_workspace::repository_top;

use crate::fixture::Files;
use crate::scrub::Scrubber;
use crate::{Error, Goldens, folder};

const GIT_TIMEOUT: Duration = Duration::from_secs(600);
/// Secrets live in small files.
const MOST_PRIVATE_BYTES: u64 = 64 << 10;
/// The same files and commits, whatever the user's git would do to them or run for them.
const PLAIN_GIT: &str = "-c core.autocrlf=false -c core.eol=lf -c core.hooksPath=/dev/null \
    -c commit.gpgsign=false -c user.name=flynn -c user.email=flynn@example.invalid";

/// How a golden keeps the files that its run began with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    /// As a commit of the golden's repository and a patch, or else whole.
    #[default]
    Commit,
    /// Whole, so that it needs no history.
    Whole,
    /// Not at all. It can be checked only as recorded.
    None,
}

/// A run's first snapshot and its last.
pub(crate) struct Trees<'a> {
    log: &'a dyn Log,
    objects: &'a dyn Objects,
    timeline: Timeline,
    first: ObjectId,
    last: ObjectId,
    /// The folder of goldens, where that is within the project.
    goldens: Option<PathBuf>,
}

impl<'a> Trees<'a> {
    pub fn of(
        log: &'a dyn Log,
        records: &[Record],
        goldens: Option<&Path>,
    ) -> Result<Option<Self>, Error> {
        let timeline = Timeline::of(records)?;
        let goldens = goldens.and_then(|folder| folder.canonicalize().ok()).and_then(|folder| {
            timeline
                .projects()
                .find_map(|project| Some(folder.strip_prefix(project).ok()?.to_owned()))
        });
        let span = timeline.moments().first().map(|it| it.after).zip(timeline.span());
        Ok(span.zip(log.archive()).map(|((first, (_, last)), objects)| Self {
            log,
            objects,
            timeline,
            first,
            last,
            goldens,
        }))
    }

    /// What the run changed.
    pub fn end(&self, scrubber: &Scrubber) -> Result<String, Error> {
        let mut secrets = self.timeline.secrets();
        secrets.learn_tree(self.objects, self.first)?;
        let mut changes = flynn_tree::changes(self.objects, self.first, self.last)?;
        secrets.hide(&mut changes);
        self.patch(changes, scrubber)
    }

    fn patch(&self, mut changes: Vec<Change>, scrubber: &Scrubber) -> Result<String, Error> {
        // Each golden would hold all those before it. Python's caches hold the time.
        changes.retain(|Change { path, .. }| {
            let is_golden = path.parent() == self.goldens.as_deref() && folder::is_own_file(path);
            !is_golden && path.iter().all(|name| name != "__pycache__")
        });
        for node in changes.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]) {
            if let Some(Node::Link { target, .. }) = node {
                *target = scrubber.text(&String::from_utf8_lossy(target)).into();
            }
        }
        Ok(flynn_tree::text_patch(&scrubber.over(self.objects), &changes)?)
    }
}

/// Visits the ordinary files that a run began with.
pub(crate) fn public_contents(
    objects: &dyn Objects,
    timeline: &Timeline,
    mut visit: impl FnMut(&[u8]),
) -> Result<(), Error> {
    let objects = InMemory::over(objects);
    let Some(first) = timeline.moments().first() else { return Ok(()) };
    for change in flynn_tree::changes(&objects, Listing::default().save(&objects)?, first.after)? {
        if let Some(Node::File { content, private: false, .. }) = change.after {
            visit(&objects.get(content)?);
        }
    }
    Ok(())
}

/// Visits each version of the ignored and secret files that a run had.
pub(crate) fn private_contents(
    objects: &dyn Objects,
    timeline: &Timeline,
    mut visit: impl FnMut(&[u8]),
) -> Result<(), Error> {
    let objects = InMemory::over(objects);
    let mut before = Listing::default().save(&objects)?;
    for moment in timeline.moments().iter().filter(|moment| moment.is_whole()) {
        for change in flynn_tree::changes(&objects, before, moment.after)? {
            if let Some(Node::File {
                content, size: ..=MOST_PRIVATE_BYTES, private: true, ..
            }) = change.after
            {
                visit(&objects.get(content)?);
            }
        }
        before = moment.after;
    }
    Ok(())
}

pub(crate) fn record(
    goldens: &Goldens,
    trees: &Trees<'_>,
    run: RunId,
    keep: Keep,
    scrubber: &Scrubber,
) -> Result<Files, Error> {
    let objects = InMemory::over(trees.objects);
    let omitted = flynn_tree::omissions(&objects, trees.first)?;
    let base = match keep {
        Keep::Commit => commit_tree(goldens, trees, run, &omitted)?,
        Keep::Whole | Keep::None => None,
    };
    let (commit, folder, tree) = match base {
        Some((commit, folder, tree)) => (Some(commit), folder, tree),
        None => (None, String::new(), Listing::default().save(&objects)?),
    };
    let borrowed = omitted.iter().filter(|(_, why)| {
        matches!(why, Omission::Dependencies | Omission::TooLarge | Omission::OverLimit)
    });
    let branch = head(&omitted).and_then(|head| Some(head.split_once(' ')?.0.to_owned()));
    Ok(Files {
        branch: branch.filter(|_| commit.is_some()),
        commit,
        folder,
        borrows: borrowed.map(|(path, _)| path.to_string_lossy().into()).collect(),
        start: trees.patch(flynn_tree::changes(&objects, tree, trees.first)?, scrubber)?,
        end: trees.end(scrubber)?,
    })
}

/// The commit that the run began from, the project's place in it, and a snapshot of that. `None` if
/// the goldens' repository has no such commit.
fn commit_tree(
    goldens: &Goldens,
    trees: &Trees<'_>,
    run: RunId,
    omitted: &[(PathBuf, Omission)],
) -> Result<Option<(String, String, ObjectId)>, Error> {
    let Some(top) = repository(goldens) else { return Ok(None) };
    let project = Path::new(trees.timeline.projects().next().unwrap_or_default());
    let (revision, folder) = match (
        head(omitted).and_then(|head| head.rsplit(' ').next()),
        project.strip_prefix(&top),
    ) {
        (Some(head), _) => (head, Path::new("")),
        (None, Ok(folder)) => ("HEAD", folder),
        (None, Err(_)) => return Ok(None),
    };
    let scratch = Scratch::new()?;
    let (top_name, revision) = (quote(&top)?, quote(format!("{revision}^{{commit}}"))?);
    let found =
        scratch.git(&goldens.agent, &format!("-C {top_name} rev-parse -q --verify {revision}"))?;
    let Some(commit) = found.ok().and_then(|it| it.lines().last().map(String::from)) else {
        return Ok(None);
    };
    scratch.check_out(&goldens.agent, &top, &commit, None)?;
    let copy = scratch.top().join(folder);
    fs::create_dir_all(&copy).map_err(Error::files)?;
    let tree =
        flynn_agent::snapshot(trees.log, run, real_folder(&copy)?.as_ref(), &Default::default())?;
    Ok(Some((commit, folder.to_string_lossy().into(), tree)))
}

/// The branch and commit that the project had checked out.
fn head(omitted: &[(PathBuf, Omission)]) -> Option<&str> {
    omitted.iter().find_map(|(path, why)| match why {
        Omission::Git { head } if path == ".git" => Some(head.as_str()),
        _ => None,
    })
}

/// The top of the repository that holds the goldens, or will.
fn repository(goldens: &Goldens) -> Option<PathBuf> {
    let folder = std::path::absolute(&goldens.folder.0).ok()?;
    let existing = folder.ancestors().find_map(|folder| folder.canonicalize().ok())?;
    Some(repository_top(&existing).to_owned()).filter(|top| top.join(".git").exists())
}

/// A private folder for one live run. It is removed with all in it.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self, Error> {
        let folder =
            tempfile::Builder::new().prefix("flynn-golden-").tempdir().map_err(Error::files)?;
        let scratch = Self(real_folder(&folder.keep())?.into());
        ["project", "temp"].iter().try_for_each(|name| scratch.folder(name).map(drop))?;
        Ok(scratch)
    }

    /// Makes a folder in it.
    pub fn folder(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.0.join(name);
        fs::create_dir_all(&path).map(|()| path).map_err(Error::files)
    }

    fn top(&self) -> PathBuf {
        self.0.join("project")
    }

    /// Where the project is, once [filled](Self::fill).
    pub fn project(&self, files: &Files) -> PathBuf {
        self.top().join(&files.folder).components().collect()
    }

    /// Makes the starting files. The veil keeps a command from passing on today's in their place.
    pub fn fill(
        &self,
        goldens: &Goldens,
        files: &Files,
        start: &str,
    ) -> Result<Option<Veil>, Error> {
        let is_inside = |path: &String| {
            Path::new(path).components().all(|it| matches!(it, Component::Normal(_)))
        };
        if let Some(path) = files.borrows.iter().chain([&files.folder]).find(|it| !is_inside(it)) {
            return Err(Error::Invalid(format!("`{path}` is not a path within the project")));
        }
        let original = match &files.commit {
            Some(commit) => {
                let top = repository(goldens).ok_or_else(|| {
                    Error::Invalid(format!(
                        "it starts from commit {commit}, but is not in a git repository"
                    ))
                })?;
                self.check_out(&goldens.agent, &top, commit, files.branch.as_deref())?;
                top.join(&files.folder).components().collect()
            }
            None => PathBuf::from(real_folder(&goldens.project())?),
        };
        if !start.is_empty() {
            fs::write(self.0.join("temp/start.patch"), start).map_err(Error::files)?;
            let folder = if files.folder.is_empty() {
                String::new()
            } else {
                format!("--directory {}", quote(&files.folder)?)
            };
            self.git(
                &goldens.agent,
                &format!("apply --whitespace=nowarn {folder} \"$TMPDIR/start.patch\""),
            )?
            .map_err(|said| Error::Files(format!("its starting files cannot be made: {said}")))?;
        }
        let copy = self.project(files);
        // The commit or the patch could have made it a link to anywhere.
        if copy.ancestors().take_while(|it| *it != self.0).any(Path::is_symlink) {
            return Err(Error::Invalid(format!("`{}` is a link", files.folder)));
        }
        fs::create_dir_all(&copy).map_err(Error::files)?;
        let lendable = |path: &String| match original.join(path).symlink_metadata().ok()? {
            found if found.is_dir() => Some((PathBuf::from(path), Omission::Dependencies)),
            found => (found.len() > MOST_PRIVATE_BYTES).then(|| (path.into(), Omission::TooLarge)),
        };
        let borrows: Vec<_> = files.borrows.iter().filter_map(lendable).collect();
        flynn_workspace::lend(&original, &copy, &borrows).map_err(Error::files)?;
        let except = borrows
            .iter()
            .map(|(path, _)| original.join(path))
            .chain([original.join(".git")])
            .collect();
        Ok((files.commit.is_some() || !borrows.is_empty())
            .then_some(Veil { folder: original, except }))
    }

    fn check_out(
        &self,
        agent: &Agent,
        repository: &Path,
        commit: &str,
        branch: Option<&str>,
    ) -> Result<(), Error> {
        if commit.is_empty() || !commit.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Error::Invalid(format!("`{commit}` is not the hash of a commit")));
        }
        let clone =
            format!("clone -q --shared --no-checkout {PLAIN_GIT} -- {} .", quote(repository)?);
        self.git(agent, &clone)?
            .map_err(|said| Error::Files(format!("cannot copy the repository: {said}")))?;
        // The run's commands may name any branch.
        _ = self.git(agent, "fetch -q --update-head-ok origin '+refs/heads/*:refs/heads/*'")?;
        let onto = branch
            .map_or(Ok("--detach".into()), |name| quote(name).map(|name| format!("-B {name}")))?;
        self.git(agent, &format!("checkout -q -f {onto} {commit}"))?.map(drop).map_err(|said| {
            Error::Files(format!(
                "cannot check out commit {commit}; fetch the whole history, or add the golden with --files whole: {said}"
            ))
        })
    }

    /// Runs git in the sandbox. Either way, the inner result is what it printed.
    fn git(&self, agent: &Agent, arguments: &str) -> Result<Result<String, String>, Error> {
        let shell = agent.shell(&self.top(), &self.0.join("temp"))?;
        // A repository around the scratch folder must not be taken for the project's.
        let command = format!("GIT_CEILING_DIRECTORIES={} git {arguments}", quote(&self.0)?);
        let timeout = async { _ = smol::Timer::after(GIT_TIMEOUT).await };
        let finished = smol::block_on(shell.run(&command, &Default::default(), timeout))
            .map_err(Error::files)?;
        let said = finished.output.text.trim().to_owned();
        Ok(if finished.exit == Exit::Code(0) { Ok(said) } else { Err(said) })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = TempFolder::open(&self.0).map(TempFolder::discard);
    }
}

fn quote(word: impl AsRef<Path>) -> Result<String, Error> {
    Ok(shlex::try_quote(&word.as_ref().to_string_lossy()).map_err(Error::files)?.into())
}
