//! The identities of the controller's own pod that classes may ask for.

use std::collections::BTreeMap;
use std::str::FromStr;

const VARIABLES: [&str; 10] = [
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CLIENT_ID",
    "AZURE_FEDERATED_TOKEN_FILE",
    "AZURE_POD_IDENTITY_AUTHORITY_HOST",
    "AZURE_TENANT_ID",
    "GCE_METADATA_HOST",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "kebab-case")]
pub enum PodIdentity {
    Irsa,
    EksPodIdentity,
    InstanceProfile,
    AzureWorkloadIdentity,
    AzureManagedIdentity,
    GoogleMetadataServer,
}

impl PodIdentity {
    pub const ALL: [Self; 6] = [
        Self::Irsa,
        Self::EksPodIdentity,
        Self::InstanceProfile,
        Self::AzureWorkloadIdentity,
        Self::AzureManagedIdentity,
        Self::GoogleMetadataServer,
    ];
}

impl FromStr for PodIdentity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|it| it.to_string() == text);
        found.ok_or_else(|| {
            format!("must be one of {}", Self::ALL.map(|it| it.to_string()).join(", "))
        })
    }
}

/// The default allows none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub allowed: Vec<PodIdentity>,
    /// The variables by which the clouds tell a pod of its identity. No driver sees them.
    pub env: BTreeMap<String, String>,
}

impl Pod {
    /// With this process's variables.
    pub fn allowing(allowed: Vec<PodIdentity>) -> Self {
        let env =
            VARIABLES.into_iter().filter_map(|name| Some((name.into(), std::env::var(name).ok()?)));
        Self { env: env.filter(|_| !allowed.is_empty()).collect(), allowed }
    }

    /// For judging a class away from the controller, whose pod may have any identity.
    pub fn imagined() -> Self {
        Self {
            allowed: PodIdentity::ALL.into(),
            env: VARIABLES.map(|name| (name.into(), "unknown".into())).into(),
        }
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
