//! What the host works out from a plan, for the supervisor to apply to each command.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::{env, io};

use super::ids::Ids;
use super::layout::Layout;
use super::shim::Shim;
use super::store::Store;
use super::{could_not, ruleset};
use crate::{Extras, Plan, Policy, SandboxError, Tier};

pub struct Confinement {
    pub plan: Plan,
    /// For a command with no extra paths.
    pub usual: Arc<Rules>,
    pub full: Option<Full>,
    _shim: Option<Shim>,
}

/// What only the full tier has.
pub struct Full {
    pub ids: Ids,
    /// Those that last for the run.
    pub mounts: Vec<u8>,
    layout: Layout,
}

/// What confines one command.
#[derive(Default)]
pub struct Rules {
    pub ruleset: Option<OwnedFd>,
    pub mounts: Vec<u8>,
}

impl Confinement {
    pub fn new(policy: &Policy) -> Result<Self, SandboxError> {
        let mut plan = Plan::new(policy, env::vars_os())?;
        if plan.tier == Tier::Basic {
            // It makes a new terminal. The broker opens the other end, since /dev/pts is closed.
            plan.devices.extend(Path::new("/dev/ptmx").canonicalize());
        }
        let mut usual = Rules { ruleset: ruleset_for(&plan)?, mounts: Vec::new() };
        let (mut full, mut shim) = (None, None);
        if plan.tier == Tier::Basic {
            shim = Shim::install(&mut plan).map_err(could_not("write in the temp folder"))?;
        }
        if plan.tier == Tier::Full {
            let ids = Ids::of_host().map_err(could_not("read its user's ids"))?;
            let store = Store::open(&plan.temp, ids.foreign_group)
                .map_err(could_not("keep its files in the temp folder"))?;
            let layout = Layout::new(&plan, store);
            usual.mounts = layout.for_command(&plan);
            let mounts = layout.for_run(&plan, policy.limits.most_memory());
            full = Some(Full { ids, mounts, layout });
        }
        Ok(Self { plan, usual: Arc::new(usual), full, _shim: shim })
    }

    pub fn rules(&self, extras: &Extras) -> Result<Arc<Rules>, SandboxError> {
        let layout = self.full.as_ref().map(|full| &full.layout);
        let is_usual = extras.writable.is_empty()
            && extras.readable.is_empty()
            && !layout.is_some_and(|layout| layout.varies(&self.plan));
        if is_usual || self.plan.tier == Tier::Unconfined {
            return Ok(self.usual.clone());
        }
        let wider = self.plan.widened(extras)?;
        let mounts = layout.map(|layout| layout.for_wider_command(&self.plan, &wider));
        Ok(Arc::new(Rules { ruleset: ruleset_for(&wider)?, mounts: mounts.unwrap_or_default() }))
    }

    /// A command's variables, each as `name=value` and a NUL.
    pub fn env(&self, extras: &Extras) -> Result<Vec<u8>, SandboxError> {
        let is_valid = |(name, value): &(String, String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        if !extras.env.iter().all(is_valid) {
            return Err(could_not("set a variable")(io::ErrorKind::InvalidInput));
        }
        let is_replaced = |name: &OsStr| extras.env.iter().any(|(extra, _)| name == &**extra);
        let usual = self.plan.env.iter().filter(|(name, _)| !is_replaced(name));
        let usual = usual.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let extra = extras.env.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let parts = usual.chain(extra).flat_map(|(name, value)| [name, b"=", value, b"\0"]);
        Ok(parts.collect::<Vec<_>>().concat())
    }
}

/// Fails if the plan asks for more than its tier can do.
fn ruleset_for(plan: &Plan) -> Result<Option<OwnedFd>, SandboxError> {
    let mut protected = plan.denied.iter().chain(&plan.read_only);
    let unenforceable = match plan.tier {
        Tier::Full => None,
        // Landlock cannot take something out of a folder that it allows.
        Tier::Basic => protected.find(|path| {
            plan.is_in_writable(path) || plan.writable.iter().any(|root| root.starts_with(path))
        }),
        Tier::Unconfined | Tier::Seatbelt => protected.next(),
    };
    if let Some(path) = unenforceable {
        return Err(SandboxError::Unenforceable { path: path.clone(), tier: plan.tier });
    }
    (plan.tier != Tier::Unconfined).then(|| ruleset::for_command(plan)).transpose()
}
