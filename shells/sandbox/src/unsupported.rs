//! Lets a host compile for a system that has no sandbox, and refuse at run time.

#![expect(missing_docs, reason = "the methods mirror the Linux shell's and cannot be called")]

use std::convert::Infallible;
use std::net::TcpListener;
use std::path::Path;

use crate::{
    Detour, Extras, Finished, Job, JobId, JobState, Output, Policy, Probe, Refusal, SandboxError,
    Tier,
};

const UNAVAILABLE: SandboxError = SandboxError::Unavailable {
    reason: "the sandbox needs Linux or macOS",
    fix: "Run flynn in a Linux container or virtual machine, or under WSL 2",
};

pub fn probe() -> Probe {
    let to_improve = Some(UNAVAILABLE.to_string());
    Probe { best: None, enforced: Vec::new(), not_enforced: Vec::new(), to_improve }
}

/// Cannot be made on this system.
pub struct Shell(Infallible);

impl Shell {
    /// Always fails.
    pub fn new(_: Policy) -> Result<Self, SandboxError> {
        Err(UNAVAILABLE)
    }

    pub fn tier(&self) -> Tier {
        match self.0 {}
    }

    pub fn has_sockets(&self) -> bool {
        match self.0 {}
    }

    pub fn take_proxy_listener(&self) -> Option<TcpListener> {
        match self.0 {}
    }

    pub fn allow_proxy(&self, _: u16) {
        match self.0 {}
    }

    pub fn set_detour(&self, _: Detour) {
        match self.0 {}
    }

    pub fn refusal(&self, _: &Path, _: &Extras) -> Option<Refusal> {
        match self.0 {}
    }

    pub async fn run(
        &self,
        _: &str,
        _: &Extras,
        _: impl Future<Output = ()> + Send,
    ) -> Result<Finished, SandboxError> {
        match self.0 {}
    }

    pub async fn start_job(&self, _: &str, _: &Extras) -> Result<JobId, SandboxError> {
        match self.0 {}
    }

    pub fn jobs(&self) -> Vec<Job> {
        match self.0 {}
    }

    pub fn has_background(&self) -> bool {
        match self.0 {}
    }

    pub fn read_job(&self, _: JobId) -> Option<(JobState, Output)> {
        match self.0 {}
    }

    pub async fn stop_job(&self, _: JobId) -> Option<(JobState, Output)> {
        match self.0 {}
    }

    pub async fn stop_all(&self) {
        match self.0 {}
    }
}
