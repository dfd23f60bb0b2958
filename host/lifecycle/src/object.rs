//! The kinds of API object that the host deals with.

use std::sync::Arc;

use rootstock_api::{
    Budget, Claim, DecodeError, Machine, MachineClass, MachineDeployment, MachineSet, Meta, Node,
    Pod, Secret, Volume, VolumeAttachment, decode, keys,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cluster {
    /// Holds the machine objects.
    Control,
    /// Holds the Nodes.
    Target,
}

macro_rules! kinds {
    ($($kind:ident($type:ty): $cluster:ident, $version:expr, $name:literal, $plural:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)+
        }

        #[derive(Clone, Debug, PartialEq)]
        pub enum Object {
            $($kind(Arc<$type>),)+
        }

        impl Kind {
            pub fn cluster(self) -> Cluster {
                match self { $(Self::$kind => Cluster::$cluster,)+ }
            }

            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $version,)+ }
            }

            /// The `kind` field.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)+ }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)+ }
            }
        }

        impl Object {
            /// Keeps only what the host reads.
            pub fn decode(kind: Kind, json: &[u8]) -> Result<Self, DecodeError> {
                let mut object = match kind {
                    $(Kind::$kind => Self::$kind(Arc::new(decode(json)?)),)+
                };
                object.trim();
                Ok(object)
            }

            pub fn kind(&self) -> Kind {
                match self { $(Self::$kind(_) => Kind::$kind,)+ }
            }

            pub fn meta(&self) -> &Meta {
                match self { $(Self::$kind(object) => &object.metadata,)+ }
            }

            pub fn meta_mut(&mut self) -> &mut Meta {
                match self { $(Self::$kind(object) => &mut Arc::make_mut(object).metadata,)+ }
            }
        }
    };
}

kinds! {
    Machine(Machine): Control, rootstock_api::API_VERSION, "Machine", "machines";
    Set(MachineSet): Control, rootstock_api::API_VERSION, "MachineSet", "machinesets";
    Deployment(MachineDeployment): Control, rootstock_api::API_VERSION, "MachineDeployment", "machinedeployments";
    Class(MachineClass): Control, rootstock_api::API_VERSION, "MachineClass", "machineclasses";
    Secret(Secret): Control, "v1", "Secret", "secrets";
    Node(Node): Target, "v1", "Node", "nodes";
    Pod(Pod): Target, "v1", "Pod", "pods";
    Budget(Budget): Target, "policy/v1", "PodDisruptionBudget", "poddisruptionbudgets";
    Attachment(VolumeAttachment): Target, "storage.k8s.io/v1", "VolumeAttachment", "volumeattachments";
    Token(Secret): Target, "v1", "Secret", "secrets";
    Claim(Claim): Target, "v1", "PersistentVolumeClaim", "persistentvolumeclaims";
    Volume(Volume): Target, "v1", "PersistentVolume", "persistentvolumes";
}

impl Object {
    fn trim(&mut self) {
        match self {
            Self::Pod(pod) => {
                let pod = Arc::make_mut(pod);
                pod.metadata.annotations.retain(|key, _| key == keys::MIRROR_POD);
                pod.spec.volumes.retain(|volume| {
                    volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some()
                });
            }
            // kubectl keeps a second copy of the data in an annotation.
            Self::Secret(secret) => Arc::make_mut(secret).metadata.annotations.clear(),
            _ => {}
        }
    }
}
