//! A run's commands: the shell, its proxy, and what the rules let each of them reach.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flynn_core::{Capability, Containment, Rules};
use flynn_net::{Exposure, HostRule, Hosts, Lease, Listener, Proxy, Why};
use flynn_sandbox::{Detour, Extras, Finished, JobId, Policy, Refusal, SandboxError, Shell, Tier};

use crate::{Error, resolve_rule, rules};

/// The paths that a run must not reach, whatever it is granted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// Without any grant's paths.
    pub(crate) policy: Policy,
    /// flynn's own folders, which are among the policy's hidden ones.
    pub(crate) own: Vec<PathBuf>,
}

impl Bounds {
    /// A credential can be opened by name, but never by a grant of a folder above it.
    pub(crate) fn check(&self, granted: &Capability) -> Result<(), String> {
        match granted {
            Capability::Write(path) => {
                let policy = Policy { writable: vec![path.into()], ..self.policy.clone() };
                policy.check().map_err(|cause| cause.to_string())
            }
            Capability::Read(path) => {
                let real = |it: &PathBuf| {
                    flynn_workspace::real_path("/".as_ref(), it).unwrap_or(it.clone())
                };
                let is_own = |it: &PathBuf| Path::new(path).starts_with(it) || it.starts_with(path);
                let is_below = |it: &PathBuf| it.starts_with(path) && it != Path::new(path);
                // Through these, the runtime's own file tools would read its memory and environment.
                let kernel = ["/proc", "/dev"].map(PathBuf::from);
                let own = self.own.iter().map(real).chain(kernel).find(is_own);
                match own.or_else(|| self.policy.hidden.iter().map(real).find(is_below)) {
                    Some(hidden) => Err(format!(
                        "{path} cannot be granted, since {} must stay hidden",
                        hidden.display()
                    )),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

pub(crate) struct Sandbox {
    pub(crate) shell: Shell,
    pub(crate) bounds: Bounds,
    /// `None` for an unconfined run, which has the host's network.
    proxy: Option<(Proxy, Option<Lease>)>,
    rules: Mutex<Rules>,
}

/// A command that has ended, and what it was denied.
pub(crate) struct Ran {
    pub(crate) finished: Finished,
    /// Each as the grant that would allow it.
    pub(crate) denied: Vec<Capability>,
    /// What no grant would allow, in words.
    pub(crate) forbidden: Vec<String>,
}

impl Sandbox {
    /// `listeners` is the folder in which listeners are listed.
    pub(crate) fn new(
        bounds: Bounds,
        policy: Policy,
        rules: &Rules,
        listeners: Option<&Path>,
    ) -> Result<Self, Error> {
        let shell = Shell::new(policy).map_err(Error::host)?;
        let listener = match shell.take_proxy_listener() {
            Some(inside) => Some((inside, None)),
            None if shell.tier() == Tier::Unconfined => None,
            None => {
                let address = (std::net::Ipv4Addr::LOCALHOST, 0).into();
                let bound = Listener::bind(address, Exposure::Loopback, "a run's proxy", listeners);
                let (listener, lease) = bound.map_err(Error::host)?.split();
                shell.allow_proxy(listener.local_addr().map_err(Error::host)?.port());
                Some((listener, Some(lease)))
            }
        };
        let serve =
            |(listener, lease)| Proxy::serve(listener, hosts(rules, &[])).map(|it| (it, lease));
        let proxy = listener.map(serve).transpose().map_err(Error::host)?;
        if let Some((proxy, _)) = &proxy {
            shell.set_detour(Detour {
                port: proxy.address().port(),
                open: Box::new(proxy.opener()),
            });
        }
        Ok(Self { shell, bounds, proxy, rules: Mutex::new(rules.clone()) })
    }

    pub(crate) fn containment(&self) -> Containment {
        match self.shell.tier() {
            Tier::Unconfined => Containment::Unconfined,
            Tier::Basic => Containment::Basic,
            Tier::Seatbelt => Containment::Seatbelt,
            Tier::Full => Containment::Full,
        }
    }

    /// What lets a command use the proxy.
    pub(crate) fn credential(&self) -> Option<&str> {
        self.proxy().map(Proxy::credential)
    }

    pub(crate) fn set_rules(&self, rules: &Rules) {
        *self.rules() = rules.clone();
        self.open_hosts(&[]);
    }

    /// `once` holds for as long as this command runs.
    pub(crate) async fn run(
        &self,
        command: &str,
        once: &[Capability],
        stop: impl Future<Output = ()> + Send,
    ) -> Result<Ran, SandboxError> {
        let (extras, widens) = (self.extras(once), !once.is_empty());
        widens.then(|| self.open_hosts(once));
        let finished = self.shell.run(command, &extras, stop).await;
        widens.then(|| self.open_hosts(&[]));
        Ok(self.judge(finished?, &extras))
    }

    /// Of `once`, only the paths hold.
    pub(crate) async fn start_job(
        &self,
        command: &str,
        once: &[Capability],
    ) -> Result<JobId, SandboxError> {
        self.shell.start_job(command, &self.extras(once)).await
    }

    /// Finds what was denied in a job's output, as [`run`](Self::run) does in a command's.
    pub(crate) fn judge_job(&self, finished: Finished) -> Ran {
        self.judge(finished, &self.extras(&[]))
    }

    /// The kernel does not say what it denied. The command's own words do, and the policy confirms them.
    fn judge(&self, finished: Finished, extras: &Extras) -> Ran {
        let (mut denied, mut forbidden) = (Vec::new(), Vec::new());
        for named in flynn_commands::refused_paths(&finished.output.text) {
            let read = resolve_rule(&Capability::Read(named), &self.bounds.policy.workspace);
            let path = Path::new(read.path().unwrap_or_default());
            let text = |path: &Path| path.to_string_lossy().into_owned();
            let grants = match self.shell.refusal(path, extras) {
                None => continue,
                Some(Refusal::Denied(_)) => Vec::new(),
                Some(Refusal::Hidden(_)) => vec![read.clone()],
                Some(Refusal::ReadOnly) => {
                    // The folder that it would go in, or else a new one there.
                    let places = Vec::from_iter(path.ancestors());
                    let existing = places.iter().position(|it| it.exists()).unwrap_or(0);
                    places[existing.saturating_sub(1)..=existing]
                        .iter()
                        .rev()
                        .map(|it| Capability::Write(text(it)))
                        .collect()
                }
            };
            let is_denied = |grant: &Capability| {
                self.rules()
                    .deny
                    .0
                    .iter()
                    .filter_map(Capability::path)
                    .any(|root| Path::new(grant.path().unwrap_or_default()).starts_with(root))
            };
            match grants
                .into_iter()
                .find(|grant| self.bounds.check(grant).is_ok() && !is_denied(grant))
            {
                Some(grant) if denied.contains(&grant) => {}
                Some(grant) => denied.push(grant),
                None => forbidden.push(text(path)),
            }
        }
        for refused in self.proxy().iter().flat_map(|proxy| proxy.take_denied()) {
            match refused.why {
                why if why == Why::DenyRule || refused.rule.is_perilous() => {
                    forbidden.push(refused.rule.to_string())
                }
                _ => denied.push(Capability::Host(refused.rule.to_string())),
            }
        }
        Ran { finished, denied, forbidden }
    }

    fn extras(&self, once: &[Capability]) -> Extras {
        let mut extras = Extras {
            env: self.proxy().map(Proxy::variables).unwrap_or_default(),
            ..Extras::default()
        };
        let (rules, workspace) = (self.rules(), &self.bounds.policy.workspace);
        for granted in rules.given().chain(once) {
            let is_outside =
                granted.path().is_some_and(|path| !Path::new(path).starts_with(workspace));
            // One that a link has replaced leads to what was never granted.
            if !is_outside || !rules::is_in_place(granted) || self.bounds.check(granted).is_err() {
                continue;
            }
            match granted {
                Capability::Read(path) => extras.readable.push(path.into()),
                Capability::Write(path)
                    if Path::new(path).exists() || std::fs::create_dir_all(path).is_ok() =>
                {
                    extras.writable.push(path.into());
                }
                _ => {}
            }
        }
        extras
    }

    fn open_hosts(&self, once: &[Capability]) {
        self.proxy().inspect(|proxy| proxy.set_hosts(hosts(&self.rules(), once)));
    }

    fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref().map(|(proxy, _)| proxy)
    }

    fn rules(&self) -> MutexGuard<'_, Rules> {
        self.rules.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn hosts(rules: &Rules, once: &[Capability]) -> Hosts {
    let parse = |rule: &Capability| match rule {
        Capability::Host(text) => text.parse::<HostRule>().ok(),
        _ => None,
    };
    Hosts {
        allow: rules
            .given()
            .chain(once)
            .filter_map(parse)
            .flat_map(HostRule::with_aliases)
            .collect(),
        deny: rules.deny.0.iter().filter_map(parse).flat_map(HostRule::with_aliases).collect(),
    }
}

impl Ran {
    /// What the model should know besides the output, a line each.
    pub(crate) fn notes(&self) -> String {
        let mut notes = String::new();
        if let Some(exceeded) = &self.finished.exceeded {
            notes += &format!("\n[{exceeded}]");
        }
        if !self.denied.is_empty() {
            let rules = serde_json::json!(Vec::from_iter(self.denied.iter().map(crate::rule_text)));
            notes += &format!(
                "\n[The sandbox denied it something. If that is needed, ask the user by calling bash with \"allow\": {rules}]"
            );
        }
        if !self.forbidden.is_empty() {
            notes += &format!(
                "\n[The sandbox denied it this, which cannot be granted: {}]",
                self.forbidden.join(", ")
            );
        }
        notes
    }
}
