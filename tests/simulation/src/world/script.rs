//! What a user does to the clusters. An object is named by its kind and its name, which in another
//! namespace than the usual one is `namespace/name`.

use std::rc::Rc;

use rootstock_lifecycle::Kind;
use serde_json::{Value, json};

use crate::World;
use crate::api::{KINDS, Reach, Stored, key, usual_namespace};

impl World {
    /// Creates the object, or merges it into the one that has its name. Unlike a real client, it
    /// can give a status and a `creationTimestamp`.
    #[track_caller]
    pub fn apply(&mut self, object: Value) {
        let namespace = object["metadata"]["namespace"].as_str();
        let kind = match object["kind"].as_str() {
            Some("Secret") if namespace == Some(usual_namespace(Kind::Token)) => Kind::Token,
            name => *KINDS.iter().find(|kind| Some(kind.name()) == name).expect("a known kind"),
        };
        let name = object["metadata"]["name"].as_str().expect("a name");
        let key = key(kind, namespace.unwrap_or(usual_namespace(kind)), name);
        if self.exists(kind, &key) {
            return self.patch(kind, &key, object);
        }
        self.note(format!("{kind:?} {key} is created"));
        self.api.create(kind, object, Reach::Whole).expect("a valid object");
        self.settle();
    }

    /// A JSON merge patch, which reaches the status too.
    #[track_caller]
    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        self.note(format!("{kind:?} {name} is patched with {:.200}", patch.to_string()));
        self.api.patch(kind, name, &patch, Reach::Whole).expect("a valid patch");
        self.settle();
    }

    #[track_caller]
    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.note(format!("{kind:?} {name} is deleted"));
        self.api.delete(kind, name, "", None).expect("an object to delete");
        self.settle();
    }

    /// Removes the object at once, whatever its finalizers.
    pub fn erase(&mut self, kind: Kind, name: &str) {
        self.note(format!("{kind:?} {name} is removed by force"));
        self.api.erase(kind, name);
        self.settle();
    }

    /// Moves the control plane as Gardener does: with the host stopped, Machines, sets and
    /// deployments come back with new UIDs, and without owners, finalizers or status.
    pub fn restore(&mut self) {
        self.stop_host();
        self.note("Machines, sets and deployments are restored");
        let kinds = [Kind::Machine, Kind::Set, Kind::Deployment];
        let saved: Vec<Rc<Stored>> =
            kinds.iter().flat_map(|kind| self.api.all(*kind)).cloned().collect();
        for stored in &saved {
            self.api.erase(stored.kind(), &stored.key);
        }
        for stored in &saved {
            let (old, meta) = (&stored.json, &stored.json["metadata"]);
            let bare = json!({
                "apiVersion": old["apiVersion"],
                "kind": old["kind"],
                "metadata": {"name": meta["name"], "labels": meta["labels"], "annotations": meta["annotations"]},
                "spec": old["spec"],
            });
            self.api.create(stored.kind(), bare, Reach::Main).expect("its name is free");
        }
        self.start_host();
    }
}
