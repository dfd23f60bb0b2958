//! Compute Engine's errors, and the codes that they are reported with.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::clouds::gcp::{reasons, throttling};
use rootstock_guest_sdk::json::{items, text};
use rootstock_guest_sdk::{Code, Error, Response};
use serde_json::Value;

/// Only a launch can lack capacity, or name something that does not exist.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Launch,
    Other,
}

/// From a reply, or from an operation that has failed.
pub struct Refusal {
    pub status: u64,
    reasons: Vec<String>,
    message: String,
    retry_after: Option<Duration>,
}

impl Refusal {
    pub fn of_response(response: &Response) -> Self {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let mut refusal = Self::new(response.status.into(), &body);
        if refusal.message.is_empty() {
            refusal.message = response.text().trim().chars().take(300).collect();
        }
        Self { retry_after: response.retry_after(), ..refusal }
    }

    pub fn of_operation(operation: &Value) -> Self {
        Self::new(operation["httpErrorStatusCode"].as_u64().unwrap_or_default(), operation)
    }

    fn new(status: u64, body: &Value) -> Self {
        let mut messages = vec![text(body, "/error/message")];
        messages.extend(items(body, "/error/errors").iter().map(|it| text(it, "/message")));
        messages.retain(|message| !message.is_empty());
        messages.dedup();
        let reasons = reasons(body).into_iter().map(str::to_owned).collect();
        Self { status, reasons, message: messages.join("; "), retry_after: None }
    }

    pub fn has(&self, reasons: &[&str]) -> bool {
        self.reasons.iter().any(|reason| reasons.contains(&reason.as_str()))
    }

    /// `path` is below a zone, as `instances/NAME`. Messages put the resource's path in quotes.
    fn concerns(&self, path: &str) -> bool {
        self.message.contains(&format!("/{path}'"))
    }

    /// Other 404s, such as a missing project or a proxy's page, prove nothing.
    pub fn proves_absence_of(&self, path: &str) -> bool {
        self.has(&["notFound", "RESOURCE_NOT_FOUND"]) && self.concerns(path)
    }

    pub fn proves_existence_of(&self, path: &str) -> bool {
        self.is_duplicate() && self.concerns(path)
    }

    fn is_duplicate(&self) -> bool {
        self.has(&["alreadyExists", "RESOURCE_ALREADY_EXISTS"])
    }

    fn lacks_capacity(&self) -> bool {
        let words = ["RESOURCE_POOL_EXHAUSTED", "QUOTA", "IP_SPACE_EXHAUSTED", "quotaExceeded"];
        self.reasons.iter().any(|reason| words.iter().any(|word| reason.contains(word)))
            || self.message.contains("does not exist in zone")
    }

    pub fn error(&self, stage: Stage, now: SystemTime) -> Error {
        let message = match &self.reasons[..] {
            [] => format!("HTTP {}: {}", self.status, self.message),
            reasons => format!("{}: {}", reasons.join(", "), self.message),
        };
        let reasons = Vec::from_iter(self.reasons.iter().map(String::as_str));
        let (throttled, is_launch) = (throttling(&reasons, &message, now), stage == Stage::Launch);
        let error = throttled.unwrap_or_else(|| match self.status {
            429 => Error::throttled(message),
            _ if is_launch && self.lacks_capacity() => Error::new(Code::ResourceExhausted, message),
            _ if self.has(&["resourceNotReady", "RESOURCE_NOT_READY"]) => {
                Error::unavailable(message)
            }
            _ if self.is_duplicate() => Error::new(Code::AlreadyExists, message),
            408 | 500..=599 => Error::unavailable(message),
            400 => Error::new(Code::InvalidArgument, message),
            404 if is_launch => Error::new(Code::InvalidArgument, message),
            401 => Error::new(Code::Unauthenticated, message),
            403 => Error::new(Code::PermissionDenied, message),
            _ => Error::internal(message),
        });
        let wait = self.retry_after.or(error.retry_after);
        error.with_retry_after(wait)
    }
}
