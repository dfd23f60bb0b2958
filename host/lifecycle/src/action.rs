//! What a decision asks the outside world to do, and what came of it.

use std::sync::Arc;
use std::time::Duration;

use derive_more::Display;
use rootstock_api::{Meta, SigningRequest};
use serde_json::Value;

use crate::{Cluster, Kind, Object, driver};

/// Names one API object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[display("{} {name}", kind.name())]
pub struct Target {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub name: String,
    /// A write must reach this very object. Empty means whichever has the name.
    pub uid: String,
}

impl Target {
    pub fn of(kind: Kind, meta: &Meta) -> Self {
        Self { uid: meta.uid.clone(), ..Self::named(kind, &meta.namespace, &meta.name) }
    }

    pub fn named(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned(), uid: String::new() }
    }
}

/// JSON that may hold a secret, and so is hidden from debug output.
#[derive(Clone, PartialEq, derive_more::Debug)]
#[debug("{{..}}")]
pub struct Body(pub Value);

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// `body` is the whole object. Ends in [`Outcome::Object`].
    Create { target: Target, body: Body },
    /// A JSON merge patch that carries its own preconditions. Ends in [`Outcome::Object`].
    Patch { target: Target, part: Part, patch: Value },
    /// With the UID and any `version` as preconditions, and background propagation. Ends in [`Outcome::Object`] if
    /// the reply is an object that has a deletion timestamp and finalizers, else [`Outcome::Done`].
    Delete { target: Target, version: Option<String>, grace_seconds: Option<u32> },
    /// With the UID as a precondition. Ends in [`Outcome::Done`].
    Evict(Target),
    /// A consistent read. Ends in [`Outcome::Object`].
    Read(Target),
    /// A consistent list of the pods of one Node. Ends in [`Outcome::Objects`].
    ListPods { node: String },
    /// A consistent list of all Machines. Ends in [`Outcome::Objects`].
    ListMachines,
    /// Of kubelets' client certificates. Ends in [`Outcome::SigningRequests`].
    ListSigningRequests,
    /// Ends in [`Outcome::Done`] if the API server can answer for its storage.
    Probe(Cluster),
    /// Ends in [`Outcome::Driver`].
    Driver(Box<driver::Call>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

impl Action {
    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Create { target, .. }
            | Self::Patch { target, .. }
            | Self::Delete { target, .. }
            | Self::Evict(target)
            | Self::Read(target) => Some(target),
            Self::ListPods { .. }
            | Self::ListMachines
            | Self::ListSigningRequests
            | Self::Probe(_)
            | Self::Driver(_) => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        match self {
            Self::Create { .. } | Self::Patch { .. } | Self::Delete { .. } | Self::Evict(_) => {
                false
            }
            Self::Read(_)
            | Self::ListPods { .. }
            | Self::ListMachines
            | Self::ListSigningRequests
            | Self::Probe(_) => true,
            Self::Driver(call) => call.request.only_reads(),
        }
    }
}

/// A class's driver, ready to be called.
#[derive(Clone, Copy)]
pub(crate) struct Callee<'a> {
    pub class: &'a Arc<driver::Class>,
    pub throttle_scope: &'a str,
}

impl Callee<'_> {
    pub fn call(self, request: driver::Request) -> Action {
        let (class, throttle_scope) = (Arc::clone(self.class), self.throttle_scope.to_owned());
        Action::Driver(Box::new(driver::Call { class, throttle_scope, request }))
    }
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a box would cost each driver call an allocation")]
pub enum Outcome {
    Done,
    Object(Object),
    Objects(Vec<Object>),
    SigningRequests(Vec<SigningRequest>),
    Failed(ApiError),
    Driver(Result<driver::Answer, driver::Error>),
    /// A dry run did not perform it. The subject rests until something that it depends on changes.
    Withheld,
}

#[derive(Clone, Debug, PartialEq, Display)]
#[display("{message}")]
pub struct ApiError {
    /// The HTTP status, or 0 if none came.
    pub status: u16,
    pub message: String,
    /// The wait that the server asked for.
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: None }
    }

    pub fn is_not_found(&self) -> bool {
        self.status == 404
    }

    /// A stale precondition, or a name that is taken.
    pub fn is_conflict(&self) -> bool {
        self.status == 409
    }

    /// Nothing can be created in its namespace any more.
    pub fn is_namespace_ending(&self) -> bool {
        self.status == 403 && self.message.contains("because it is being terminated")
    }

    /// Neither a stale precondition nor a missing object, both of which the watch mends.
    pub fn is_refusal(&self) -> bool {
        !self.is_conflict() && !self.is_not_found()
    }

    /// Whether the request may have taken effect all the same.
    pub fn outcome_unknown(&self) -> bool {
        !(400..500).contains(&self.status)
    }
}
