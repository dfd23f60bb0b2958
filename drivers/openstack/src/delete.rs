//! The steps to nothing: the server first, then the ports and the volume that were made for it.

use std::time::Duration;

use rootstock_guest_sdk::{Code, DeleteStep, Error, Level, Machine, Method, Result};
use serde_json::{Value, json};

use crate::{
    api::{Api, Service},
    list::{PORT_PREFIX, VOLUME_PREFIX},
    memo::{Memo, check_absence, provider_id},
    port::Port,
    server::Server,
    volume::{self, Hold, Volume},
};

/// A deletion that a failed compute host has dropped goes on only when it is asked for again.
const REPEAT_AFTER: Duration = Duration::from_mins(1);
/// Then a volume that cannot be deleted yet is reported.
const VOLUME_PATIENCE: Duration = Duration::from_mins(10);

pub fn step(api: &Api, machine: &Machine) -> Result<DeleteStep> {
    let mut deletion = Deletion { api, machine, id: machine.vm_id()?, memo: Memo::of(machine) };
    let is_over = deletion.advance().map_err(|error| error.with_state(&deletion.memo))?;
    let Deletion { id, memo, .. } = deletion;
    let step = if !is_over {
        DeleteStep::again(api.pause(&format!("delete/{}", id.unwrap_or(&machine.name))))
    } else if memo.ended.is_empty() {
        DeleteStep::nothing_found()
    } else {
        let ids = id.map_or(Vec::from_iter(memo.ended.iter().map(String::as_str)), |id| vec![id]);
        DeleteStep::deleted(ids.into_iter().map(|id| provider_id(api, id)).collect())
    };
    Ok(step.with_state(&memo))
}

struct Deletion<'a> {
    api: &'a Api<'a>,
    machine: &'a Machine,
    /// Of a server, or of a leftover that was listed.
    id: Option<&'a str>,
    memo: Memo,
}

