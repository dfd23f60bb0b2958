//! A server's way from its launch to its end.

use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rootstock_devcluster::Boot;
use rootstock_devcluster::simulator::{Change, Refusal, Vm};
use serde_json::{Value, json};

use super::project::{Project, SERVER_GROUP, Server, Volume, ZONES, is_due, new_id};
use super::request::{bad_request, check_fields};
use crate::harness::{items, text};

const FIELDS: &str = "name flavorRef imageRef availability_zone key_name metadata networks \
                      user_data security_groups config_drive block_device_mapping_v2";
const MAPPING_FIELDS: &str =
    "boot_index source_type uuid destination_type volume_size delete_on_termination";

pub(super) fn check_metadata(metadata: &Value) -> Result<(), Refusal> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_:. ".contains(letter);
    let mut entries = metadata.as_object().into_iter().flatten();
    match entries.find(|(key, value)| !key.chars().all(is_allowed) || !value.is_string()) {
        Some((key, _)) => Err(bad_request(format!("Invalid input for metadata: '{key}'"))),
        None => Ok(()),
    }
}

impl Project {
    /// Gives the server's ID. Its volume is reserved at once, but its ports are only looked at.
    pub fn launch(&mut self, body: &Value) -> Result<String, Refusal> {
        let (id, given) = (new_id(), &body["server"]);
        self.check_launch(body)?;
        let user_data = STANDARD.decode(text(&given["user_data"]).replace(['\r', '\n'], ""));
        let user_data = user_data.map_err(|_| bad_request("Invalid input for user_data."))?;
        let volumes = self.reserve_root_disk(&id, &given["block_device_mapping_v2"][0])?;
        let name = text(&given["name"]);
        let kubelet = Boot::new(name.replace(['.', '_'], "-"), format!("openstack:///{id}"));
        let kubelet = kubelet.with_user_data(&String::from_utf8_lossy(&user_data));
        let shown = json!({
            "id": id, "name": name, "status": "BUILD", "created": self.now(), "addresses": {},
            "metadata": given.get("metadata").unwrap_or(&json!({})),
            "flavor": {"id": given["flavorRef"]}, "image": {"id": given["imageRef"]},
            "key_name": given["key_name"],
            "config_drive": if given["config_drive"] == true { "True" } else { "" },
            "OS-EXT-AZ:availability_zone": given["availability_zone"],
            "OS-EXT-STS:task_state": "scheduling", "OS-SRV-USG:launched_at": null,
            "os-extended-volumes:volumes_attached": volumes,
        });
        let server = Server {
            shown,
            is_cell_down: false,
            is_locked: false,
            port_ids: items(&given["networks"]).iter().map(|it| text(&it["port"]).into()).collect(),
            vm: Vm { id: id.clone(), machine: name.to_owned(), kubelet },
            is_live: false,
            made: Instant::now(),
            due: Some(Instant::now() + self.settings.build_time),
        };
        self.servers.insert(id.clone(), server);
        Ok(id)
    }

    fn check_launch(&self, body: &Value) -> Result<(), Refusal> {
        let (given, group) = (&body["server"], &body["os:scheduler_hints"]["group"]);
        check_fields(body, "server os:scheduler_hints")?;
        check_fields(given, FIELDS)?;
        check_metadata(&given["metadata"])?;
        let lacks = |collection, field, value| self.offered(collection, field, value).is_none();
        let mut groups = items(&given["security_groups"]).iter().map(|group| &group["name"]);
        let lacks_group =
            |it| lacks("security_groups", "name", it) && lacks("security_groups", "id", it);
        for (is_wrong, message) in [
            (lacks("flavors", "id", &given["flavorRef"]), "Flavor could not be found."),
            (lacks("images", "id", &given["imageRef"]), "Can not find requested image"),
            (!text(&given["key_name"]).starts_with("key"), "Invalid key_name provided."),
            (text(&given["user_data"]).len() > 65_535, "Invalid input for user_data."),
            (groups.any(lacks_group), "Security group not found."),
            (!group.is_null() && group != SERVER_GROUP, "Instance group could not be found."),
            (
                !ZONES.contains(&text(&given["availability_zone"])),
                "The requested availability zone is not available",
            ),
        ] {
            if is_wrong {
                return Err(bad_request(message));
            }
        }
        for network in items(&given["networks"]) {
            let id = text(&network["port"]);
            let gone = bad_request(format!("Port id {id} could not be found."));
            if self.ports.get(id).ok_or(gone)?["device_id"] != "" {
                let message = format!("Port {id} is still in use.");
                return Err(Refusal::new(409, "conflictingRequest", message));
            }
        }
        if self.servers.len() >= self.settings.server_quota {
            return Err(Refusal::new(
                403,
                "forbidden",
                "Quota exceeded for instances: Requested 1",
            ));
        }
        Ok(())
    }

