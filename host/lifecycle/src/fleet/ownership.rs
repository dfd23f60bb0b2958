//! Finalizers, adoption and release, which are the same for sets and deployments.

use rootstock_api::{Meta, OwnerReference, Selector};

use super::edit::Edit;
use super::parent::Parent;
use super::{BURST, keys};
use crate::action::{Action, Target};
use crate::object::Kind;
use crate::plan::Plan;

pub fn reference_to(parent: &Target) -> OwnerReference {
    OwnerReference {
        api_version: parent.kind.api_version().to_owned(),
        kind: parent.kind.name().to_owned(),
        name: parent.name.clone(),
        uid: parent.uid.clone(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

/// Changes the controller's entry alone. It comes first, because the autoscaler reads no other.
pub fn set_controller(edit: &mut Edit, child: &Meta, controller: Option<&Target>) {
    let others = child.owner_references.iter().filter(|owner| {
        owner.controller != Some(true) && controller.is_none_or(|new| new.uid != owner.uid)
    });
    let owners: Vec<_> = controller.map(reference_to).into_iter().chain(others.cloned()).collect();
    edit.set(&["metadata", "ownerReferences"], (!owners.is_empty()).then_some(owners)).guard();
}

/// The objects that a parent has, or is about to have, a claim on.
pub struct Family<'a, T> {
    /// Those that it owns and those that it is to adopt, so that neither is ever made again.
    pub children: Vec<&'a T>,
    pub claims: Claims<'a>,
}

#[derive(Default)]
pub struct Claims<'a> {
    adopt: Vec<&'a Meta>,
    release: Vec<&'a Meta>,
}

impl<'a, T: rootstock_api::Resource> Family<'a, T> {
    pub fn of(
        parent: &Meta,
        selector: Option<&Selector>,
        owned: impl Iterator<Item = &'a T>,
        unowned: impl Iterator<Item = &'a T>,
    ) -> Self {
        let Some(selector) = selector.filter(|_| !parent.is_deleting()) else {
            return Self { children: owned.collect(), claims: Claims::default() };
        };
        let matches = |child: &T| selector.matches(&child.meta().labels);
        let (mut children, strays): (Vec<_>, Vec<_>) =
            owned.partition(|child| child.meta().is_deleting() || matches(child));
        let orphans: Vec<_> =
            unowned.filter(|child| !child.meta().is_deleting() && matches(child)).collect();
        children.extend(&orphans);
        let metas = |objects: Vec<&'a T>| objects.into_iter().map(T::meta).collect();
        Self { children, claims: Claims { adopt: metas(orphans), release: metas(strays) } }
    }
}

impl Claims<'_> {
    /// Plans the finalizer, adoptions and releases. False if none is needed.
    pub fn settle(&self, parent: &Parent, meta: &Meta, child_kind: Kind, plan: &mut Plan) -> bool {
        if let Some(action) = Action::finalizer(parent.target.kind, meta, keys::FINALIZER, true) {
            plan.act(action, "add the finalizer");
        } else if !self.adopt.is_empty() && !parent.confirmed {
            plan.act(Action::Read(parent.target.clone()), "check that it still exists, to adopt");
        } else {
            let adoptions =
                self.adopt.iter().map(|child| (child, Some(&parent.target), "adopt it"));
            let releases = self.release.iter().map(|child| (child, None, "it no longer matches"));
            for (child, controller, reason) in adoptions.chain(releases).take(BURST) {
                let mut edit = Edit::new(child_kind, child);
                set_controller(&mut edit, child, controller);
                edit.plan(plan, reason);
            }
        }
        !plan.steps.is_empty()
    }
}

/// Deletes the children of a parent that is being deleted, and drops its finalizer after the last.
/// False once there is no status left to keep.
pub fn wind_up<'a>(
    parent: &Parent,
    meta: &Meta,
    (child_kind, children): (Kind, impl ExactSizeIterator<Item = &'a Meta>),
    orphaning: bool,
    plan: &mut Plan,
) -> bool {
    let Some(let_go) = Action::finalizer(parent.target.kind, meta, keys::FINALIZER, false) else {
        return false;
    };
    if orphaning || children.len() == 0 {
        plan.act(let_go, "it has no children left to delete");
        return false;
    }
    for child in children.filter(|child| !child.is_deleting()).take(BURST) {
        plan.act(Action::delete(child_kind, child), "its owner is being deleted");
    }
    true
}
