//! Requests to Azure Resource Manager.

use std::cell::Cell;

use rootstock_guest_sdk::clouds::azure::SUBSCRIPTION;
use rootstock_guest_sdk::{
    Class, Context, Error, Method, Request, Response, Result,
    encoding::escape,
    json::{fingerprint, text},
};
use serde_json::{Value, json};

use crate::{
    budget,
    refusal::{Refusal, Stage},
    spec::Spec,
};

pub const COMPUTE_VERSION: &str = "2023-09-01";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Vm,
    Nic,
    Disk,
}

impl Kind {
    pub fn resource_type(self) -> &'static str {
        match self {
            Self::Vm => "Microsoft.Compute/virtualMachines",
            Self::Nic => "Microsoft.Network/networkInterfaces",
            Self::Disk => "Microsoft.Compute/disks",
        }
    }

    fn api_version(self) -> &'static str {
        match self {
            Self::Vm => COMPUTE_VERSION,
            Self::Nic => "2023-05-01",
            Self::Disk => "2023-04-02",
        }
    }

    /// Names a step for the start of an error's message.
    pub fn step(self, verb: &str, name: &str) -> String {
        let noun = match self {
            Self::Vm => "VM",
            Self::Nic => "NIC",
            Self::Disk => "disk",
        };
        format!("{verb} {noun} {name}")
    }
}

/// A VM, NIC or disk as ARM shows it.
pub struct Resource(pub Value);

impl Resource {
    /// In lower case.
    pub fn state(&self) -> String {
        text(&self.0, "/properties/provisioningState").to_ascii_lowercase()
    }

    /// The ID of the VM that this NIC or disk is attached to.
    pub fn holder(&self) -> Option<&str> {
        let holders = ["/managedBy", "/properties/virtualMachine/id"].map(|at| text(&self.0, at));
        holders.into_iter().find(|id| !id.is_empty())
    }
}

/// One resource group, as one principal sees it.
pub struct Arm<'a> {
    pub context: &'a Context,
    pub subscription: &'a str,
    pub origin: String,
    cloud: &'static str,
    group: &'a str,
    may_have_changed: Cell<bool>,
    /// Those of this call, by their weight.
    pub reads: Cell<u64>,
}

impl<'a> Arm<'a> {
    pub fn new(context: &'a Context, class: &'a Class, spec: &'a Spec) -> Result<Self> {
        let cloud = spec.cloud()?;
        let no_group = || Error::invalid("providerSpec.resourceGroup", "is required");
        Ok(Self {
            context,
            cloud: cloud.name,
            group: spec.resource_group.get().ok_or_else(no_group)?,
            subscription: class.secret.require(SUBSCRIPTION)?,
            origin: cloud.origin(context),
            may_have_changed: Cell::new(false),
            reads: Cell::new(0),
        })
    }

    /// A fingerprint of where it looks for VMs.
    pub fn place(&self) -> String {
        fingerprint(&json!(
            [self.cloud, self.subscription, self.group].map(str::to_ascii_lowercase)
        ))
    }

    pub fn id(&self, kind: Kind, name: &str) -> String {
        self.id_in(self.group, &format!("{}/{name}", kind.resource_type()))
    }

    pub fn id_in(&self, group: &str, resource: &str) -> String {
        format!("/subscriptions/{}/resourceGroups/{group}/providers/{resource}", self.subscription)
    }

    /// The URL of an escaped path below the subscription.
    pub fn url(&self, path: &str, api_version: &str) -> String {
        let subscription = escape(self.subscription);
        format!("{}/subscriptions/{subscription}/{path}?api-version={api_version}", self.origin)
    }

    pub fn path(&self, kind: Kind, name: &str) -> String {
        let (group, name) = (escape(self.group), escape(name));
        format!("resourceGroups/{group}/providers/{}/{name}", kind.resource_type())
    }

    pub fn request(&self, method: Method, kind: Kind, name: &str) -> Request {
        Request::new(method, self.url(&self.path(kind, name), kind.api_version()))
    }

    /// Gives every answer of ARM.
    pub fn send(&self, request: &Request) -> Result<Response> {
        let outcome = self.context.send(request);
        if let (Method::Get, Ok(response)) = (request.method, &outcome) {
            self.reads.set(self.reads.get() + budget::weight(response));
        }
        let refused = match &outcome {
            Ok(response) => (400..500).contains(&response.status) && response.status != 408,
            Err(error) => error.nothing_done,
        };
        if !refused && matches!(request.method, Method::Put | Method::Delete) {
            self.may_have_changed.set(true);
        }
        outcome
    }

    /// Like [`send`](Self::send), with an error for all but success.
    pub fn demand(&self, request: &Request, stage: Stage) -> Result<Response> {
        let response = self.send(request)?;
        if response.is_success() {
            Ok(response)
        } else {
            Err(Refusal::of_response(&response).error(stage))
        }
    }

    /// Like [`demand`](Self::demand), with `None` for a resource that does not exist.
    pub fn demand_if_present(&self, request: &Request) -> Result<Option<Response>> {
        let response = self.send(request)?;
        if response.is_success() {
            return Ok(Some(response));
        }
        let refusal = Refusal::of_response(&response);
        if refusal.proves_absence() { Ok(None) } else { Err(refusal.error(Stage::Other)) }
    }

    pub fn get(&self, kind: Kind, name: &str) -> Result<Option<Resource>> {
        let mut request = self.request(Method::Get, kind, name);
        if kind == Kind::Vm {
            request.url += "&$expand=instanceView";
        }
        let read =
            || self.demand_if_present(&request)?.map(|it| it.json().map(Resource)).transpose();
        read().map_err(|error| error.context(kind.step("reading", name)))
    }

    /// Says on an error whether any request of this call may have taken effect.
    pub fn account_for(&self, mut error: Error) -> Error {
        error.nothing_done = !self.may_have_changed.get();
        error
    }
}
