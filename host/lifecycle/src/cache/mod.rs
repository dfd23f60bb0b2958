//! What the host knows of the API objects: all that the watches and its own requests have shown.
//!
//! Pods are not here. Only a drain needs them, and it keeps those of its own Node.

mod indexes;
mod lookups;
mod owners;
mod store;

use std::collections::BTreeSet;
use std::sync::Arc;

use rootstock_api::{
    Budget, Machine, MachineClass, MachineDeployment, MachineSet, Meta, Node, Secret,
    VolumeAttachment,
};

pub use indexes::NO_OWNER;
pub use store::Store;

use crate::{Kind, Object, Target};

pub struct Cache {
    pub machines: Store<Machine>,
    pub sets: Store<MachineSet>,
    pub deployments: Store<MachineDeployment>,
    pub classes: Store<MachineClass>,
    pub secrets: Store<Secret>,
    pub nodes: Store<Node>,
    pub budgets: Store<Budget>,
    pub attachments: Store<VolumeAttachment>,
    /// Kinds that are not listed yet, or whose watch has broken.
    pub(crate) stale: BTreeSet<Kind>,
}

macro_rules! cached_kinds {
    ($($kind:ident($type:ty) in $store:ident),+) => {
        /// An object's state before and after a change.
        #[derive(Clone, Debug)]
        pub enum Change {
            $($kind(Option<Arc<$type>>, Option<Arc<$type>>),)+
        }

        impl Cache {
            pub(crate) fn new() -> Self {
                Self { $($store: Store::new(indexes::$store),)+ stale: BTreeSet::new() }
            }

            pub(crate) fn put(&mut self, object: Object, by_watch: bool) -> Option<Change> {
                let key = key_of(object.kind(), object.meta());
                match self.without_unused_data(object) {
                    $(Object::$kind(object) => {
                        self.$store.put(&key, object, by_watch).map(|(old, new)| Change::$kind(old, new))
                    })+
                    _ => None,
                }
            }

            pub(crate) fn remove(&mut self, kind: Kind, meta: &Meta) -> Option<Change> {
                let key = key_of(kind, meta);
                match kind {
                    $(Kind::$kind => self.$store.remove(&key, meta).map(|(old, new)| Change::$kind(old, new)),)+
                    _ => None,
                }
            }

            pub(crate) fn bury(&mut self, target: &Target) -> Option<Change> {
                let key = key(target.kind, &target.namespace, &target.name);
                match target.kind {
                    $(Kind::$kind => self.$store.bury(&key, &target.uid).map(|(old, new)| Change::$kind(old, new)),)+
                    _ => None,
                }
            }

            pub(crate) fn replace(&mut self, kind: Kind, objects: Vec<Object>, version: u64) -> Vec<Change> {
                match kind {
                    $(Kind::$kind => {
                        let listed = objects.into_iter().filter_map(|object| match self.without_unused_data(object) {
                            Object::$kind(object) => Some((key_of(kind, &object.metadata), object)),
                            _ => None,
                        });
                        let listed = listed.collect();
                        let deltas = self.$store.replace(listed, version);
                        deltas.into_iter().map(|(old, new)| Change::$kind(old, new)).collect()
                    })+
                    _ => Vec::new(),
                }
            }
        }
    };
}

cached_kinds!(
    Machine(Machine) in machines,
    Set(MachineSet) in sets,
    Deployment(MachineDeployment) in deployments,
    Class(MachineClass) in classes,
    Secret(Secret) in secrets,
    Node(Node) in nodes,
    Budget(Budget) in budgets,
    Attachment(VolumeAttachment) in attachments
);

impl Cache {
    /// For those that judge objects without an engine.
    pub fn of(objects: impl IntoIterator<Item = Object>) -> Self {
        let mut cache = Self::new();
        objects.into_iter().for_each(|object| _ = cache.put(object, true));
        cache
    }

    /// Whether some watch is broken, so that objects may have changed unseen.
    pub fn is_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    fn without_unused_data(&self, mut object: Object) -> Object {
        if let Object::Secret(secret) = &mut object
            && self.classes_using_secret(&secret.metadata.name).next().is_none()
        {
            let secret = Arc::make_mut(secret);
            secret.data.clear();
            secret.data_dropped = true;
        }
        object
    }
}

fn key_of(kind: Kind, meta: &Meta) -> String {
    key(kind, &meta.namespace, &meta.name)
}

fn key(kind: Kind, namespace: &str, name: &str) -> String {
    if kind == Kind::Budget { format!("{namespace}/{name}") } else { name.to_owned() }
}
