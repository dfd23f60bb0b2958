//! Makes a Machine's ports and launches on them, all in one call.

use rootstock_guest_sdk::{Code, Method, Result, json::text};
use serde_json::Value;

use super::{bodies::Bodies, earlier::note_unused};
use crate::{
    api::{Api, Service, unreadable},
    port::{self, Port},
    refusal::Failure,
};

/// Gives the server's ID, or none if another launch may exist.
pub fn once(
    api: &Api,
    name: &str,
    bodies: &Bodies,
    volume_id: Option<&str>,
    user_data: &str,
) -> Result<Option<String>> {
    let (had_changed, mut port_ids) = (api.has_changed.get(), Vec::new());
    let refusal = match make_ports(api, name, bodies, &mut port_ids) {
        Ok(true) => {
            let body = bodies.server(&port_ids, volume_id, user_data);
            match post(api, Service::Compute, "server", &body) {
                Ok(id) => return Ok(Some(id)),
                // A gateway may have sent the request twice.
                Err(failure) if failure.says("is still in use") || failure.says("to reserve") => {
                    return Ok(None);
                }
                Err(failure) if !failure.is_definite() => return Err(failure.error),
                Err(failure) => Some(failure),
            }
        }
        Ok(false) => None,
        Err(failure) => Some(failure),
    };
    let is_undone = discard(api, name, &port_ids).unwrap_or(false);
    let Some(refusal) = refusal else { return Ok(None) };
    if is_undone && refusal.is_definite() {
        api.has_changed.set(had_changed);
    }
    let has_lost_port = matches!(refusal.status, 400 | 404)
        && port_ids.iter().any(|id| refusal.says(&format!("{id} could not be found")));
    Err(if has_lost_port {
        refusal.error.with_code(Code::Aborted)
    } else {
        refusal.blaming_class().error
    })
}

/// False if the Machine has other ports too. Of two calls at once, at least one sees the other's.
fn make_ports(
    api: &Api,
    name: &str,
    bodies: &Bodies,
    ids: &mut Vec<String>,
) -> Result<bool, Failure> {
    for body in bodies.ports() {
        ids.push(post(api, Service::Network, "port", &body)?);
    }
    let is_rival = |port: &Port| {
        !ids.contains(&port.id) && (port.is_owned_by(&api.owner) || port.device_id.is_empty())
    };
    if Port::of_machine(api, name)?.iter().any(is_rival) {
        return Ok(false);
    }
    for id in ids {
        // No later call could take these ports up, so a lost reply is worth a second try.
        let tag = || port::set_tags(api, id, api.owner.keys()?);
        tag().or_else(|failure| if failure.is_definite() { Err(failure) } else { tag() })?;
    }
    Ok(true)
}

/// Whether they are gone. What is left, the next call or the deletion finds.
fn discard(api: &Api, name: &str, ids: &[String]) -> Result<bool> {
    ids.iter().for_each(|id| note_unused(api, id));
    let mut are_gone = true;
    if !ids.is_empty() {
        for port in Port::named(api, name)?.iter().filter(|port| ids.contains(&port.id)) {
            are_gone &= port.device_id.is_empty() && port.delete(api)?;
        }
    }
    Ok(are_gone)
}

/// Gives the ID of the new server, port or volume.
pub fn post(api: &Api, service: Service, kind: &str, body: &Value) -> Result<String, Failure> {
    let doing = format!("making the {kind}");
    let request = api.request(Method::Post, service, &[&format!("{kind}s")])?;
    match text(&api.send(&doing, &request.with_json(body))?[kind], "/id") {
        "" => Err(unreadable(&doing).into()),
        id => Ok(id.to_owned()),
    }
}
