//! Azure's errors, and the codes that they are reported with.

use std::time::Duration;

use rootstock_guest_sdk::{
    Code, Error, Response,
    json::{items, text},
};
use serde_json::Value;

/// How often to try to delete a NIC that Azure holds for 180 s after a refused VM.
const RESERVATION_RETRY: Duration = Duration::from_secs(15);

/// What was being done, on which the meaning of some errors depends.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Making a VM or a disk.
    Allocation,
    /// Making a NIC.
    Network,
    /// Reading an image, or reading or accepting its terms.
    Marketplace,
    Other,
}

/// From a reply, a failed operation or a VM's instance view. The last two have no `status`.
#[derive(Default)]
pub struct Refusal {
    pub status: Option<u16>,
    pub code: String,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    pub fn of_response(response: &Response) -> Self {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let mut refusal = Self::of_body(&body);
        if refusal.code.is_empty() {
            refusal.code = format!("HTTP {}", response.status);
            refusal.message = response.text().chars().take(300).collect();
        }
        let retry_after = response.retry_after().or_else(|| quota_reset(response));
        Self { status: Some(response.status), retry_after, ..refusal }
    }

    pub fn of_body(body: &Value) -> Self {
        let mut message = text(body, "/error/message").to_owned();
        for detail in items(body, "/error/details") {
            message += &format!(" ({}: {})", text(detail, "/code"), text(detail, "/message"));
        }
        Self { code: text(body, "/error/code").into(), message, ..Self::default() }
    }

    pub fn is(&self, codes: &[&str]) -> bool {
        codes.iter().any(|code| self.code.eq_ignore_ascii_case(code))
    }

    /// Other 404s, such as a missing subscription or a proxy's page, prove nothing.
    pub fn proves_absence(&self) -> bool {
        self.status == Some(404)
            && self.is(&["ResourceNotFound", "NotFound", "ResourceGroupNotFound"])
    }

    pub fn lacks_capacity(&self, stage: Stage) -> bool {
        let words =
            self.message.to_ascii_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let over_quota =
            words.split_once("exceeding").is_some_and(|(_, rest)| rest.contains("quota"));
        let anywhere = self.is(&[
            "OverconstrainedAllocationRequest",
            "OverconstrainedZonalAllocationRequest",
            "QuotaExceeded",
            "SubnetIsFull",
        ]);
        let in_allocation = self.is(&[
            "AllocationFailed",
            "ZonalAllocationFailed",
            "SkuNotAvailable",
            "ResourceQuotaExceeded",
        ]) || (self.is(&["OperationNotAllowed"]) && over_quota)
            // Broad, so that the autoscaler tries a pool whose VM size does support the class.
            || (self.is(&["BadRequest"]) && words.contains("not supported"));
        (anywhere && stage != Stage::Other) || (in_allocation && stage == Stage::Allocation)
    }

    pub fn error(&self, stage: Stage) -> Error {
        let message = format!("{}: {}", self.code, self.message);
        let busy = self.is(&["RetryableError", "RetryableErrorDueToAnotherOperation"]);
        let error = match self.status {
            Some(429) if !busy => Error::throttled(message),
            _ if self.lacks_capacity(stage) => Error::new(Code::ResourceExhausted, message),
            _ if self.is(&["NicReservedForAnotherVm"]) => {
                let wait = self.retry_after.unwrap_or(RESERVATION_RETRY);
                return Error::unavailable(message).with_retry_after(wait);
            }
            _ if busy => Error::unavailable(message),
            Some(408 | 500 | 502..=504) => Error::unavailable(message),
            Some(401) => Error::new(Code::Unauthenticated, message),
            Some(403) => Error::new(Code::PermissionDenied, message),
            Some(404) if stage == Stage::Marketplace => Error::new(Code::InvalidArgument, message),
            _ if self.is(&["InvalidParameter", "InvalidResourceReference"]) => {
                Error::new(Code::InvalidArgument, message)
            }
            _ => Error::internal(message),
        };
        error.with_retry_after(self.retry_after)
    }
}

/// Resource Graph gives its wait as `hh:mm:ss`.
fn quota_reset(response: &Response) -> Option<Duration> {
    let clock =
        response.header("x-ms-user-quota-resets-after").filter(|_| response.status == 429)?;
    let add = |sum: u64, part: &str| sum.checked_mul(60)?.checked_add(part.parse().ok()?);
    clock.split(':').try_fold(0, add).map(Duration::from_secs)
}
