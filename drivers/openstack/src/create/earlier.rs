//! Finds the server of an earlier launch, or makes sure that none can boot any more.

use std::time::Duration;

use rootstock_guest_sdk::{Code, Error, Result};
use serde_json::Value;

use crate::{
    api::{Api, SHORTEST_PAUSE},
    namesakes,
    port::Port,
    server::Server,
};

/// For a launch that is under way to show. It spares a healthy one; safety does not rest on it.
pub const GRACE: Duration = Duration::from_mins(1);

pub enum Earlier {
    Server(Box<Server>),
    /// Look again after this long.
    Unknown(Duration),
    None,
}

pub fn settle(api: &Api, name: &str, known_absent: bool) -> Result<Earlier> {
    let mut unbound = Vec::new();
    for port in Port::of_machine(api, name)? {
        let is_own = port.is_owned_by(&api.owner);
        match port.holder(api)? {
            None => unbound.push(port),
            Some(server) if server.is_ending => return Ok(Earlier::Unknown(api.pause(&port.id))),
            Some(server) if server.is_for(api, name) || (is_own && server.name == name) => {
                return Ok(Earlier::Server(server.into()));
            }
            Some(server) if is_own => return Err(held_by_another("port", &port.id, &server.id)),
            Some(_) => {}
        }
    }
    if (!known_absent || !unbound.is_empty())
        && let Some(server) = namesakes::by_name(api, name)?
    {
        return Ok(Earlier::Server(server.into()));
    }
    if let Some(port) = unbound.iter().find(|port| deserves_grace(api, port)) {
        return Ok(Earlier::Unknown(api.pause(&port.id)));
    }
    for port in unbound {
        if !port.delete(api)? {
            return Ok(Earlier::Unknown(SHORTEST_PAUSE));
        }
    }
    Ok(Earlier::None)
}

/// No launch is under way on this port, so it can go at once.
pub fn note_unused(api: &Api, port_id: &str) {
    api.context.cache_put(&format!("unused/{port_id}"), &Value::Bool(true), GRACE);
}

fn deserves_grace(api: &Api, port: &Port) -> bool {
    let is_unused = api.context.cache_get::<Value>(&format!("unused/{}", port.id)).is_some();
    // The cloud's clock may be ahead, so the time since the first look counts too.
    let age = port.created.and_then(|created| api.context.now().duration_since(created).ok());
    !is_unused && !port.is_unfinished() && age.unwrap_or_default().max(api.waited(&port.id)) < GRACE
}

pub fn held_by_another(kind: &str, id: &str, holder: &str) -> Error {
    let message = format!("{kind} {id} was made for this Machine, but {holder} holds it");
    Error::new(Code::FailedPrecondition, message)
}
