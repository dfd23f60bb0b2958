//! Changes the tags of a live VM, its NIC, and the disks that its class made.

use std::time::Duration;

use rootstock_guest_sdk::{
    Method, Progress, Request, Result,
    json::{items, text},
};
use serde_json::{Map, Value, json};

use crate::{
    arm::{Arm, Kind, Resource},
    memo::PAUSE,
    names::{Names, is_data_disk_of},
    refusal::Stage,
    spec::{CLUSTER_TAG, MARK_TAG, ROLE_TAG, Spec},
};

pub fn set(arm: &Arm, spec: &Spec, names: &Names, dropped: &[String]) -> Result<Progress> {
    let Some(vm) = arm.get(Kind::Vm, &names.vm)? else {
        return Ok(Progress::Again(Duration::from_mins(1)));
    };
    let mut parts = vec![(Kind::Nic, names.nic()), (Kind::Disk, names.os_disk())];
    for disk in items(&vm.0, "/properties/storageProfile/dataDisks") {
        let name = text(disk, "/name");
        parts.extend(is_data_disk_of(&names.vm, name).then(|| (Kind::Disk, name.to_owned())));
    }
    let mut is_done = follow_class(arm, spec, (Kind::Vm, &names.vm), &vm, dropped)?;
    for (kind, name) in &parts {
        if let Some(part) = arm.get(*kind, name)? {
            is_done &= follow_class(arm, spec, (*kind, name), &part, dropped)?;
        }
    }
    Ok(if is_done { Progress::Done } else { Progress::Again(PAUSE) })
}

/// False while Azure is still at it. Its tag names ignore case.
fn follow_class(
    arm: &Arm,
    spec: &Spec,
    (kind, name): (Kind, &str),
    resource: &Resource,
    dropped: &[String],
) -> Result<bool> {
    let has = || resource.0["tags"].as_object().into_iter().flatten();
    let (mut removed, mut wanted) = (Map::new(), Map::new());
    for (key, value) in has().filter(|(key, _)| !is_ownership(key)) {
        let is_same = |other: &String| other.eq_ignore_ascii_case(key);
        if dropped.iter().any(is_same) && !spec.tags.keys().any(is_same) {
            removed.insert(key.clone(), value.clone());
        }
    }
    for (key, value) in spec.tags.iter().filter(|(key, _)| !is_ownership(key)) {
        if !has().any(|(other, its)| other.eq_ignore_ascii_case(key) && its == value) {
            wanted.insert(key.clone(), Value::from(value.as_str()));
        }
    }
    // Removal comes first, as a resource holds fifty tags at most.
    for (operation, tags) in [("Delete", removed), ("Merge", wanted)] {
        if !tags.is_empty() {
            let path =
                format!("{}/providers/Microsoft.Resources/tags/default", arm.path(kind, name));
            let request = Request::new(Method::Patch, arm.url(&path, "2021-04-01"))
                .with_json(&json!({"operation": operation, "properties": {"tags": tags}}));
            let response = arm.demand(&request, Stage::Other);
            if response.map_err(|error| error.context(kind.step("tagging", name)))?.status == 202 {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn is_ownership(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.starts_with(CLUSTER_TAG) || key.starts_with(ROLE_TAG) || [MARK_TAG, "name"].contains(&&*key)
}
