//! Which of the servers that bear a Machine's name is its own.

use rootstock_guest_sdk::{Error, Machine, Result, VmState};

use crate::{
    api::Api,
    memo::{check_absence, provider_id},
    port::Port,
    server::Server,
};

/// By provider ID if there is one, else by name.
pub fn find(api: &Api, machine: &Machine) -> Result<Option<Server>> {
    let found = match machine.vm_id()? {
        Some(id) => Server::get(api, id)?,
        None => by_name(api, &machine.name)?,
    };
    if found.is_none() {
        check_absence(api, machine)?;
    }
    Ok(found)
}

pub fn by_name(api: &Api, name: &str) -> Result<Option<Server>> {
    api.owner.keys()?;
    choose(api, name, Server::named(api, name)?)
}

/// Beside the server that boots there may be records of launches that lost their ports.
pub fn choose(api: &Api, name: &str, mut servers: Vec<Server>) -> Result<Option<Server>> {
    servers.retain(|server| !server.is_ending);
    narrow(&mut servers, |server| server.state() != VmState::Terminal);
    if servers.len() > 1 {
        let ports = Port::of_machine(api, name)?;
        narrow(&mut servers, |server| ports.iter().any(|port| port.device_id == server.id));
        let may_yet_bind = ports.iter().any(|port| port.device_id.is_empty())
            && servers.iter().all(|server| server.state() == VmState::Starting);
        if servers.len() > 1 && may_yet_bind {
            return Err(Error::unavailable(
                "several servers are being built, and none has the port",
            ));
        }
    }
    if servers.len() > 1 {
        return Err(Error::several(servers.iter().map(|it| provider_id(api, &it.id)).collect()));
    }
    Ok(servers.pop())
}

fn narrow(servers: &mut Vec<Server>, is_preferred: impl Fn(&Server) -> bool) {
    if servers.iter().any(&is_preferred) {
        servers.retain(is_preferred);
    }
}
