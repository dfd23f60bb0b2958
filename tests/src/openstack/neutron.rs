//! Ports.

use rootstock_devcluster::simulator::Refusal;
use serde_json::{Value, json};

use super::project::{PROJECT, Project, new_id};
use super::request::{Outcome, Request, check_fields, reply};
use crate::harness::{items, text};

fn missing(kind: &str, id: &Value) -> Refusal {
    let (code, id) = (format!("{}NotFound", kind.replace(" g", "G")), text(id));
    Refusal::new(404, code, format!("{kind} {id} could not be found."))
}

impl Project {
    pub fn list_ports(&self, request: &Request) -> Outcome {
        let tags = Vec::from_iter(request.values("tags").into_iter().flat_map(|it| it.split(',')));
        let admits = request.filter(&["name", "description", "device_id", "network_id"]);
        let is_wanted = |port: &&Value| {
            admits(port) && tags.iter().all(|tag| items(&port["tags"]).contains(&json!(tag)))
        };
        let ports = self.ports.values().filter(is_wanted).cloned().collect();
        request.page("ports", ports, self.settings.page_size)
    }

    pub fn get_subnet(&self, id: &str) -> Outcome {
        let subnet =
            self.offered("subnets", "id", &id.into()).ok_or(missing("Subnet", &id.into()))?;
        reply(200, json!({"subnet": subnet}))
    }

    /// Gives its ID. Tags in the request are dropped.
    pub fn make_port(&mut self, given: &Value) -> Result<String, Refusal> {
        check_fields(given, "name description network_id fixed_ips security_groups tags")?;
        let network = &given["network_id"];
        self.offered("networks", "id", network).ok_or(missing("Network", network))?;
        let first = self.offered("subnets", "network_id", network).map(|subnet| &subnet["id"]);
        let default = json!([{"subnet_id": first}]);
        let mut addresses = given.get("fixed_ips").unwrap_or(&default).clone();
        for address in addresses.as_array_mut().into_iter().flatten() {
            let id = &address["subnet_id"];
            let subnet = self.offered("subnets", "id", id).ok_or(missing("Subnet", id))?;
            if subnet["network_id"] != *network {
                let message = format!("Invalid input for operation: invalid subnet {id}.");
                return Err(Refusal::new(400, "InvalidInput", message));
            }
            let [a, b, c] = [(); 3].map(|()| fastrand::u8(1..255));
            address["ip_address"] = format!("10.{a}.{b}.{c}").into();
        }
        let default = json!([self.settings.offered["security_groups"][0]["id"]]);
        let groups = given.get("security_groups").unwrap_or(&default);
        for id in items(groups) {
            self.offered("security_groups", "id", id).ok_or(missing("Security group", id))?;
        }
        let id = new_id();
        let port = json!({
            "id": id, "name": text(&given["name"]), "description": text(&given["description"]),
            "network_id": network, "fixed_ips": addresses, "security_groups": groups, "tags": [],
            "project_id": PROJECT, "device_id": "", "device_owner": "", "allowed_address_pairs": [],
            "port_security_enabled": true, "revision_number": 1, "created_at": self.now(),
        });
        self.ports.insert(id.clone(), port);
        Ok(id)
    }

    pub fn update_port(&mut self, request: &Request) -> Outcome {
        let (id, given) = (self.unchanged_port(request)?, &request.body["port"]);
        check_fields(given, "allowed_address_pairs device_id device_owner")?;
        let pairs = items(&given["allowed_address_pairs"]);
        if self.ports[id]["port_security_enabled"] == false && !pairs.is_empty() {
            let message = "Port Security must be enabled in order to have allowed address pairs.";
            return Err(Refusal::new(409, "AddressPairAndPortSecurityRequired", message));
        }
        if (1..pairs.len()).any(|index| pairs[..index].contains(&pairs[index])) {
            let message = "Request contains duplicate address pair.";
            return Err(Refusal::new(400, "DuplicateAddressPairInRequest", message));
        }
        self.change_port(id, given.clone());
        reply(200, json!({"port": self.ports[id]}))
    }

    pub fn tag_port(&mut self, request: &Request) -> Outcome {
        check_fields(&request.body, "tags")?;
        self.change_port(self.unchanged_port(request)?, request.body.clone());
        reply(200, request.body.clone())
    }

    /// The default policy keeps a member from deleting a bound port, whatever its revision.
    pub fn delete_port(&mut self, request: &Request) -> Outcome {
        let owner = self.ports.get(&request.ids[0]).map_or("", |port| text(&port["device_owner"]));
        if owner.starts_with("compute:") {
            return Err(Refusal::new(403, "PolicyNotAuthorized", "rule:delete_port is disallowed"));
        }
        self.ports.remove(self.unchanged_port(request)?);
        reply(204, Value::Null)
    }

    pub fn change_port(&mut self, id: &str, fields: Value) {
        let Some(port) = self.ports.get_mut(id) else { return };
        port["revision_number"] = (port["revision_number"].as_u64().unwrap() + 1).into();
        port.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }

    fn unchanged_port<'a>(&self, request: &'a Request) -> Result<&'a str, Refusal> {
        let id = &request.ids[0];
        let port = self.ports.get(id).ok_or(missing("Port", &json!(id)))?;
        let present = format!("revision_number={}", port["revision_number"]);
        if request.if_match.as_ref().is_some_and(|asked| *asked != present) {
            let message = format!("Constrained to another revision, but current is {present}");
            return Err(Refusal::new(412, "RevisionNumberConstraintFailed", message));
        }
        Ok(id)
    }
}
