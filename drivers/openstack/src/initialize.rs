//! Lets the addresses of pods through a new server's ports.

use rootstock_guest_sdk::{Error, InitializeStep, Machine, Result, VmState};

use crate::{api::Api, lookup, memo::Memo, namesakes, pod_network::PodNetwork, port::Port};

pub fn step(api: &Api, machine: &Machine) -> Result<InitializeStep> {
    let again = || InitializeStep::again(api.pause(&format!("initialize/{}", machine.name)));
    let Some(server) = namesakes::find(api, machine)? else {
        return Ok(again().with_state(&Memo::of(machine)));
    };
    let vm = server.to_vm(api, &machine.name);
    if vm.state == VmState::Terminal {
        let reason = vm.reason.unwrap_or_default();
        return Err(Error::internal(format!("server {} has ended: {reason}", server.id)));
    }
    let is_done = vm.state != VmState::Starting && allow_pods(api, &server.id)?;
    let step = if is_done { InitializeStep::done() } else { again() };
    Ok(step.with_addresses(vm.addresses).with_state(&Memo::here(api)))
}

fn allow_pods(api: &Api, server_id: &str) -> Result<bool> {
    let networks = lookup::networks(api)?;
    let pod_network = PodNetwork::of(&api.spec, &networks)?;
    let mut ports = Port::list(api, "device_id", &[server_id])?;
    ports.retain(|port| port.device_id == server_id);
    let mut is_done = !ports.is_empty();
    for port in ports {
        let missing = pod_network.missing_pairs(&port);
        // The request replaces the whole list.
        if !missing.is_empty() {
            is_done &= port.set_address_pairs(api, [&port.address_pairs[..], &missing].concat())?;
        }
    }
    Ok(is_done)
}
