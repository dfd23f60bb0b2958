//! This cluster's servers, and the ports and volumes that have none.

use std::time::SystemTime;

use rootstock_guest_sdk::{ListedMachine, Result, VmState};

use crate::{
    api::{Api, Service},
    memo::provider_id,
    ownership::mark_in,
    port::Port,
    server::Server,
    volume::Volume,
};

/// Begin the IDs under which leftovers are listed.
pub const PORT_PREFIX: &str = "port-";
pub const VOLUME_PREFIX: &str = "volume-";

struct Leftover<'a> {
    id: String,
    name: &'a str,
    deleted_with: Option<&'a str>,
    mark: Option<&'a str>,
    created: Option<SystemTime>,
}

/// Servers are read last, so that a launch under way is not taken for leftovers.
pub fn machines(api: &Api) -> Result<Vec<ListedMachine>> {
    let ports = own_ports(api)?;
    let mut volumes = if api.offers(Service::Volume) { Volume::all(api)? } else { Vec::new() };
    volumes.retain(|volume| api.owner.lists(&volume.metadata));
    let servers = all_servers(api, &ports)?;

    let exists = |id: &str| servers.iter().any(|server| server.id == id);
    let is_loose = |volume: &&Volume| !servers.iter().any(|server| volume.is_held_by(server));
    let loose_ports = ports.iter().filter(|port| !exists(&port.device_id));
    let leftovers = loose_ports.map(of_port).chain(volumes.iter().filter(is_loose).map(of_volume));

    let own = servers.iter().filter(|server| api.owner.lists(&server.metadata));
    let mut listed: Vec<_> = own.map(|server| entry(api, server)).collect();
    for Leftover { id, name, deleted_with, mark, created } in leftovers {
        // One entry stands for all that one deletion removes.
        let id = match deleted_with {
            Some(server) if exists(server) => continue,
            Some(server) => provider_id(api, server),
            None if listed.iter().any(|entry| entry.machine_name == name) => continue,
            None => provider_id(api, &id),
        };
        if listed.iter().any(|entry| entry.provider_id == id) {
            continue;
        }
        let entry = ListedMachine::new(id, name, VmState::Stopped);
        listed.push(entry.with_created_at(created).with_cluster_mark(mark));
    }
    Ok(listed)
}

fn own_ports(api: &Api) -> Result<Vec<Port>> {
    let mut ports = Port::list(api, "tags", &[&api.owner.keys()?.join(",")])?;
    let described = Port::list(api, "description", &[&api.owner.port_description()])?;
    ports.extend(described.into_iter().filter(Port::is_unfinished));
    ports.retain(|port| port.is_listed_by(&api.owner));
    Ok(ports)
}

/// A port whose server is not listed shows that a cell may be down, which then fails this.
fn all_servers(api: &Api, ports: &[Port]) -> Result<Vec<Server>> {
    let mut servers = Server::list(api, "")?;
    for port in ports {
        if !servers.iter().any(|server| server.id == port.device_id) {
            servers.extend(port.holder(api)?);
        }
    }
    Ok(servers)
}

fn entry(api: &Api, server: &Server) -> ListedMachine {
    ListedMachine::new(provider_id(api, &server.id), &server.name, server.state())
        .with_created_at(server.created)
        .with_cluster_mark(mark_in(&server.metadata))
}

fn of_port(port: &Port) -> Leftover<'_> {
    Leftover {
        id: format!("{PORT_PREFIX}{}", port.id),
        name: &port.name,
        deleted_with: port.deleted_with(),
        mark: port.cluster_mark(),
        created: port.created,
    }
}

fn of_volume(volume: &Volume) -> Leftover<'_> {
    Leftover {
        id: format!("{VOLUME_PREFIX}{}", volume.id),
        name: &volume.name,
        deleted_with: volume.deleted_with(),
        mark: mark_in(&volume.metadata),
        created: volume.created,
    }
}
