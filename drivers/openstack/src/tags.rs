//! Changes the metadata of a live server, and of the volume that was made for it.

use std::time::Duration;

use rootstock_guest_sdk::{Error, Machine, Method, Progress, Result};
use serde_json::json;

use crate::{
    api::{Api, Service, unreadable},
    namesakes,
    ownership::{CLUSTER_KEY, DRIVER_KEYS, Metadata, ROLE_KEY, read_metadata},
    refusal::Failure,
    rules,
    server::Server,
    spec::path,
    volume::Volume,
};

const LATER: Progress = Progress::Again(Duration::from_mins(1));

pub fn set(api: &Api, machine: &Machine, dropped: &[String]) -> Result<Progress> {
    let problems = rules::check(api.class).errors;
    if let Some(problem) = problems.iter().find(|it| it.path.starts_with(&path("tags"))) {
        return Err(Error::invalid(&problem.path, &problem.message));
    }
    let Some(server) = namesakes::find(api, machine)? else { return Ok(LATER) };
    match change_server(api, &server, &wanted(api, &server.metadata, dropped)?) {
        // Nova refuses it in states such as BUILD, ERROR and SHELVED.
        Err(failure) if failure.status == 409 && !failure.says("is locked") => return Ok(LATER),
        outcome => outcome?,
    }
    if !server.volumes.is_empty() && api.offers(Service::Volume) {
        for volume in Volume::named(api, &machine.name)? {
            if volume.is_held_by(&server) {
                change_volume(api, &volume, dropped)?;
            }
        }
    }
    Ok(Progress::Done)
}

fn wanted(api: &Api, present: &Metadata, dropped: &[String]) -> Result<Metadata> {
    let (ownership, mut wanted) = (api.owner.keys()?, present.clone());
    let is_kept =
        |key: &str| [CLUSTER_KEY, ROLE_KEY, DRIVER_KEYS].iter().any(|it| key.contains(it));
    wanted.retain(|key, _| is_kept(key) || !dropped.contains(key));
    for (key, value) in api.spec.tags.iter().filter(|(key, _)| !ownership.contains(key)) {
        wanted.insert(key.clone(), value.clone());
    }
    Ok(wanted)
}

/// Key by key, so that what others set meanwhile stays. Removal comes first, for the quota's sake.
fn change_server(api: &Api, server: &Server, wanted: &Metadata) -> Result<(), Failure> {
    let doing = format!("changing the metadata of server {}", server.id);
    for key in server.metadata.keys().filter(|key| !wanted.contains_key(*key)) {
        let segments = ["servers", &server.id, "metadata", key];
        api.send_if_present(&doing, &api.request(Method::Delete, Service::Compute, &segments)?)?;
    }
    let mut changed = wanted.clone();
    changed.retain(|key, value| server.metadata.get(key) != Some(value));
    if !changed.is_empty() {
        let request =
            api.request(Method::Post, Service::Compute, &["servers", &server.id, "metadata"])?;
        api.send(&doing, &request.with_json(&json!({"metadata": changed})))?;
    }
    Ok(())
}

/// As a whole, since in a URL Cinder takes what follows a key's last dot for a format. A listing
/// mixes Cinder's own entries into the metadata, so it is read anew.
fn change_volume(api: &Api, volume: &Volume, dropped: &[String]) -> Result<()> {
    if wanted(api, &volume.metadata, dropped)? == volume.metadata {
        return Ok(());
    }
    let doing = format!("changing the metadata of volume {}", volume.id);
    let present = api.send(&doing, &volume.metadata_request(api, Method::Get)?)?;
    if !present["metadata"].is_object() {
        return Err(unreadable(&doing));
    }
    let body = json!({"metadata": wanted(api, &read_metadata(&present), dropped)?});
    api.send(&doing, &volume.metadata_request(api, Method::Put)?.with_json(&body))?;
    Ok(())
}
