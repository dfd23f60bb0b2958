//! Finds Machines' servers. Nova cannot be asked about several IDs, so a batch goes by a listing.

use std::time::Duration;

use rootstock_guest_sdk::{Code, Error, Machine, Result, Vm, VmState};

use crate::{
    api::Api,
    drift,
    lookup::{self, Flavor, Network},
    memo::check_absence,
    namesakes,
    pod_network::PodNetwork,
    port::Port,
    server::Server,
};

/// Up to so many are asked about singly, which spares Nova a listing of their whole pool.
const FEW: usize = 3;
/// So many IDs fit a URL.
const MOST_IDS: usize = 100;
/// Ends the single requests in time for the answers so far to count.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn of_all(api: &Api, machines: &[Machine]) -> Result<Vec<Result<Option<Vm>>>> {
    let servers = find_all(api, machines)?;
    let booted = servers.iter().flatten().flatten().filter(|server| has_booted(server));
    // While Neutron is down, it can still be said which servers have ended.
    let surroundings = match Surroundings::read(api, &Vec::from_iter(booted.map(|it| &*it.id))) {
        Err(error) if error.throttled => return Err(error),
        outcome => outcome,
    };
    let answer = |(machine, found): (&Machine, Result<Option<Server>>)| {
        let Some(server) = found? else { return Ok(None) };
        let mut vm = server.to_vm(api, &machine.name);
        if has_booted(&server) {
            surroundings.as_ref().map_err(Error::clone)?.complete(api, &server, &mut vm);
        }
        Ok(Some(vm))
    };
    Ok(machines.iter().zip(servers).map(answer).collect())
}

fn has_booted(server: &Server) -> bool {
    matches!(server.state(), VmState::Running | VmState::Stopped)
}

fn find_all(api: &Api, machines: &[Machine]) -> Result<Vec<Result<Option<Server>>>> {
    let deadline = api.context.now() + PATIENCE;
    let listed = (machines.len() > FEW).then(|| Server::list(api, common_prefix(machines)));
    let listed = listed.transpose()?;
    let mut found = Vec::new();
    let mut throttling = None;
    for machine in machines {
        let ask = || match &throttling {
            Some(error) => Err(Error::clone(error)),
            None if api.context.now() > deadline => Err(Error::unavailable("Nova is too slow")),
            None => namesakes::find(api, machine),
        };
        let outcome = match (&listed, machine.vm_id()) {
            // A listing omits what has been renamed, and the cells that are down.
            (Some(listed), Ok(Some(id))) => match listed.iter().find(|server| server.id == id) {
                Some(server) => Ok(Some(server.clone())),
                None => ask(),
            },
            (Some(listed), Ok(None)) => named_in(api, listed, machine),
            _ => ask(),
        };
        throttling = throttling.or(outcome.as_ref().err().filter(|it| it.throttled).cloned());
        found.push(outcome);
    }
    match throttling {
        Some(error) if found.iter().all(Result::is_err) => Err(error),
        _ => Ok(found),
    }
}

fn named_in(api: &Api, listed: &[Server], machine: &Machine) -> Result<Option<Server>> {
    api.owner.keys()?;
    let named = listed.iter().filter(|server| server.is_for(api, &machine.name));
    let found = namesakes::choose(api, &machine.name, named.cloned().collect())?;
    if found.is_none() {
        check_absence(api, machine)?;
    }
    Ok(found)
}

fn common_prefix(machines: &[Machine]) -> &str {
    let names = machines.iter().map(|machine| &*machine.name);
    let prefix = names.reduce(|prefix, name| {
        let same = prefix.bytes().zip(name.bytes()).take_while(|(one, other)| one == other);
        &prefix[..prefix.floor_char_boundary(same.count())]
    });
    prefix.unwrap_or_default()
}

/// What it takes to say whether servers are initialized, and whether they have drifted.
#[derive(Default)]
struct Surroundings {
    /// Empty if the class's are wrong.
    networks: Vec<Network>,
    flavors: Vec<Flavor>,
    ports: Vec<Port>,
}

impl Surroundings {
    fn read(api: &Api, server_ids: &[&str]) -> Result<Self> {
        if server_ids.is_empty() {
            return Ok(Self::default());
        }
        let networks = match lookup::networks(api) {
            Err(error) if error.code == Code::InvalidArgument => Vec::new(),
            outcome => outcome?,
        };
        let network_ids: Vec<&str> = networks.iter().map(|network| &*network.id).collect();
        let ports = match server_ids.len() {
            _ if networks.is_empty() => Vec::new(),
            ..=MOST_IDS => Port::list(api, "device_id", server_ids)?,
            _ => Port::list(api, "network_id", &network_ids)?,
        };

        Ok(Self { networks, flavors: lookup::flavors(api)?, ports })
    }

    fn complete(&self, api: &Api, server: &Server, vm: &mut Vm) {
        let ports = Vec::from_iter(self.ports.iter().filter(|port| port.device_id == server.id));
        let is_set_up = |pods: PodNetwork| ports.iter().all(|it| pods.missing_pairs(it).is_empty());
        vm.initialized =
            !ports.is_empty() && PodNetwork::of(&api.spec, &self.networks).is_ok_and(is_set_up);
        vm.drift = drift::fields(&api.spec, &self.flavors, &self.networks, server, &ports);
    }
}
