//! What no grant can open.

use std::path::{Path, PathBuf};

use flynn_core::Capability;
use flynn_sandbox::Policy;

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
