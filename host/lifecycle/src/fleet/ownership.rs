//! Finalizers, adoption and release, which are the same for sets and deployments.

use rootstock_api::{MachineSet, Meta, OwnerReference, Selector, keys};

use super::parent::Parent;
use crate::gate::Cut;
use crate::{BURST, Edit, Facts, Kind, Plan, Target};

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
    edit.set(&["metadata", "ownerReferences"], (!owners.is_empty()).then_some(owners)).lock();
}

/// Gives a Machine to another set of its deployment.
pub fn hand_over<'a>(machine: &'a Meta, set: &MachineSet) -> Edit<'a> {
    let mut edit = Edit::new(Kind::Machine, machine);
    let selected_by = set.spec.selector.iter().flat_map(|selector| &selector.match_labels);
    for (key, value) in set.spec.template.metadata.labels.iter().chain(selected_by) {
        edit.label(key, Some(value));
    }
    set_controller(&mut edit, machine, Some(&Target::of(Kind::Set, &set.metadata)));
    edit
}

/// A parent's claim on an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tie {
    Child,
    /// It is to be adopted. It counts already, so that it is not made again.
    Orphan,
    /// It is owned but no longer selected, and so is to be released.
    Stray,
}

impl Tie {
    pub fn between(parent: &Meta, selector: Option<&Selector>, child: &Meta) -> Option<Self> {
        let selector = selector.filter(|_| !parent.is_deleting() && !child.is_deleting());
        let is_selected = selector.map(|selector| selector.matches(&child.labels));
        match (child.controller(), is_selected) {
            (Some(owner), _) if owner.uid != parent.uid => None,
            (Some(_), Some(false)) => Some(Self::Stray),
            (Some(_), _) => Some(Self::Child),
            (None, Some(true)) => Some(Self::Orphan),
            (None, _) => None,
        }
    }
}

#[derive(Default)]
pub struct Claims<'a> {
    adopt: Vec<&'a Meta>,
    release: Vec<&'a Meta>,
}

impl<'a> FromIterator<(Tie, &'a Meta)> for Claims<'a> {
    fn from_iter<I: IntoIterator<Item = (Tie, &'a Meta)>>(children: I) -> Self {
        let mut claims = Self::default();
        for (tie, child) in children {
            match tie {
                Tie::Child => {}
                Tie::Orphan => claims.adopt.push(child),
                Tie::Stray => claims.release.push(child),
            }
        }
        claims
    }
}

impl Claims<'_> {
    /// Plans the finalizer, adoptions and releases. False if none is needed.
    pub fn settle(&self, parent: &Parent, meta: &Meta, child_kind: Kind, plan: &mut Plan) -> bool {
        let finalizer =
            Edit::new(parent.target.kind, meta).finalizer(keys::FINALIZER, true).action();
        if finalizer.is_some() {
            plan.write(finalizer, "add the finalizer");
        } else if !self.adopt.is_empty() && !parent.confirmed {
            plan.reread(parent.target.clone(), "check that it still exists, to adopt");
        } else {
            let adoptions =
                self.adopt.iter().map(|child| (child, Some(&parent.target), "adopt it"));
            let releases = self.release.iter().map(|child| (child, None, "it no longer matches"));
            for (child, controller, reason) in adoptions.chain(releases).take(BURST) {
                let mut edit = Edit::new(child_kind, child);
                set_controller(&mut edit, child, controller);
                plan.write(edit.action(), reason);
            }
        }
        !plan.steps().is_empty()
    }
}

/// The children of a parent that is being deleted.
pub struct Remains<I> {
    pub kind: Kind,
    pub is_empty: bool,
    /// At least those without a deletion timestamp.
    pub present: I,
}

/// Deletes the children of a parent that is being deleted, and drops its finalizer after the last.
/// False once there is no status left to keep.
pub fn wind_up<'a>(
    facts: Facts,
    parent: &Parent,
    meta: &Meta,
    children: Remains<impl Iterator<Item = &'a Meta>>,
    orphaning: bool,
    plan: &mut Plan,
) -> bool {
    let let_go = Edit::new(parent.target.kind, meta).finalizer(keys::FINALIZER, false).action();
    if let_go.is_none() || orphaning || children.is_empty {
        plan.write(let_go, "it has no children left to delete");
        return false;
    }
    let present = children.present.filter(|child| !child.is_deleting());
    for child in present {
        if plan.steps().len() < BURST {
            _ = plan.cut(facts, children.kind, child, Cut::OwnerDeleted);
        }
    }
    true
}
