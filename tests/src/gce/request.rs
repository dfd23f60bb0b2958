//! A request to one of the methods that are simulated, and the ways in which one is refused.

use std::collections::BTreeMap;

use rootstock_devcluster::simulator::{Operation, Refusal};
use serde_json::Value;

pub const KEY_GRANT: &str = "oauth2.token";
pub const METADATA_GRANT: &str = "metadata.token";
/// No discovery document describes these.
pub(super) const UNDESCRIBED: [&str; 2] = [KEY_GRANT, METADATA_GRANT];
pub const EXCHANGE: &str = "v1.token";
pub const IMPERSONATION: &str = "projects.serviceAccounts.generateAccessToken";

pub(super) const METHODS: [(&str, Operation); 13] = [
    ("instances.insert", Operation::Launch),
    ("instances.get", Operation::Describe),
    ("instances.list", Operation::List),
    ("instances.delete", Operation::Terminate),
    ("instances.setLabels", Operation::Tag),
    ("disks.get", Operation::Describe),
    ("disks.list", Operation::List),
    ("disks.delete", Operation::Terminate),
    ("disks.setLabels", Operation::Tag),
    ("zoneOperations.get", Operation::Describe),
    ("zoneOperations.list", Operation::List),
    (EXCHANGE, Operation::SignIn),
    (IMPERSONATION, Operation::SignIn),
];

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `instances.insert`. Empty if there is no such method.
    pub method: &'static str,
    pub path: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
    /// A form's fields are given in camel case, as the discovery documents have them.
    pub body: Value,
    pub(super) bearer: Option<String>,
}

impl Request {
    /// Empty if there is none.
    pub fn parameter(&self, name: &str) -> &str {
        self.path.get(name).or(self.query.get(name)).map_or("", String::as_str)
    }

    /// `projects/PROJECT/zones/ZONE`.
    pub(super) fn zone(&self) -> String {
        format!("projects/{}/zones/{}", self.parameter("project"), self.parameter("zone"))
    }

    /// The path of the collection that it concerns, with a final slash.
    pub(super) fn collection(&self) -> String {
        let resource = self.method.split('.').next().unwrap_or_default();
        format!("{}/{}/", self.zone(), resource.replace("zoneO", "o"))
    }

    /// The path of the resource that it names.
    pub(super) fn target(&self) -> String {
        self.collection()
            + &["instance", "disk", "resource", "operation"].map(|it| self.parameter(it)).concat()
    }
}

pub fn not_found(path: &str) -> Refusal {
    Refusal::new(404, "notFound", format!("The resource '{path}' was not found"))
}

pub fn invalid(field: &str, why: &str) -> Refusal {
    Refusal::new(400, "invalid", format!("Invalid value for field '{field}': {why}"))
}

pub fn forbidden(permission: &str) -> Refusal {
    Refusal::new(403, "forbidden", format!("Required '{permission}' permission"))
}

pub fn rate_limited() -> Refusal {
    Refusal::new(403, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries'")
}

pub fn backend_error() -> Refusal {
    Refusal::new(503, "backendError", "Internal error. Please try again.")
}

/// As an operation fails with it.
pub fn no_capacity() -> Refusal {
    Refusal::new(503, "ZONE_RESOURCE_POOL_EXHAUSTED", "The zone does not have enough resources.")
}