impl Deletion<'_> {
    /// Whether nothing is left.
    fn advance(&mut self) -> Result<bool> {
        let servers = self.servers()?;
        if servers.is_empty() {
            check_absence(self.api, self.machine)?;
            return self.remove_leftovers();
        }
        for server in &servers {
            if !self.memo.ended.contains(&server.id) {
                self.memo.ended.push(server.id.clone());
            }
            self.memo.volume |= !server.volumes.is_empty();
        }
        // One refusal spares no other server.
        let outcomes: Vec<Result<()>> = servers.iter().map(|server| self.end(server)).collect();
        outcomes.into_iter().collect::<Result<()>>().map(|()| false)
    }

    fn servers(&self) -> Result<Vec<Server>> {
        let (api, name) = (self.api, &self.machine.name);
        match self.id {
            Some(id) if id.starts_with(PORT_PREFIX) || id.starts_with(VOLUME_PREFIX) => Ok(vec![]),
            Some(id) => Ok(Vec::from_iter(Server::get(api, id)?)),
            None => {
                api.owner.keys()?;
                let mut servers = Server::named(api, name)?;
                // A port knows its server even where the listing does not.
                for port in Port::named(api, name)? {
                    if port.is_owned_by(&api.owner)
                        && !servers.iter().any(|it| it.id == port.device_id)
                    {
                        servers.extend(port.holder(api)?.filter(|server| server.name == *name));
                    }
                }
                Ok(servers)
            }
        }
    }

    fn end(&self, server: &Server) -> Result<()> {
        let (api, id, asked) = (self.api, &*server.id, format!("deleting/{}", server.id));
        if server.is_ending && api.context.cache_get::<Value>(&asked).is_some() {
            return Ok(());
        }
        self.mark_parts(server)?;
        // Where deleted servers can be restored, they keep their ports and volumes for hours.
        let request = if server.status == "SOFT_DELETED" {
            let request =
                api.request(Method::Post, Service::Compute, &["servers", id, "action"])?;
            request.with_json(&json!({"forceDelete": null}))
        } else {
            api.request(Method::Delete, Service::Compute, &["servers", id])?
        };
        api.send_if_present(&format!("deleting server {id}"), &request)?;
        api.context.cache_put(&asked, &Value::Bool(true), REPEAT_AFTER);
        Ok(())
    }

    /// The server's end erases the link to its parts, and a live Machine may have their name.
    fn mark_parts(&self, server: &Server) -> Result<()> {
        for port in Port::named(self.api, &self.machine.name)? {
            if port.device_id == server.id && port.deleted_with() != Some(&server.id) {
                port.mark_as_deleted_with(self.api, &server.id)?;
            }
        }
        for volume in if server.volumes.is_empty() { Vec::new() } else { self.volumes()? } {
            if volume.is_held_by(server) && volume.deleted_with() != Some(&server.id) {
                volume.mark_as_deleted_with(self.api, &server.id)?;
            }
        }
        Ok(())
    }

    /// Whatever the class says now. But Cinder's troubles hold up only those who may have used it.
    fn volumes(&self) -> Result<Vec<Volume>> {
        if !self.api.offers(Service::Volume) {
            return Ok(Vec::new());
        }
        match Volume::named(self.api, &self.machine.name) {
            Err(_) if !self.memo.volume && self.api.spec.root_disk_type.is_none() => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    fn remove_leftovers(&mut self) -> Result<bool> {
        let (ports, volumes) = self.leftovers()?;
        let (api, mut is_over) = (self.api, true);
        for port in ports {
            if let Some(server) = port.holder(api)? {
                // Or else it is a launch that has only just come to light.
                is_over &= self.id.is_some() || !server.is_for(api, &self.machine.name);
                self.spare("port", &port.id, &server.id);
                continue;
            }
            self.note(PORT_PREFIX, &port.id);
            // A launch that has just lost this port may yet leave a record under the name.
            is_over &= port.delete(api)? && self.id.is_some();
        }
        for volume in volumes {
            is_over &= self.remove_volume(&volume)?;
        }
        Ok(is_over)
    }

    /// What was marked as the server's, and what else has the name unless another server has it too.
    fn leftovers(&self) -> Result<(Vec<Port>, Vec<Volume>)> {
        let (api, name) = (self.api, &self.machine.name);
        let is_ended = |server: Option<&str>| {
            server
                .is_some_and(|it| self.id == Some(it) || self.memo.ended.iter().any(|id| id == it))
        };
        let is_marked =
            |port: &Port| is_ended(port.deleted_with()) || is_ended(Some(&port.device_id));
        let (mut ports, mut volumes) = (Port::named(api, name)?, self.volumes()?);
        ports.retain(|it| is_marked(it) || it.is_owned_by(&api.owner) || it.is_unclaimed());
        volumes.retain(|it| is_ended(it.deleted_with()) || api.owner.owns_namesake(&it.metadata));

        let are_all_marked =
            ports.iter().all(is_marked) && volumes.iter().all(|it| is_ended(it.deleted_with()));
        if !are_all_marked && !Server::named(api, name)?.is_empty() {
            ports.retain(is_marked);
            volumes.retain(|volume| is_ended(volume.deleted_with()));
            if self.id.is_none() {
                return Err(Error::new(Code::Aborted, "a server of this name has just appeared"));
            }
        }
        Ok((ports, volumes))
    }

    /// Whether there is nothing to wait for.
    fn remove_volume(&mut self, volume: &Volume) -> Result<bool> {
        let api = self.api;
        let stale = match volume.is_held().then(|| volume.hold(api)).transpose()? {
            Some(Hold::Server(server)) => {
                self.spare("volume", &volume.id, &server.id);
                return Ok(self.id.is_some() || !server.is_for(api, &self.machine.name));
            }
            Some(Hold::Other) => {
                self.spare("volume", &volume.id, "something that is no server");
                return Ok(true);
            }
            Some(Hold::Stale(attachments)) => attachments,
            None => Vec::new(),
        };
        self.note(VOLUME_PREFIX, &volume.id);
        self.memo.volume = true;
        volume::release(api, &stale)?;
        if volume.is_idle() {
            volume.delete(api)?;
        } else if api.waited(&format!("delete/{}", volume.id)) > VOLUME_PATIENCE {
            let message = format!("volume {} is still {}", volume.id, volume.status);
            return Err(Error::new(Code::FailedPrecondition, message));
        }
        Ok(false)
    }

    fn note(&mut self, prefix: &str, id: &str) {
        if self.memo.ended.is_empty() {
            self.memo.ended.push(format!("{prefix}{id}"));
        }
    }

    fn spare(&self, kind: &str, id: &str, holder: &str) {
        self.api.context.log(Level::Warn, format!("sparing {kind} {id}: {holder} holds it"));
    }
}
