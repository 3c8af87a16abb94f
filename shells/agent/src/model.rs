//! What the runtime needs of a model.

use flynn_core::{Delta, Request, Response};

use crate::{BoxFuture, Stop};

/// A model that a host brings. [`Config`](crate::Config) gives its price and limits.
pub trait Model: Send + Sync {
    /// The name under which runs record it.
    fn name(&self) -> String;

    /// Makes one attempt. A failure is a [`Response`] too; retrying is the runtime's business.
    fn respond<'a>(&'a self, call: ModelCall<'a>) -> BoxFuture<'a, Response>;
}

/// One call to a [`Model`].
#[non_exhaustive]
pub struct ModelCall<'a> {
    /// What to ask. The budget holds only if the reply keeps to its output limit.
    pub request: Request,
    /// Takes each piece of the reply as it streams, for the run's watchers.
    pub on_delta: &'a (dyn Fn(Delta) + Send + Sync),
    /// When to give up and return what has arrived.
    pub stop: Stop,
}
