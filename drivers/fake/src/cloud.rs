//! The fake cloud's wire format: each call is a POST of JSON.

use std::time::{Duration, SystemTime};

use rootstock_guest_sdk::{
    Address, Code, Context, Error, ListedMachine, Machine, Notice, Request, Result, Vm, VmState,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A name that never resolves: the cloud is reached through `FAKE_CLOUD_URL` or a proxy.
pub const DEFAULT_URL: &str = "https://fake-cloud.invalid";

/// A Machine as the cloud looks for it: by ID if there is one, else by name.
#[derive(Serialize)]
pub struct Target<'a> {
    name: &'a str,
    key: &'a str,
    id: Option<&'a str>,
}

impl<'a> Target<'a> {
    pub fn of(machine: &'a Machine) -> Result<Self> {
        Ok(Self { name: &machine.name, key: &machine.idempotency_key, id: machine.vm_id()? })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body<'a, S> {
    #[serde(flatten)]
    pub spec: S,
    pub machines: &'a [Target<'a>],
    pub user_data: &'a str,
    pub dropped: &'a [String],
    /// Where a listing goes on.
    pub after: Option<&'a str>,
}

impl<'a, S: Serialize> Body<'a, S> {
    pub fn new(spec: S, machines: &'a [Target<'a>]) -> Self {
        Self { spec, machines, user_data: "", dropped: &[], after: None }
    }

    pub fn send<T: DeserializeOwned>(&self, context: &Context, operation: &str) -> Result<T> {
        let configured = context.env("FAKE_CLOUD_URL");
        let url = configured.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/');
        let request = Request::post(format!("{url}/{operation}")).with_json(self);
        let response = context.send(&request).map_err(|error| match configured {
            Some(_) => error,
            None => error.context("env.FAKE_CLOUD_URL is not set in the driver's ConfigMap"),
        })?;
        if response.is_success() {
            return response.json();
        }
        let failure = serde_json::from_slice::<Failure>(&response.body);
        Err(failure.map_or_else(|_| response.error(), Error::from))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    code: u32,
    message: String,
    throttled: bool,
    nothing_done: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let mut error = Self::new(Code::from_number(failure.code), failure.message);
        error.throttled = failure.throttled;
        error.nothing_done = failure.nothing_done;
        error
    }
}

pub fn provider_id(id: &str) -> String {
    format!("fake:///local/{id}")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    id: String,
    node_name: String,
    address: String,
    state: String,
    reason: Option<String>,
    reason_code: Option<u32>,
    initialized: bool,
    size: String,
}

impl Instance {
    pub fn compared_with(self, size: Option<&str>) -> Vm {
        let differs = !self.size.is_empty() && size.is_some_and(|size| size != self.size);
        let mut vm = Vm::from(self);
        vm.drift.extend(differs.then(|| "size".to_owned()));
        vm
    }
}

impl From<Instance> for Vm {
    fn from(instance: Instance) -> Self {
        let mut vm = Self::new(provider_id(&instance.id), state(&instance.state))
            .with_node_name(instance.node_name)
            .with_addresses(vec![Address::new("InternalIP", instance.address)])
            .with_initialized(instance.initialized);
        vm.reason = instance.reason;
        vm.reason_code = instance.reason_code.map(Code::from_number);
        vm
    }
}

fn state(word: &str) -> VmState {
    match word {
        "terminated" => VmState::Terminal,
        "stopped" => VmState::Stopped,
        _ => VmState::Running,
    }
}

#[derive(Deserialize)]
pub struct Listing {
    pub vms: Vec<Resource>,
    pub leftovers: Vec<Resource>,
    pub next: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    id: String,
    machine: String,
    /// A leftover has none.
    state: Option<String>,
    created_at: u64,
}

impl From<Resource> for ListedMachine {
    fn from(resource: Resource) -> Self {
        let state = resource.state.as_deref().map_or(VmState::Stopped, state);
        let created = time(resource.created_at);
        Self::new(provider_id(&resource.id), resource.machine, state).with_created_at(created)
    }
}

#[derive(Deserialize)]
pub struct Announcement {
    id: String,
    reason: String,
    deadline: Option<u64>,
}

impl From<Announcement> for Notice {
    fn from(Announcement { id, reason, deadline }: Announcement) -> Self {
        Self::new(provider_id(&id), reason).with_deadline(deadline.and_then(time))
    }
}

fn time(seconds: u64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
}
