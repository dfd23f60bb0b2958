//! Every change is an operation that runs for a while, and is kept for an hour or more.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::clouds::gcp::is_name;
use rootstock_guest_sdk::encoding::parse_timestamp;
use rootstock_guest_sdk::json::text;
use rootstock_guest_sdk::{Error, Machine, Method, Result};
use serde_json::Value;

use crate::{
    compute::Compute,
    filter,
    refusal::{Refusal, Stage},
};

const FIELDS: &str = "name,status,operationType,targetId,targetLink,clientOperationId,insertTime,\
    httpErrorStatusCode,error/errors(code,message)";
/// Before the next look at something that has no operation to go by.
pub const PAUSE: Duration = Duration::from_secs(3);

pub struct Operation(Value);

impl Operation {
    /// Asks for a change. A repeat with the same `request_id` gives the first one's operation.
    pub fn start(
        compute: &Compute,
        (method, path): (Method, &str),
        request_id: &str,
        body: Option<&Value>,
    ) -> Result<Result<Self, Refusal>> {
        let request = compute.request(method, path, FIELDS).with_query("requestId", request_id);
        let request = body.into_iter().fold(request, |request, body| request.with_json(body));
        compute.send(&request)?.map_or_else(|refusal| Ok(Err(refusal)), |it| Self::read(it).map(Ok))
    }

    fn read(reply: Value) -> Result<Self> {
        match text(&reply, "/name") {
            "" => Err(Error::internal("the reply is no operation")),
            _ => Ok(Self(reply)),
        }
    }

    /// `None` if it is unknown or has been forgotten, which says nothing of its outcome.
    pub fn get(compute: &Compute, name: Option<&str>) -> Result<Option<Self>> {
        let Some(name) = name.filter(|name| is_name(name)) else { return Ok(None) };
        let request = compute.request(Method::Get, &format!("operations/{name}"), FIELDS);
        let read = || match compute.send(&request)? {
            Ok(operation) => Self::read(operation).map(Some),
            Err(refusal) if refusal.status == 404 => Ok(None),
            Err(refusal) => Err(compute.error(&refusal, Stage::Other)),
        };
        read().map_err(|error| error.context(format!("reading {name}")))
    }

    /// What is still on record of the VMs with these names, and of their earlier namesakes.
    pub fn history(compute: &Compute, vms: &[&str]) -> Result<Vec<Self>> {
        let mut history = Vec::new();
        for pattern in filter::patterns(vms) {
            let filter = format!("targetLink eq \".*/instances/({pattern})\"");
            history.extend(compute.list_if_permitted("operations", &filter, FIELDS)?);
        }
        Ok(history.into_iter().map(Self).collect())
    }

    pub fn name(&self) -> &str {
        text(&self.0, "/name")
    }

    pub fn is(&self, operation_type: &str) -> bool {
        text(&self.0, "/operationType") == operation_type
    }

    pub fn is_launch_of(&self, machine: &Machine) -> bool {
        self.is("insert")
            && Some(text(&self.0, "/clientOperationId")) == launch_id(machine).as_deref()
    }

    /// The number of the VM, which no namesake shares.
    pub fn target_id(&self) -> &str {
        text(&self.0, "/targetId")
    }

    pub fn began(&self) -> Option<SystemTime> {
        parse_timestamp(text(&self.0, "/insertTime"))
    }

    pub fn is_running(&self) -> bool {
        text(&self.0, "/status") != "DONE"
    }

    pub fn failure(&self) -> Option<Refusal> {
        (!self.is_running() && self.0["error"].is_object()).then(|| Refusal::of_operation(&self.0))
    }

    /// A launch takes some ten seconds and a deletion a minute, so the looks grow rarer.
    pub fn next_look(&self, now: SystemTime) -> Duration {
        let age = self.began().and_then(|began| now.duration_since(began).ok());
        (age.unwrap_or_default() / 2).clamp(Duration::from_secs(1), Duration::from_secs(10))
    }
}

/// The `requestId` of each of a Machine's launch requests. An orphan has none.
pub fn launch_id(machine: &Machine) -> Option<String> {
    let key = &machine.idempotency_key;
    Some(uuid(u128::from_str_radix(key.get(key.len().checked_sub(32)?..)?, 16).ok()?))
}

pub fn fresh_id(compute: &Compute) -> String {
    uuid(compute.context.random(16).iter().fold(0, |number, byte| number << 8 | u128::from(*byte)))
}

/// Of version 4, and so never all zeros.
fn uuid(number: u128) -> String {
    let number = number & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let digits = format!("{number:032x}");
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
}
