//! The steps to a server that is a Machine's only one to boot.
//!
//! Nova has neither idempotency keys nor unique names. But no server boots without its ports, so
//! **a call launches only on ports that it has made itself, only once, and only if it then sees no
//! other port of the Machine.** A port that is found stands for a launch of unknown outcome.

mod bodies;
mod earlier;
mod launch;
mod root_disk;

use std::time::Duration;

use rootstock_guest_sdk::{Code, CreateStep, Error, Launch, Machine, Result, VmState};

pub use self::bodies::user_data;
use self::{bodies::Bodies, earlier::Earlier, root_disk::RootDisk};
use crate::{
    api::{Api, SHORTEST_PAUSE},
    lookup,
    memo::Memo,
    namesakes, rules,
    server::{Server, starting_vm},
};

pub fn step(api: &Api, machine: &Machine, launch: &Launch) -> Result<CreateStep> {
    if machine.provider_id.is_some() {
        return Ok(match namesakes::find(api, machine)? {
            Some(server) => follow(api, machine, &server),
            None => wait(machine, api.pause(&format!("create/{}", machine.name))),
        });
    }
    api.owner.keys()?;
    match earlier::settle(api, &machine.name, launch.known_absent)? {
        Earlier::Server(server) => Ok(follow(api, machine, &server)),
        Earlier::Unknown(pause) => Ok(wait(machine, pause)),
        Earlier::None => {
            rules::check(api.class).into_result()?;
            let user_data = user_data(&launch.user_data);
            let user_data = user_data.map_err(|fault| Error::invalid("secret.userData", fault))?;
            make(api, machine, &user_data).inspect_err(|error| {
                if error.code == Code::InvalidArgument {
                    lookup::forget_all(api);
                }
            })
        }
    }
}

fn make(api: &Api, machine: &Machine, user_data: &str) -> Result<CreateStep> {
    let bodies = Bodies::resolve(api, machine)?;
    let volume_id =
        match bodies.volume().map(|it| root_disk::ensure(api, machine, it)).transpose()? {
            Some(RootDisk::Ready(id)) => Some(id),
            Some(RootDisk::Pending(pause)) => return Ok(wait(machine, pause)),
            Some(RootDisk::HeldBy(server)) => return Ok(follow(api, machine, &server)),
            None => None,
        };
    Ok(match launch::once(api, &machine.name, &bodies, volume_id.as_deref(), user_data)? {
        Some(id) => CreateStep::again(SHORTEST_PAUSE)
            .with_vm(starting_vm(api, &id, &machine.name))
            .with_state(&Memo::here(api)),
        None => wait(machine, SHORTEST_PAUSE),
    })
}

fn follow(api: &Api, machine: &Machine, server: &Server) -> CreateStep {
    let vm = server.to_vm(api, &machine.name);
    let step = match vm.state {
        VmState::Starting => CreateStep::again(api.pause(&server.id)).with_vm(vm),
        _ => CreateStep::done(vm),
    };
    step.with_state(&Memo::here(api))
}

fn wait(machine: &Machine, pause: Duration) -> CreateStep {
    CreateStep::again(pause).with_state(&Memo::of(machine))
}
