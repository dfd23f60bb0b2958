//! What Kubernetes itself does: kubelets, the scheduler, and the controllers of pods, budgets,
//! volumes and garbage.

mod kubelets;
mod pods;
mod volumes;

use rootstock_lifecycle::Kind;
use serde_json::Value;

use crate::World;
use crate::api::{Change, Reach};

impl World {
    pub(crate) fn react_to(&mut self, change: &Change) {
        match change.after.kind() {
            Kind::Node => self.node_changed(change),
            Kind::Token => self.retry_registrations(),
            Kind::Pod => {
                self.pod_changed(change);
                self.tend_workloads();
            }
            Kind::Budget => self.count_budgets(),
            Kind::Attachment => self.attachment_changed(change),
            Kind::Set | Kind::Deployment if change.removed => self.collect_garbage(change),
            Kind::Set | Kind::Machine if change.by_host && change.before.is_none() => {
                self.collect_if_ownerless(change)
            }
            _ => {}
        }
    }

    fn node_changed(&mut self, change: &Change) {
        if change.removed {
            self.retry_registrations();
            self.forget_pods_of(change.after.key.clone());
        }
        let usability = |stored: &crate::Stored| {
            stored.node().map(|node| (node.is_ready(), pods::takes_pods(node)))
        };
        if change.removed
            || change.before.as_deref().and_then(usability) != usability(&change.after)
        {
            self.finish_stopped_pods(&change.after.key);
            self.tend_workloads();
        }
    }

    fn tend_workloads(&mut self) {
        self.schedule_pods();
        self.count_budgets();
        self.tend_volumes();
    }

    fn collect_garbage(&mut self, owner: &Change) {
        let uid = &owner.after.meta().uid;
        let children = self.api.all(Kind::Set).chain(self.api.all(Kind::Machine));
        let orphaned = children
            .filter(|child| child.meta().owner_references.iter().any(|each| each.uid == *uid));
        for child in orphaned.cloned().collect::<Vec<_>>() {
            self.api.delete(child.kind(), &child.key, "", None).ok();
        }
    }

    /// A creation can land after its owner has gone.
    fn collect_if_ownerless(&mut self, child: &Change) {
        let Some(owner) = child.after.meta().controller() else { return };
        let kind = if child.after.kind() == Kind::Set { Kind::Deployment } else { Kind::Set };
        if self.api.get(kind, &owner.name).is_none_or(|found| found.meta().uid != owner.uid) {
            self.api.delete(child.after.kind(), &child.after.key, "", None).ok();
        }
    }

    /// A controller's write, to an object that may have gone meanwhile.
    fn update(&mut self, kind: Kind, key: &str, patch: &Value) {
        self.api.patch(kind, key, patch, Reach::Whole).ok();
    }
}
