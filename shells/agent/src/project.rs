//! A project's own config, and what the user has decided about that project.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use flynn_core::{Capability, Containment, Limits, OnApproval};
use flynn_tree::ObjectId;
use serde::{Deserialize, Serialize};

use crate::settings::{DEFAULT_MAX_COST, DEFAULT_MAX_TOKENS};
use crate::{Agent, Config, Error, Home, relative_rule, resolve_rule, setup};

const CONFIG: &str = ".flynn/config.toml";

/// A project, as one user has it.
#[derive(Clone, Debug)]
pub struct Project {
    /// Its config file, with the text, if it has one: the nearest, up to the top of its repository.
    pub file: Option<(PathBuf, String)>,
    /// Whether the user has trusted that file, as it is now.
    pub is_trusted: bool,
    /// What the user has approved for it.
    pub approved: Vec<Capability>,
    config: Config,
    folder: String,
    home: Home,
}

/// Kept among flynn's own data, where nothing in the project can reach it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Standing {
    folder: String,
    /// The digest of the config that is trusted.
    trusted: Option<String>,
    approved: Vec<Capability>,
}

impl Project {
    /// Reads the project in `folder`.
    pub fn open(home: &Home, folder: &Path) -> Result<Self, Error> {
        let folder = crate::real_folder(folder)?;
        let top = flynn_workspace::repository_top(folder.as_ref());
        let is_users_own = |path: &Path| {
            path.canonicalize().ok() == home.config.join("config.toml").canonicalize().ok()
        };
        let found = (Path::new(&folder).ancestors().take_while(|it| it.starts_with(top)))
            .map(|holder| (holder, holder.join(CONFIG)))
            .find(|(_, path)| {
                path.symlink_metadata().is_ok() && !(path.exists() && is_users_own(path))
            });
        let standing = Standing::read(home, &folder)?;
        let (mut config, mut file) = (Config::default(), None);
        if let Some((holder, path)) = found {
            if !path.is_file() || path.canonicalize().is_ok_and(|real| !real.starts_with(top)) {
                return Err(Error::Config(format!(
                    "{} is not a file of the project",
                    path.display()
                )));
            }
            let text = flynn_workspace::read_text(&path).map_err(Error::config)?;
            config = text
                .parse()
                .map_err(|cause| Error::Config(format!("{}: {cause}", path.display())))?;
            for rule in [&mut config.allow, &mut config.ask, &mut config.deny].into_iter().flatten()
            {
                let whole = rule.with_path(|path| holder.join(path).to_string_lossy().into());
                *rule = relative_rule(&whole, &folder);
            }
            file = Some((path, text));
        }
        let is_trusted =
            file.as_ref().is_some_and(|(_, text)| standing.trusted == Some(digest(text)));
        Ok(Self {
            file,
            is_trusted,
            approved: standing.approved,
            config,
            folder,
            home: home.clone(),
        })
    }

    /// The user's config with the project's over it, and the keys of the project's that were not used.
    /// Until it is trusted, a project can only narrow what a run may do.
    pub fn over(&self, user: Config) -> (Config, Vec<&'static str>) {
        let (own, ignored) =
            if self.is_trusted { (self.config.clone(), Vec::new()) } else { self.narrowing(&user) };
        (Config { approved: self.approved.clone(), ..own }.or(user), ignored)
    }

    /// Trusts its config as it is now. A change to the file takes the trust away.
    pub fn trust(&self) -> Result<(), Error> {
        let trusted = self.file.as_ref().map(|(_, text)| digest(text));
        Standing::change(&self.home, &self.folder, |standing| standing.trusted = trusted)
    }

