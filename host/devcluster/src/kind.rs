//! The kinds of object that the local cluster's clients handle, and where each is served.

macro_rules! kinds {
    ($($kind:ident $api_version:literal $plural:literal $scope:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($kind) => Some(Self::$kind),)*
                    _ => None,
                }
            }

            fn location(self) -> (&'static str, &'static str, Scope) {
                match self {
                    $(Self::$kind => ($api_version, $plural, Scope::$scope),)*
                }
            }
        }
    };
}

enum Scope {
    Cluster,
    Namespace,
}

kinds! {
    Machine "machine.sapcloud.io/v1alpha1" "machines" Namespace,
    MachineClass "machine.sapcloud.io/v1alpha1" "machineclasses" Namespace,
    MachineDeployment "machine.sapcloud.io/v1alpha1" "machinedeployments" Namespace,
    MachineSet "machine.sapcloud.io/v1alpha1" "machinesets" Namespace,
    ConfigMap "v1" "configmaps" Namespace,
    Event "v1" "events" Namespace,
    Namespace "v1" "namespaces" Cluster,
    Node "v1" "nodes" Cluster,
    PersistentVolume "v1" "persistentvolumes" Cluster,
    PersistentVolumeClaim "v1" "persistentvolumeclaims" Namespace,
    Pod "v1" "pods" Namespace,
    Secret "v1" "secrets" Namespace,
    Service "v1" "services" Namespace,
    ServiceAccount "v1" "serviceaccounts" Namespace,
    CustomResourceDefinition "apiextensions.k8s.io/v1" "customresourcedefinitions" Cluster,
    DaemonSet "apps/v1" "daemonsets" Namespace,
    Deployment "apps/v1" "deployments" Namespace,
    ReplicaSet "apps/v1" "replicasets" Namespace,
    StatefulSet "apps/v1" "statefulsets" Namespace,
    Lease "coordination.k8s.io/v1" "leases" Namespace,
    PodDisruptionBudget "policy/v1" "poddisruptionbudgets" Namespace,
    ClusterRole "rbac.authorization.k8s.io/v1" "clusterroles" Cluster,
    ClusterRoleBinding "rbac.authorization.k8s.io/v1" "clusterrolebindings" Cluster,
    Role "rbac.authorization.k8s.io/v1" "roles" Namespace,
    RoleBinding "rbac.authorization.k8s.io/v1" "rolebindings" Namespace,
    VolumeAttachment "storage.k8s.io/v1" "volumeattachments" Cluster,
}

impl Kind {
    pub fn api_version(self) -> &'static str {
        self.location().0
    }

    /// The collection's path. The namespace is ignored for a kind that has none.
    pub fn path(self, namespace: &str) -> String {
        let (api_version, plural, scope) = self.location();
        let root = if api_version.contains('/') { "apis" } else { "api" };
        match scope {
            Scope::Cluster => format!("/{root}/{api_version}/{plural}"),
            Scope::Namespace => format!("/{root}/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }
}
