//! The volume that a class with `rootDiskType` boots from, which must be made beforehand.

use std::time::Duration;

use rootstock_guest_sdk::{Error, Machine, Result, json::fingerprint};
use serde_json::{Value, json};

use super::{
    earlier::{GRACE, held_by_another},
    launch::post,
};
use crate::{
    api::{Api, SHORTEST_PAUSE, Service},
    ownership::{ORIGIN_KEY, new_metadata},
    refusal::Failure,
    server::Server,
    volume::{self, Hold, Volume},
};

pub enum RootDisk {
    Ready(String),
    /// Look again after this long.
    Pending(Duration),
    /// An earlier launch of this Machine has it.
    HeldBy(Box<Server>),
}

/// A volume is used only if it was made for this very Machine from these fields. Any other may be
/// the used disk of an earlier namesake, or date from before the class was mended.
pub fn ensure(api: &Api, machine: &Machine, mut wanted: Value) -> Result<RootDisk> {
    let origin = fingerprint(&json!([machine.idempotency_key, wanted]));
    let mut volumes = Volume::named(api, &machine.name)?;
    volumes.retain(|it| api.owner.owns_namesake(&it.metadata) && it.status != "deleting");
    if let Some(held) = volumes.iter().find(|volume| volume.is_held()) {
        return await_release(api, machine, held);
    }
    let fitting = volumes.iter().filter(|volume| {
        volume.metadata.get(ORIGIN_KEY) == Some(&origin) && volume.deleted_with().is_none()
    });
    let chosen = fitting.min_by_key(|volume| (volume.created, &volume.id));
    let mut has_surplus = false;
    for other in volumes.iter().filter(|it| chosen.is_none_or(|chosen| chosen.id != it.id)) {
        if other.is_idle() {
            other.delete(api)?;
        }
        has_surplus |= !other.is_idle();
    }
    let Some(volume) = chosen else {
        wanted["metadata"] = json!(new_metadata(api.class, &api.spec));
        wanted["metadata"][ORIGIN_KEY] = origin.into();
        post(api, Service::Volume, "volume", &json!({"volume": wanted}))
            .map_err(Failure::blaming_class)?;
        return Ok(RootDisk::Pending(SHORTEST_PAUSE));
    };
    if volume.has_failed() {
        volume.delete(api)?;
        let message =
            format!("Cinder could not make volume {}: it is in {}", volume.id, volume.status);
        return Err(Error::internal(message));
    }
    // After the launch a surplus volume would stay for as long as the Machine.
    let awaits_surplus = has_surplus && api.waited(&format!("surplus/{}", volume.id)) < GRACE;
    Ok(match &*volume.status {
        "available" if !awaits_surplus => RootDisk::Ready(volume.id.clone()),
        _ => RootDisk::Pending(api.pause(&volume.id)),
    })
}

/// Nova reserves a volume before it records the server, and may fail in between.
fn await_release(api: &Api, machine: &Machine, held: &Volume) -> Result<RootDisk> {
    let subject = format!("held/{}", held.id);
    match held.hold(api)? {
        Hold::Server(server) if server.is_ending => {}
        Hold::Server(server) if server.name == machine.name => return Ok(RootDisk::HeldBy(server)),
        Hold::Server(server) => return Err(held_by_another("volume", &held.id, &server.id)),
        Hold::Other => return Err(held_by_another("volume", &held.id, "something else")),
        Hold::Stale(attachments) if api.waited(&subject) >= GRACE => {
            volume::release(api, &attachments)?;
        }
        Hold::Stale(_) => {}
    }
    Ok(RootDisk::Pending(api.pause(&subject)))
}
