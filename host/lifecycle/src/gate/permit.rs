//! The destructive actions, which only the gate can build.

use rootstock_api::{Meta, Node, keys};

use crate::action::{Action, Callee, Target};
use crate::driver::{self, Request};
use crate::{Edit, Kind};

pub struct Permit(pub(super) Action);

/// Leave to end one VM.
pub struct VmPermit(pub(super) ());

pub fn needs_permit(action: &Action) -> bool {
    match action {
        Action::Delete { target, .. } => target.kind != Kind::Token,
        Action::Driver(call) => matches!(call.request, Request::Delete(_)),
        _ => false,
    }
}

impl Permit {
    pub fn into_action(self) -> Action {
        self.0
    }

    pub(super) fn delete(kind: Kind, meta: &Meta) -> Self {
        // The API server removes at once what it read without a finalizer, even if one has been added
        // since. Whoever added it would take the object for protected.
        let version = meta.finalizers.is_empty().then(|| meta.resource_version.clone());
        Self(Action::Delete { target: Target::of(kind, meta), version, grace_seconds: None })
    }

    /// The next write that removes a Node. `None` once only others hold it.
    pub(super) fn remove(node: &Node) -> Option<Self> {
        let meta = &node.metadata;
        let release = Edit::new(Kind::Node, meta).finalizer(keys::NODE_FINALIZER, false).action();
        release.map(Self).or_else(|| (!meta.is_deleting()).then(|| Self::delete(Kind::Node, meta)))
    }
}

impl VmPermit {
    pub fn call(self, driver: Callee, machine: driver::Machine) -> Permit {
        Permit(driver.call(Request::Delete(machine)))
    }
}
