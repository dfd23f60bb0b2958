//! What one step leaves for the next, and the long operation that it waits for.

use std::{collections::BTreeMap, time::Duration};

use rootstock_guest_sdk::{Code, Error, Machine, Operation, Request, Response, Result, json::text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    arm::Arm,
    refusal::{Refusal, Stage},
};

/// Azure refills a VM's allowance of reads once in this time.
pub const PAUSE: Duration = Duration::from_secs(5);
/// Leaves room for the rest of the memo within a step's 16 KiB.
const LONGEST_URL: usize = 8192;

/// Every step can also go on without it, from what a GET shows.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memo {
    /// Where to ask about the operation under way.
    poll: Option<String>,
    /// Whether that is a `Location`, which answers by status rather than by body.
    by_location: bool,
    /// What the operation does, for the message if it fails.
    pub step: String,
    /// Create: Azure has accepted the VM. Delete: there was something to delete.
    pub seen: bool,
    /// Data disks, which an edited class would no longer name.
    pub disks: Vec<String>,
    /// For each NIC and disk, a fingerprint of the request that made it.
    pub made: BTreeMap<String, String>,
    /// Where the VM is, once Azure has accepted it. This alone outlasts the creation.
    pub place: Option<String>,
}

pub enum Polled {
    Running(Duration),
    Failed(Refusal),
    /// Or unknown. Either way the resource itself tells the rest.
    Over,
}

/// Anywhere else its absence means nothing, and a VM of its name is somebody else's.
pub fn check_place(arm: &Arm, machine: &Machine) -> Result<()> {
    let operations = [Operation::Create, Operation::Delete];
    let memo = operations.into_iter().find_map(|operation| machine.state_from::<Memo>(operation));
    if memo.and_then(|memo| memo.place).is_none_or(|place| place == arm.place()) {
        return Ok(());
    }
    let message = "the class now names another subscription, cloud or resourceGroup than the one that holds the VM";
    Err(Error::new(Code::FailedPrecondition, message).nothing_done())
}

impl Memo {
    /// Notes the operation that `response` announces, and gives the time until the first look.
    pub fn follow(&mut self, response: &Response, step: String) -> Duration {
        let status = response.header("azure-asyncoperation");
        let url = status.or(response.header("location")).filter(|url| url.len() <= LONGEST_URL);
        self.poll = url.map(String::from);
        self.by_location = status.is_none();
        self.step = step;
        wait(response)
    }

    pub fn note_disk(&mut self, name: &str) {
        if !self.disks.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            self.disks.push(name.to_owned());
        }
    }

    /// Forgets an operation that no longer runs.
    pub fn poll(&mut self, arm: &Arm) -> Result<Polled> {
        // The URL came from a reply and through a Machine's status. The token goes to ARM alone.
        let polled = match self.poll.as_ref().filter(|url| is_below(url, &arm.origin)) {
            Some(url) => self.read(&arm.send(&Request::get(url.replace(' ', "%20")))?)?,
            None => Polled::Over,
        };
        if !matches!(polled, Polled::Running(_)) {
            self.poll = None;
        }
        Ok(polled)
    }

    fn read(&self, response: &Response) -> Result<Polled> {
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        Ok(match (response.status, self.by_location) {
            (429, _) => return Err(Refusal::of_response(response).error(Stage::Other)),
            (202, _) => Polled::Running(wait(response)),
            (400 | 409, true) => Polled::Failed(Refusal::of_body(&body)),
            (200, false) => match text(&body, "/status").to_ascii_lowercase().as_str() {
                "failed" => Polled::Failed(Refusal::of_body(&body)),
                "succeeded" | "canceled" | "" => Polled::Over,
                _ => Polled::Running(wait(response)),
            },
            _ => Polled::Over,
        })
    }
}

fn wait(response: &Response) -> Duration {
    response.retry_after().unwrap_or(PAUSE).max(Duration::from_secs(1))
}

fn is_below(url: &str, origin: &str) -> bool {
    let starts = url.get(..origin.len()).is_some_and(|start| start.eq_ignore_ascii_case(origin));
    let plain = !url.contains('#') && url.is_ascii();
    starts
        && plain
        && (url[origin.len()..].starts_with('/') || url[origin.len()..].starts_with(":443/"))
}
