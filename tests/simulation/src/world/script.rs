//! What a user does to the clusters. An object is named by its kind and its name, which in another
//! namespace than the usual one is `namespace/name`.

use std::time::Duration;

use rootstock_api::SigningRequest;
use rootstock_lifecycle::Kind;
use serde_json::Value;

use crate::World;
use crate::api::{KINDS, Reach, key, usual_namespace};
use crate::objects::as_saved;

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

    /// Adds a CertificateSigningRequest, or replaces its namesake.
    pub fn apply_signing_request(&mut self, object: Value) {
        let request: SigningRequest = serde_json::from_value(object).expect("a valid request");
        self.api.signing_requests.retain(|it| it.metadata.name != request.metadata.name);
        self.api.signing_requests.push(request);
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
        self.restore_in_steps([Kind::Machine, Kind::Set, Kind::Deployment], Duration::ZERO);
    }

    /// The same, but the host runs again once the first kind is back, and the others follow `gap` apart.
    pub fn restore_in_steps(&mut self, kinds: [Kind; 3], gap: Duration) {
        self.stop_host();
        self.note(format!("{kinds:?} are restored, {gap:?} apart"));
        let saved = kinds.map(|kind| Vec::from_iter(self.api.all(kind).cloned()));
        for stored in saved.iter().flatten() {
            self.api.erase(stored.kind(), &stored.key);
        }
        self.restore_ends = self.now() + 2 * gap;
        for (step, saved) in (0..).zip(saved) {
            let put_back = move |world: &mut Self| {
                for stored in saved {
                    // The host may have made a set of this name by now.
                    world.api.create(stored.kind(), as_saved(&stored.json), Reach::Main).ok();
                }
            };
            if (gap * step).is_zero() { put_back(self) } else { self.after(gap * step, put_back) }
        }
        self.start_host();
    }
}