    /// Keeps rules for its runs, as an approval for the project does.
    pub fn approve(&self, rules: &[Capability]) -> Result<(), Error> {
        let rules = self.as_kept(rules);
        let agent = Agent::new(Config::default()).home(self.home.clone());
        let config = Config {
            allow: rules.clone(),
            cwd: Some(self.folder.clone().into()),
            ..Config::default()
        };
        // One that a run would refuse would stop them all.
        agent.configured(config.clone()).rehearse(Default::default(), Default::default())?;
        let bounds = setup::bounds(&agent, &config, self.folder.as_ref(), self.folder.as_ref());
        rules
            .iter()
            .filter(|rule| rule.path().is_some_and(|it| it.starts_with('/')))
            .try_for_each(|rule| bounds.check(rule))
            .map_err(Error::Config)?;
        approve(&self.home, &self.folder, rules)
    }

    /// Takes such rules away.
    pub fn disapprove(&self, rules: &[Capability]) -> Result<(), Error> {
        let gone = [rules.to_vec(), self.as_kept(rules)].concat();
        if !self.approved.iter().any(|rule| gone.contains(rule)) {
            return Err(Error::config("no such rule is approved for this project"));
        }
        Standing::change(&self.home, &self.folder, |it| {
            it.approved.retain(|rule| !gone.contains(rule))
        })
    }

    fn as_kept(&self, rules: &[Capability]) -> Vec<Capability> {
        rules
            .iter()
            .map(|rule| relative_rule(&resolve_rule(rule, self.folder.as_ref()), &self.folder))
            .collect()
    }

    /// Takes back the trust and every approval.
    pub fn forget(&self) -> Result<(), Error> {
        Standing::change(&self.home, &self.folder, |standing| *standing = Standing::default())
    }

    /// Names every key, so that a new one cannot be added without deciding this.
    fn narrowing(&self, user: &Config) -> (Config, Vec<&'static str>) {
        let Config {
            model,
            base_url,
            api_version,
            auth_header,
            reasoning_effort,
            context_window,
            max_output,
            price,
            verify,
            tools,
            autonomy,
            on_approval,
            allow,
            mut ask,
            deny,
            allow_write,
            pass_env,
            snapshots,
            sandbox,
            max_cost,
            max_tokens,
            max_turns,
            max_memory,
            max_processes,
            retries,
            check_retries,
            connect_timeout,
            idle_timeout,
            model_timeout,
            tool_timeout,
            check_timeout,
            cwd: _,
            dry_run: _,
            approved: _,
        } = self.config.clone();
        // To be asked about a path is to be offered it.
        let offers = ask
            .extract_if(.., |rule| {
                rule.path().is_some_and(|it| it.starts_with('/') || it.contains(".."))
            })
            .count();
        let never = [
            ("model", model.is_some()),
            ("base_url", base_url.is_some()),
            ("api_version", api_version.is_some()),
            ("auth_header", auth_header.is_some()),
            ("reasoning_effort", reasoning_effort.is_some()),
            ("context_window", context_window.is_some()),
            ("max_output", max_output.is_some()),
            ("price", price.is_some()),
            ("verify", verify.is_some()),
            ("allow", !allow.is_empty()),
            ("ask", offers > 0),
            ("allow_write", !allow_write.is_empty()),
            ("pass_env", !pass_env.is_empty()),
            ("snapshots", snapshots == Some(false)),
            ("sandbox", sandbox.is_some_and(|tier| tier != Containment::Full)),
        ];
        let mut ignored =
            Ignored(never.into_iter().filter_map(|(key, is_set)| is_set.then_some(key)).collect());
        let (usual, bounds, ms) =
            (Limits::default(), flynn_sandbox::Limits::default(), Duration::from_millis);
        let is_offered =
            |name: &String| user.tools.as_ref().is_none_or(|names| names.contains(name));
        let config = Config {
            tools: tools.map(|names| names.into_iter().filter(is_offered).collect()),
            autonomy: ignored.above("autonomy", autonomy, user.autonomy.unwrap_or_default()),
            on_approval: ignored.above(
                "on_approval",
                on_approval,
                user.on_approval.unwrap_or(OnApproval::Park),
            ),
            ask,
            deny,
            sandbox: sandbox.filter(|tier| *tier == Containment::Full),
            max_cost: ignored.above(
                "max_cost",
                max_cost,
                user.max_cost.unwrap_or(DEFAULT_MAX_COST),
            ),
            max_tokens: ignored.above(
                "max_tokens",
                max_tokens,
                user.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            ),
            max_turns: ignored.above("max_turns", max_turns, user.max_turns.unwrap_or(usual.turns)),
            max_memory: ignored.above(
                "max_memory",
                max_memory,
                user.max_memory.unwrap_or(bounds.most_memory()),
            ),
            max_processes: ignored.above(
                "max_processes",
                max_processes,
                user.max_processes.unwrap_or(bounds.most_processes()),
            ),
            retries: ignored.above("retries", retries, user.retries.unwrap_or(usual.retries)),
            check_retries: ignored.above(
                "check_retries",
                check_retries,
                user.check_retries.unwrap_or(usual.check_retries),
            ),
            connect_timeout: ignored.above(
                "connect_timeout",
                connect_timeout,
                user.connect_timeout.unwrap_or(ms(usual.connect_ms)),
            ),
            idle_timeout: ignored.above(
                "idle_timeout",
                idle_timeout,
                user.idle_timeout.unwrap_or(ms(usual.idle_ms)),
            ),
            model_timeout: ignored.above(
                "model_timeout",
                model_timeout,
                user.model_timeout.unwrap_or(ms(usual.model_ms)),
            ),
            tool_timeout: ignored.above(
                "tool_timeout",
                tool_timeout,
                user.tool_timeout.unwrap_or(ms(usual.tool_ms)),
            ),
            check_timeout: ignored.above(
                "check_timeout",
                check_timeout,
                user.check_timeout.unwrap_or(ms(usual.check_ms)),
            ),
            ..Config::default()
        };
        (config, ignored.0)
    }
}

