//! What the services' errors mean.

use rootstock_guest_sdk::{Code, Error, Response, json::text};
use serde_json::Value;

use crate::spec::path;

/// Neutron's types, and the starts of those that have variants.
const EXHAUSTED: [&str; 2] = ["OverQuota", "IpAddressGenerationFailure"];
/// Words of a refused creation, and the field that they are about. The first that fits counts.
const CULPRITS: [(&str, &str); 12] = [
    ("key_name", "keyName"),
    ("availability zone", "availabilityZone"),
    ("availability_zone", "availabilityZone"),
    ("security group", "securityGroups"),
    ("instance group", "serverGroupID"),
    ("attribute group", "serverGroupID"),
    ("volume type", "rootDiskType"),
    ("size", "rootDiskSize"),
    ("flavor", "flavorName"),
    ("image", "imageID or imageName"),
    ("subnet", "subnetIDs"),
    ("network", "networkID or networks"),
];

pub struct Failure {
    /// Zero if there was no reply.
    pub status: u16,
    /// Nova's and Cinder's name for the fault, or Neutron's type.
    pub kind: Box<str>,
    pub error: Error,
}

impl Failure {
    pub fn of(response: &Response) -> Self {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let mut faults = body.as_object().into_iter().flatten();
        let fault = faults.find(|(_, fault)| fault["message"].is_string());
        let (status, mut error, mut kind) = (response.status, response.error(), "");
        if let Some((name, fault)) = fault {
            kind = fault["type"].as_str().unwrap_or(name);
            error.message = format!("HTTP {status} {kind}: {}", text(fault, "/message"));
        }
        let is_exhausted = match status {
            403 => is_about_quota(&error.message),
            409 => EXHAUSTED.iter().any(|start| kind.starts_with(start)),
            413 => kind == "overLimit",
            _ => false,
        };
        if is_exhausted {
            error = error.with_code(Code::ResourceExhausted).with_retry_after(None);
        } else if error.code == Code::NotFound {
            // The host would take it for the server's absence.
            error.code = Code::Internal;
        } else if status == 409 && error.message.contains("is locked") {
            error.code = Code::FailedPrecondition;
        }
        Self { status, kind: kind.into(), error }
    }

    /// A 404 without the service's own body may be a gateway's, and proves nothing.
    pub fn is_absence(&self) -> bool {
        self.status == 404 && matches!(&*self.kind, "itemNotFound" | "PortNotFound")
    }

    /// Whether the request is known to have had no effect.
    pub fn is_definite(&self) -> bool {
        matches!(self.status, 400..=407 | 409..=498)
    }

    pub fn says(&self, words: &str) -> bool {
        self.error.message.contains(words)
    }

    /// For a request that makes something from the class, which is then the likely cause.
    pub fn blaming_class(mut self) -> Self {
        let is_about_input = match self.status {
            400 => true,
            404 => !self.kind.is_empty(),
            409 => self.says("matches found") || self.kind.contains("SecurityGroup"),
            _ => false,
        };
        if is_about_input && self.error.code != Code::ResourceExhausted {
            let words = self.error.message.to_ascii_lowercase();
            if let Some((_, field)) = CULPRITS.iter().find(|(sign, _)| words.contains(sign)) {
                self.error = self.error.context(path(field));
            }
            self.error.code = Code::InvalidArgument;
        }
        self
    }
}

/// The code of the fault of a server that never booted.
pub fn code_of_fault(message: &str) -> Code {
    let lacks_room = message.contains("No valid host was found") || is_about_quota(message);
    if lacks_room { Code::ResourceExhausted } else { Code::Internal }
}

fn is_about_quota(message: &str) -> bool {
    let signs =
        ["Quota exceeded", "of ports exceeded", "ExceedsAvailableQuota", "VolumeLimitExceeded"];
    signs.iter().any(|sign| message.contains(sign))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: 0, kind: Box::default(), error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
