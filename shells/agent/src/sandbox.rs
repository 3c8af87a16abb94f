//! A run's commands: the shell, its proxy, and what the rules let each of them reach.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flynn_core::{Capability, Containment, Rules};
use flynn_net::{Exposure, HostRule, Hosts, Lease, Listener, Proxy};
use flynn_sandbox::{Detour, Extras, Finished, JobId, Policy, SandboxError, Shell, Tier};

use crate::bounds::Bounds;
use crate::denials::{Judge, Ran};
use crate::{Error, rules};

pub(crate) struct Sandbox {
    pub(crate) shell: Shell,
    pub(crate) bounds: Bounds,
    /// `None` for an unconfined run, which has the host's network.
    proxy: Option<(Proxy, Option<Lease>)>,
    rules: Mutex<Rules>,
    /// The folders that were made for grants, the outermost first.
    made: Mutex<Vec<PathBuf>>,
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
        Ok(Self { shell, bounds, proxy, rules: Mutex::new(rules.clone()), made: Mutex::default() })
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
        if !self.shell.has_background() {
            self.remove_unused_folders();
        }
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

    fn judge(&self, finished: Finished, extras: &Extras) -> Ran {
        let hosts = self.proxy().map(Proxy::take_denied).unwrap_or_default();
        Judge { shell: &self.shell, bounds: &self.bounds, rules: &self.rules(), extras }
            .ran(finished, hosts)
    }

    /// One that is still empty may stand where a file belongs.
    fn remove_unused_folders(&self) {
        let made = std::mem::take(&mut *self.made.lock().unwrap_or_else(PoisonError::into_inner));
        made.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
    }

    /// Whether the path is there now. Only a folder can be opened to a command before it is used.
    fn make_if_missing(&self, path: &Path) -> bool {
        let missing =
            Vec::from_iter(path.ancestors().take_while(|it| it.symlink_metadata().is_err()));
        self.made
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(missing.iter().rev().map(PathBuf::from));
        missing.is_empty() || fs::create_dir_all(path).is_ok()
    }

    fn extras(&self, once: &[Capability]) -> Extras {
        let mut extras = Extras {
            env: self.proxy().map(Proxy::variables).unwrap_or_default(),
            ..Extras::default()
        };
        let (rules, workspace) = (self.rules(), &self.bounds.policy.workspace);
        extras.leaves_nothing =
            once.iter().any(|it| it.path().is_some() && rules.given().all(|rule| rule != it));
        for granted in rules.given().chain(once) {
            let is_outside =
                granted.path().is_some_and(|path| !Path::new(path).starts_with(workspace));
            // One that a link has replaced leads to what was never granted.
            if !is_outside || !rules::is_in_place(granted) || self.bounds.check(granted).is_err() {
                continue;
            }
            match granted {
                Capability::Read(path) => extras.readable.push(path.into()),
                Capability::Write(path) if self.make_if_missing(path.as_ref()) => {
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

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.remove_unused_folders();
    }
}
