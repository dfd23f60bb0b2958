//! Neutron's ports.

use std::time::SystemTime;

use rootstock_guest_sdk::{
    Method, Request, Result,
    clouds::openstack::project_id,
    encoding::parse_timestamp,
    json::{items, text},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Service},
    ownership::{CLUSTER_KEY, DELETED_WITH_KEY, Owner, mark_in_description},
    refusal::Failure,
    server::Server,
};

const FIELDS: [&str; 13] = [
    "id",
    "project_id",
    "name",
    "description",
    "tags",
    "network_id",
    "device_id",
    "device_owner",
    "fixed_ips",
    "allowed_address_pairs",
    "port_security_enabled",
    "revision_number",
    "created_at",
];

pub struct Port {
    pub id: String,
    pub name: String,
    project_id: String,
    description: String,
    tags: Vec<String>,
    pub network_id: String,
    pub device_id: String,
    is_bound: bool,
    /// It belongs to a router, a load balancer or the like.
    serves_no_server: bool,
    pub subnets: Vec<String>,
    pub address_pairs: Vec<Value>,
    pub filters_addresses: bool,
    revision: Option<u64>,
    pub created: Option<SystemTime>,
}

impl Port {
    fn read(port: &Value) -> Self {
        let field = |pointer| text(port, pointer).to_owned();
        let each = |list, pointer| items(port, list).iter().map(move |it| text(it, pointer).into());
        let device_owner = text(port, "/device_owner");
        Self {
            id: field("/id"),
            name: field("/name"),
            project_id: field("/project_id"),
            description: field("/description"),
            tags: each("/tags", "").collect(),
            network_id: field("/network_id"),
            device_id: field("/device_id"),
            is_bound: !device_owner.is_empty(),
            serves_no_server: !device_owner.is_empty() && !device_owner.starts_with("compute:"),
            subnets: each("/fixed_ips", "/subnet_id").collect(),
            address_pairs: items(port, "/allowed_address_pairs").to_vec(),
            filters_addresses: port["port_security_enabled"] != false,
            revision: port["revision_number"].as_u64(),
            created: parse_timestamp(text(port, "/created_at")),
        }
    }

    /// Those whose `field` has one of `values`. The caller does not take that on trust.
    pub fn list(api: &Api, field: &str, values: &[&str]) -> Result<Vec<Self>> {
        let mut request = api.request(Method::Get, Service::Network, &["ports"])?;
        request = values.iter().fold(request, |request, value| request.with_query(field, value));
        request = FIELDS.iter().fold(request, |request, name| request.with_query("fields", name));
        let mut ports = api.all("ports", &request, Self::read)?;
        ports.retain(|port| !port.serves_no_server);
        Ok(ports)
    }

    /// A network's owner also sees the ports of other projects, though not their servers.
    pub fn named(api: &Api, name: &str) -> Result<Vec<Self>> {
        let mut ports = Self::list(api, "name", &[name])?;
        let is_foreign = |project: &str| {
            !project.is_empty() && project_id(api.class).is_some_and(|own| own != project)
        };
        ports.retain(|port| port.name == name && !name.is_empty() && !is_foreign(&port.project_id));
        Ok(ports)
    }

    /// Those of the name that are this cluster's, or nobody's.
    pub fn of_machine(api: &Api, name: &str) -> Result<Vec<Self>> {
        let mut ports = Self::named(api, name)?;
        ports.retain(|port| port.is_owned_by(&api.owner) || port.is_unclaimed());
        Ok(ports)
    }

    pub fn is_listed_by(&self, owner: &Owner) -> bool {
        owner.has_keys_in(|key| self.tags.contains(key))
            || self.description == owner.port_description()
    }

    pub fn is_owned_by(&self, owner: &Owner) -> bool {
        owner.owns(self.is_listed_by(owner), self.cluster_mark())
    }

    /// As Gardener's provider leaves a port if it stops before the tags are set.
    pub fn is_unclaimed(&self) -> bool {
        self.description.is_empty() && !self.tags.iter().any(|tag| tag.contains(CLUSTER_KEY))
    }

    /// This driver made it, and has not come as far as its tags.
    pub fn is_unfinished(&self) -> bool {
        !self.description.is_empty() && self.tags.is_empty()
    }

    pub fn cluster_mark(&self) -> Option<&str> {
        mark_in_description(&self.description)
    }

    /// `None` also if it is bound to a server that has gone.
    pub fn holder(&self, api: &Api) -> Result<Option<Server>> {
        if self.device_id.is_empty() { Ok(None) } else { Server::get(api, &self.device_id) }
    }

    pub fn deleted_with(&self) -> Option<&str> {
        self.tags.iter().find_map(|tag| tag.strip_prefix(DELETED_WITH_KEY)?.strip_prefix('='))
    }

    pub fn mark_as_deleted_with(&self, api: &Api, server_id: &str) -> Result<()> {
        let mut tags = self.tags.clone();
        tags.retain(|tag| !tag.starts_with(DELETED_WITH_KEY));
        tags.push(format!("{DELETED_WITH_KEY}={server_id}"));
        Ok(set_tags(api, &self.id, &tags)?)
    }

    /// False if it has changed since it was read. The caller has seen that no server holds it.
    pub fn delete(&self, api: &Api) -> Result<bool> {
        let (doing, mut revision) = (format!("deleting port {}", self.id), self.revision);
        // Only Nova may delete a port that is bound, even to a server that has gone.
        if self.is_bound {
            let unbound = json!({"port": {"device_id": "", "device_owner": ""}});
            let request = self.conditional(api, Method::Put, revision)?.with_json(&unbound);
            match api.send_if_present(&doing, &request) {
                Ok(Some(reply)) => revision = reply["port"]["revision_number"].as_u64(),
                outcome => return unless_changed(outcome),
            }
        }
        match api.send_if_present(&doing, &self.conditional(api, Method::Delete, revision)?) {
            // That rule is judged before the revision.
            Err(failure) if failure.status == 403 && self.is_bound_by_now(api)? => Ok(false),
            outcome => unless_changed(outcome),
        }
    }

    fn is_bound_by_now(&self, api: &Api) -> Result<bool> {
        Ok(Self::named(api, &self.name)?.iter().any(|port| port.id == self.id && port.is_bound))
    }

    /// False if it has changed since it was read.
    pub fn set_address_pairs(&self, api: &Api, pairs: Vec<Value>) -> Result<bool> {
        let body = json!({"port": {"allowed_address_pairs": pairs}});
        let request = self.conditional(api, Method::Put, self.revision)?.with_json(&body);
        let doing = format!("allowing the pods' addresses on port {}", self.id);
        unless_changed(api.send(&doing, &request).map(Some))
    }

    fn conditional(&self, api: &Api, method: Method, revision: Option<u64>) -> Result<Request> {
        let request = api.request(method, Service::Network, &["ports", &self.id])?;
        Ok(match revision {
            Some(number) => request.with_header("if-match", format!("revision_number={number}")),
            None => request,
        })
    }
}

pub fn set_tags(api: &Api, id: &str, tags: &[String]) -> Result<(), Failure> {
    let request = api.request(Method::Put, Service::Network, &["ports", id, "tags"])?;
    api.send(&format!("tagging port {id}"), &request.with_json(&json!({"tags": tags}))).map(drop)
}

fn unless_changed(outcome: Result<Option<Value>, Failure>) -> Result<bool> {
    match outcome {
        Ok(_) => Ok(true),
        Err(failure) if failure.status == 412 => Ok(false),
        Err(failure) => Err(failure.error),
    }
}