struct Ignored(Vec<&'static str>);

impl Ignored {
    /// Gives `wanted`, unless it is above `most`.
    fn above<T: PartialOrd>(
        &mut self,
        key: &'static str,
        mut wanted: Option<T>,
        most: T,
    ) -> Option<T> {
        self.0.extend(wanted.take_if(|wanted| *wanted > most).map(|_| key));
        wanted
    }
}

/// Keeps approvals for later runs in `folder`.
pub(crate) fn approve(home: &Home, folder: &str, rules: Vec<Capability>) -> Result<(), Error> {
    Standing::change(home, folder, |standing| {
        standing.approved.retain(|rule| !rules.contains(rule));
        standing.approved.extend(rules);
    })
}

impl Standing {
    fn path(home: &Home, folder: &str) -> PathBuf {
        home.data.join("projects").join(digest(folder) + ".json")
    }

    fn read(home: &Home, folder: &str) -> Result<Self, Error> {
        let path = Self::path(home, folder);
        match flynn_workspace::read_text(&path) {
            Err(error) if error.is_not_found() => Ok(Self::default()),
            text => serde_json::from_str(&text.map_err(Error::config)?)
                .map_err(|cause| Error::Config(format!("{}: {cause}", path.display()))),
        }
    }

    fn change(home: &Home, folder: &str, change: impl FnOnce(&mut Self)) -> Result<(), Error> {
        let (holder, path) = (home.data.join("projects"), Self::path(home, folder));
        let failed = |cause: std::io::Error| {
            Error::Host(format!("cannot write {}: {cause}", path.display()))
        };
        // Two runs can save an approval at once.
        let lock =
            fs::create_dir_all(&holder).and_then(|()| fs::File::open(&holder)).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut standing = Self::read(home, folder)?;
        change(&mut standing);
        standing.folder = folder.into();
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(&holder)?;
            draft.write_all(&serde_json::to_vec_pretty(&standing)?)?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(failed)
    }
}

fn digest(text: &str) -> String {
    ObjectId::of(text.as_bytes()).to_string()
}
