//! Nova's servers, at microversion 2.1.

use std::time::SystemTime;

use rootstock_guest_sdk::{
    Address, Code, Method, Result, Vm, VmState,
    encoding::parse_timestamp,
    json::{items, text},
};
use serde_json::Value;

use crate::{
    api::{Api, Service, unreadable},
    memo::provider_id,
    ownership::{Metadata, read_metadata},
    refusal::code_of_fault,
};

const LONGEST_HOST_NAME: usize = 63;

#[derive(Clone)]
pub struct Server {
    pub id: String,
    pub name: String,
    pub status: String,
    pub is_ending: bool,
    never_booted: bool,
    fault: String,
    pub created: Option<SystemTime>,
    pub metadata: Metadata,
    pub addresses: Vec<Address>,
    pub flavor_id: String,
    pub image_id: String,
    pub zone: String,
    pub key_name: String,
    pub lacks_config_drive: bool,
    pub security_groups: Vec<String>,
    pub volumes: Vec<String>,
}

impl Server {
    fn read(server: &Value) -> Self {
        let field = |pointer| text(server, pointer).to_owned();
        let each =
            |list, pointer| items(server, list).iter().map(move |it| text(it, pointer).into());
        let networks = server["addresses"].as_object().into_iter().flatten();
        let addresses = networks.flat_map(|(_, addresses)| items(addresses, ""));
        let fixed = addresses.filter(|address| address["OS-EXT-IPS:type"] != "floating");
        Self {
            id: field("/id"),
            name: field("/name"),
            status: field("/status"),
            is_ending: server["OS-EXT-STS:task_state"] == "deleting"
                || server["status"] == "DELETED",
            // A cloud that hides the field has not said so.
            never_booted: server.get("OS-SRV-USG:launched_at").is_some_and(Value::is_null),
            fault: field("/fault/message"),
            created: parse_timestamp(text(server, "/created")),
            metadata: read_metadata(server),
            addresses: fixed.map(|it| Address::new("InternalIP", text(it, "/addr"))).collect(),
            flavor_id: field("/flavor/id"),
            image_id: field("/image/id"),
            zone: field("/OS-EXT-AZ:availability_zone"),
            key_name: field("/key_name"),
            lacks_config_drive: server["config_drive"] == "",
            security_groups: each("/security_groups", "/name").collect(),
            volumes: each("/os-extended-volumes:volumes_attached", "/id").collect(),
        }
    }

    /// Unlike a listing, this fails if the server's cell is down.
    pub fn get(api: &Api, id: &str) -> Result<Option<Self>> {
        let doing = format!("reading server {id}");
        let request = api.request(Method::Get, Service::Compute, &["servers", id])?;
        let Some(reply) = api.send_if_present(&doing, &request)? else { return Ok(None) };
        let server = Self::read(&reply["server"]);
        if server.id.eq_ignore_ascii_case(id) { Ok(Some(server)) } else { Err(unreadable(&doing)) }
    }

    /// At least those whose names contain `part`. Nova reads a name as a pattern, in its database's
    /// dialect, so only the longest stretch is sent that is plain text in all.
    pub fn list(api: &Api, part: &str) -> Result<Vec<Self>> {
        let mut request = api.request(Method::Get, Service::Compute, &["servers", "detail"])?;
        let stretches = part.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        if let Some(plain) = stretches.filter(|it| !it.is_empty()).max_by_key(|it| it.len()) {
            request = request.with_query("name", plain);
        }
        api.all("servers", &request, Self::read)
    }

    pub fn is_for(&self, api: &Api, machine_name: &str) -> bool {
        self.name == machine_name && api.owner.owns_namesake(&self.metadata)
    }

    /// This cluster's that bear the name.
    pub fn named(api: &Api, name: &str) -> Result<Vec<Self>> {
        let mut servers = Self::list(api, name)?;
        servers.retain(|server| server.is_for(api, name));
        Ok(servers)
    }

    pub fn state(&self) -> VmState {
        match &*self.status {
            _ if self.is_ending => VmState::Terminal,
            // One that has booted may be running still, and a hard reboot can revive it.
            "ERROR" if self.never_booted => VmState::Terminal,
            "BUILD" => VmState::Starting,
            "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED"
            | "SOFT_DELETED" => VmState::Stopped,
            _ => VmState::Running,
        }
    }

    /// As not initialized, which only its ports can tell.
    pub fn to_vm(&self, api: &Api, machine_name: &str) -> Vm {
        let vm = starting_vm(api, &self.id, machine_name)
            .with_state(self.state())
            .with_addresses(self.addresses.clone());
        let fault = if self.fault.is_empty() { "ERROR" } else { &self.fault };
        match (&*self.status, vm.state) {
            ("ERROR", VmState::Terminal) if self.never_booted => {
                vm.with_reason(fault, Some(code_of_fault(fault)))
            }
            (_, VmState::Terminal) => vm.with_reason("it is being deleted", None),
            ("ERROR", _) => vm.with_reason(fault, Some(Code::Internal)),
            ("ACTIVE" | "BUILD", _) => vm,
            (status, _) => vm.with_reason(status, None),
        }
    }
}

pub fn starting_vm(api: &Api, id: &str, machine_name: &str) -> Vm {
    let letters = machine_name.chars().take(LONGEST_HOST_NAME);
    let host_name: String =
        letters.map(|it| if it == '.' || it == '_' { '-' } else { it }).collect();
    Vm::new(provider_id(api, id), VmState::Starting)
        .with_node_name(host_name.trim_matches('-'))
        .with_initialized(false)
}
