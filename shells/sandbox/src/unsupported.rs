//! Lets a host compile for a system that has no sandbox, and refuse at run time.

#![expect(missing_docs, reason = "the methods mirror the Linux shell's and cannot be called")]

use std::convert::Infallible;

use crate::{Finished, Job, JobId, JobState, Output, Policy, SandboxError};

/// Cannot be made on this system.
pub struct Shell(Infallible);

impl Shell {
    /// Always fails.
    pub fn new(_: Policy) -> Result<Self, SandboxError> {
        Err(SandboxError::Unavailable {
            reason: "the sandbox needs Linux",
            fix: "Run flynn in a Linux container or virtual machine, or under WSL 2",
        })
    }

    pub async fn run(
        &self,
        _: &str,
        _: impl Future<Output = ()> + Send,
    ) -> Result<Finished, SandboxError> {
        match self.0 {}
    }

    pub async fn start_job(&self, _: &str) -> Result<JobId, SandboxError> {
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