    fn reserve_root_disk(&mut self, server_id: &str, mapping: &Value) -> Result<Value, Refusal> {
        if mapping.is_null() {
            return Ok(json!([]));
        }
        check_fields(mapping, MAPPING_FIELDS)?;
        let (source, is_new) = (&mapping["uuid"], mapping["source_type"] == "image");
        let id = match is_new {
            true => {
                self.make_volume(&json!({"size": mapping["volume_size"], "imageRef": source}))?
            }
            false => text(source).to_owned(),
        };
        let volume = self.volume(&id).map_err(|refusal| bad_request(refusal.message))?;
        if !is_new && volume.shown["status"] != "available" {
            return Err(bad_request("Invalid volume: Volume status must be available to reserve."));
        }
        volume.hold(server_id, "reserved");
        (volume.ends_with_server, volume.due) = (mapping["delete_on_termination"] == true, None);
        Ok(json!([{"id": id}]))
    }

    pub fn settle(&mut self) {
        self.settle_volumes();
        let due = self.servers.iter().filter(|(_, server)| is_due(server.due));
        for id in Vec::from_iter(due.map(|(id, _)| id.clone())) {
            match self.servers[&id].shown["OS-EXT-STS:task_state"] == "deleting" {
                true => self.remove(&id, Change::Terminated),
                false => self.build(&id, Change::Launched),
            }
        }
    }

    /// It takes its ports with no condition, so only the lack of one keeps it from booting.
    pub fn build(&mut self, id: &str, change: Change) {
        let mut server = self.servers.remove(id).expect("the server to build");
        let gone = server.port_ids.iter().find(|port| !self.ports.contains_key(*port));
        let fault = gone.map(|port| format!("Port id {port} could not be found."));
        (server.due, server.shown["OS-EXT-STS:task_state"]) = (None, Value::Null);
        if let Some(message) = fault.or_else(|| self.settings.build_faults.pop()) {
            server.shown["status"] = "ERROR".into();
            server.shown["fault"] = json!({"code": 500, "message": message});
        } else {
            for port in server.port_ids.clone() {
                self.bind(&port, &mut server.shown);
            }
            self.volumes_of(id).for_each(|volume| volume.hold(id, "in-use"));
            server.shown["status"] = "ACTIVE".into();
            server.shown["OS-SRV-USG:launched_at"] = self.now().replace('Z', ".000000").into();
            server.is_live = true;
            self.audit.record(change, server.vm.clone());
            self.audit.set_running(&server.vm, change == Change::Launched);
        }
        self.servers.insert(id.to_owned(), server);
    }

    fn bind(&mut self, port_id: &str, server: &mut Value) {
        self.change_port(
            port_id,
            json!({"device_id": server["id"], "device_owner": "compute:nova"}),
        );
        let port = &self.ports[port_id];
        let name = |collection, id| self.offered(collection, "id", id).map(|it| &it["name"]);
        let address = |it: &Value| json!({"addr": it["ip_address"], "OS-EXT-IPS:type": "fixed"});
        let network = name("networks", &port["network_id"]).map_or("", text);
        server["addresses"][network] = items(&port["fixed_ips"]).iter().map(address).collect();
        let groups = items(&port["security_groups"]).iter();
        server["security_groups"] =
            groups.map(|id| json!({"name": name("security_groups", id)})).collect();
    }

    /// Stops its kubelet for good.
    pub fn end(&mut self, id: &str, change: Change) {
        let server = self.servers.get_mut(id).expect("the server to end");
        if std::mem::take(&mut server.is_live) {
            self.audit.record(change, server.vm.clone());
        }
    }

    /// Its ports are unbound whoever holds them by now.
    pub fn remove(&mut self, id: &str, change: Change) {
        self.end(id, change);
        for port in self.servers.remove(id).into_iter().flat_map(|server| server.port_ids) {
            self.change_port(&port, json!({"device_id": "", "device_owner": ""}));
        }
        self.volumes_of(id).for_each(|volume| volume.release());
        self.volumes.retain(|_, volume| volume.attachment.is_some() || !volume.ends_with_server);
    }

    fn volumes_of(&mut self, id: &str) -> impl Iterator<Item = &mut Volume> {
        let volumes = self.volumes.values_mut();
        volumes.filter(move |it| it.attachment.as_ref().is_some_and(|(_, server)| server == id))
    }
}
