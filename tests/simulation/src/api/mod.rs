//! The API servers of both clusters, as one store of JSON objects.

mod admission;
mod requests;
mod writes;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{
    Budget, Machine, MachineDeployment, MachineSet, Meta, Node, Pod, VolumeAttachment,
};
use rootstock_lifecycle::{ApiError, Kind, Object};
use serde_json::Value;

pub(crate) use requests::covers;
pub(crate) use writes::Reach;

pub(crate) const KINDS: [Kind; 12] = [
    Kind::Machine,
    Kind::Set,
    Kind::Deployment,
    Kind::Class,
    Kind::Secret,
    Kind::Node,
    Kind::Pod,
    Kind::Budget,
    Kind::Attachment,
    Kind::Token,
    Kind::Claim,
    Kind::Volume,
];

/// One version of an object.
#[derive(Debug)]
pub struct Stored {
    /// The name, after `namespace/` if that is not the usual one for its kind.
    pub key: String,
    pub json: Value,
    /// As the host decodes it.
    pub object: Object,
}

macro_rules! typed {
    ($($one:ident, $all:ident: $kind:ident($type:ty);)+) => {
        impl Stored {$(
            pub fn $one(&self) -> Option<&Arc<$type>> {
                if let Object::$kind(object) = &self.object { Some(object) } else { None }
            }
        )+}

        impl Api {$(
            pub(crate) fn $all(&self) -> impl Iterator<Item = &Arc<$type>> {
                self.all(Kind::$kind).filter_map(|stored| stored.$one())
            }
        )+}
    };
}

typed! {
    machine, machines: Machine(Machine);
    set, sets: Set(MachineSet);
    deployment, deployments: Deployment(MachineDeployment);
    node, nodes: Node(Node);
    pod, pods: Pod(Pod);
    budget, budgets: Budget(Budget);
    attachment, attachments: Attachment(VolumeAttachment);
}

impl Stored {
    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    pub fn kind(&self) -> Kind {
        self.object.kind()
    }
}

/// One write that took effect.
#[derive(Clone, Debug)]
pub struct Change {
    pub at: Timestamp,
    pub before: Option<Rc<Stored>>,
    /// If `removed`, the last state.
    pub after: Rc<Stored>,
    pub removed: bool,
    pub by_host: bool,
}

#[derive(Default)]
pub(crate) struct Api {
    objects: [BTreeMap<String, Rc<Stored>>; KINDS.len()],
    pub version: u64,
    pub history: Vec<Change>,
    pub now: Timestamp,
    pub signing_requests: Vec<rootstock_api::SigningRequest>,
    serving_host: bool,
}

impl Api {
    pub(crate) fn get(&self, kind: Kind, key: &str) -> Option<&Rc<Stored>> {
        self.objects[kind as usize].get(key)
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects[kind as usize].values()
    }

    pub(crate) fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.get(Kind::Node, name)?.node()
    }

    pub(crate) fn machine(&self, name: &str) -> Option<&Arc<Machine>> {
        self.get(Kind::Machine, name)?.machine()
    }

    /// Whether `stored` is some version of an object that still exists.
    pub(crate) fn still_has(&self, stored: &Stored) -> bool {
        self.get(stored.kind(), &stored.key).is_some_and(|now| now.meta().uid == stored.meta().uid)
    }

    fn find(&self, kind: Kind, key: &str) -> Result<Rc<Stored>, ApiError> {
        let missing = || refusal(404, format!("{} \"{key}\" not found", kind.plural()));
        self.get(kind, key).cloned().ok_or_else(missing)
    }

    fn commit(&mut self, kind: Kind, key: &str, mut json: Value, removed: bool) -> Rc<Stored> {
        self.version += 1;
        json["metadata"]["resourceVersion"] = self.version.to_string().into();
        let after = stored(kind, key, json);
        let objects = &mut self.objects[kind as usize];
        let before = if removed {
            objects.remove(key)
        } else {
            objects.insert(key.to_owned(), after.clone())
        };
        let (at, by_host) = (self.now, self.serving_host);
        self.history.push(Change { at, before, after: after.clone(), removed, by_host });
        after
    }
}

fn stored(kind: Kind, key: &str, json: Value) -> Rc<Stored> {
    let mut bytes = Vec::with_capacity(2048);
    serde_json::to_writer(&mut bytes, &json).expect("JSON values serialize");
    let object = Object::decode(kind, &bytes).expect("the host decodes whatever can be stored");
    Rc::new(Stored { key: key.to_owned(), json, object })
}

pub(crate) fn refusal(status: u16, message: impl Into<String>) -> ApiError {
    ApiError::new(status, message)
}

pub(crate) fn usual_namespace(kind: Kind) -> &'static str {
    match kind {
        Kind::Node | Kind::Attachment | Kind::Volume => "",
        Kind::Token => "kube-system",
        _ => "default",
    }
}

pub(crate) fn key(kind: Kind, namespace: &str, name: &str) -> String {
    if namespace == usual_namespace(kind) { name.to_owned() } else { format!("{namespace}/{name}") }
}
