//! What a request asks for, and what it is answered.

use rootstock_devcluster::simulator::{self, Calls, Operation, Refusal};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Vm,
    Nic,
    Disk,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Vm, Self::Nic, Self::Disk];

    pub fn resource_type(self) -> &'static str {
        match self {
            Self::Vm => "Microsoft.Compute/virtualMachines",
            Self::Nic => "Microsoft.Network/networkInterfaces",
            Self::Disk => "Microsoft.Compute/disks",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Token,
    Get(Kind),
    Put(Kind),
    Delete(Kind),
    /// A look at a long operation.
    Poll,
    GetImage,
    ListImageVersions,
    GetAgreement,
    PutAgreement,
    /// One page of a Resource Graph query.
    Query,
    /// The same, of the table `HealthResources`.
    QueryHealth,
    PatchTags,
    Unknown,
}

impl Calls for Call {
    fn include(&self, call: &simulator::Call) -> bool {
        call.name == format!("{self:?}")
    }
}

impl Call {
    pub(super) fn operation(self) -> Operation {
        match self {
            Self::Token => Operation::SignIn,
            Self::Put(_) | Self::PutAgreement => Operation::Launch,
            Self::Delete(_) => Operation::Terminate,
            Self::Query => Operation::List,
            Self::QueryHealth => Operation::Notices,
            Self::PatchTags => Operation::Tag,
            _ => Operation::Describe,
        }
    }

    pub(super) fn of(method: &str, segments: &[String], body: &Value) -> Self {
        let is_health = body["query"].as_str().is_some_and(|it| it.starts_with("HealthResources"));
        let lower: Vec<String> = segments.iter().map(|segment| segment.to_lowercase()).collect();
        let lower: Vec<&str> = lower.iter().map(String::as_str).collect();
        match (method, lower.as_slice()) {
            ("POST", [_, "oauth2", "v2.0", "token"]) => Self::Token,
            ("POST", ["providers", "microsoft.resourcegraph", "resources"]) => {
                if is_health {
                    Self::QueryHealth
                } else {
                    Self::Query
                }
            }
            ("PATCH", [.., "providers", "microsoft.resources", "tags", "default"]) => {
                Self::PatchTags
            }
            ("GET", ["subscriptions", _, "operations" | "operationresults", _]) => Self::Poll,
            (_, ["subscriptions", _, "resourcegroups", _, "providers", provider, kind, _]) => {
                Self::on_resource(method, &format!("{provider}/{kind}"))
            }
            (_, ["subscriptions", _, "providers", rest @ ..]) => Self::on_marketplace(method, rest),
            _ => Self::Unknown,
        }
    }

    fn on_resource(method: &str, name: &str) -> Self {
        let kind = Kind::ALL.into_iter().find(|it| it.resource_type().eq_ignore_ascii_case(name));
        match (method, kind) {
            ("GET", Some(kind)) => Self::Get(kind),
            ("PUT", Some(kind)) => Self::Put(kind),
            ("DELETE", Some(kind)) => Self::Delete(kind),
            _ => Self::Unknown,
        }
    }

    fn on_marketplace(method: &str, path: &[&str]) -> Self {
        const IMAGE: &str = "microsoft.compute/locations/*/publishers/*/artifacttypes/vmimage\
            /offers/*/skus/*/versions/*";
        const AGREEMENT: &str = "microsoft.marketplaceordering/offertypes/virtualmachine\
            /publishers/*/offers/*/plans/*/agreements/current";
        let fits = |pattern: &str| {
            pattern.split('/').count() == path.len()
                && pattern.split('/').zip(path).all(|(want, have)| want == "*" || want == *have)
        };
        match method {
            "GET" if fits(IMAGE) => Self::GetImage,
            "GET" if fits(IMAGE.trim_end_matches("/*")) => Self::ListImageVersions,
            "GET" if fits(AGREEMENT) => Self::GetAgreement,
            "PUT" if fits(AGREEMENT) => Self::PutAgreement,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub call: Call,
    /// The path's segments, decoded.
    pub segments: Vec<String>,
    pub query: Vec<(String, String)>,
    /// A form is given as an object, and no body as `null`.
    pub body: Value,
    pub only_create: bool,
    pub bearer: Option<String>,
    pub is_refused: bool,
}

impl Request {
    pub fn path(&self) -> String {
        format!("/{}", self.segments.join("/"))
    }

    /// The name of the resource that it concerns.
    pub fn name(&self) -> &str {
        self.segments.last().map_or("", String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }
}

pub fn no_quota() -> Refusal {
    let message = "The request results in exceeding approved Total Regional Cores quota.";
    Refusal::new(409, "OperationNotAllowed", message)
}

pub fn no_capacity() -> Refusal {
    Refusal::new(409, "ZonalAllocationFailed", "This zone has no capacity for the VM size.")
}

pub fn not_found(what: &str) -> Refusal {
    Refusal::new(404, "ResourceNotFound", format!("The resource '{what}' was not found."))
}

pub fn internal_error() -> Refusal {
    Refusal::new(500, "InternalServerError", "An internal error occurred.")
}

pub(super) fn details(refusal: &Refusal) -> Value {
    json!({"code": refusal.code, "message": refusal.message})
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let reply = Self::new(refusal.status, json!({"error": details(&refusal)}));
        match refusal.retry_after {
            Some(seconds) => reply.with("retry-after", seconds),
            None => reply,
        }
    }
}

pub(super) type Outcome = Result<Reply, Refusal>;
