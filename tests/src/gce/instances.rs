//! VMs and their disks.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_devcluster::Boot;
use rootstock_devcluster::simulator::{Change, Refusal, Vm};
use serde_json::{Value, json};

use super::project::{LINKS, PROJECT, Project, check_labels, stamp};
use super::request::{Request, invalid, not_found};
use crate::harness::{items, text};

impl Project {
    pub(super) fn insert(&mut self, request: &Request) -> Result<Value, Refusal> {
        let (zone, body) = (request.zone(), &request.body);
        let path = format!("{zone}/instances/{}", text(&body["name"]));
        if self.resources.contains_key(&path) {
            return Err(Refusal::new(
                409,
                "alreadyExists",
                format!("The resource '{path}' already exists"),
            ));
        }
        check(request)?;
        let (failure, target) = (self.late_failure(request), path.clone());
        let fails = failure.is_some();
        self.make(&path, body.clone());
        if !fails {
            self.audit.record(Change::Launched, audited(&self.resources[&path]));
        }
        let effect = move |project: &mut Self| match fails {
            true => project.remove(&target, None, project.settings.failures_leave_disks),
            false if project.status(&target) == "PROVISIONING" => {
                project.set_status(&target, "RUNNING")
            }
            false => {}
        };
        Ok(self.begin(request, &path, failure, Box::new(effect)))
    }

    /// Turns the body of a request into a VM that is `PROVISIONING`, with its disks.
    pub(super) fn make(&mut self, path: &str, mut vm: Value) {
        let link = |path: &Value| match text(path) {
            path if path.starts_with("projects/") => json!(format!("{LINKS}{path}")),
            path => json!(format!("{LINKS}projects/{PROJECT}/{path}")),
        };
        vm["machineType"] = link(&vm["machineType"]);
        for flag in [
            "/canIpForward",
            "/deletionProtection",
            "/scheduling/preemptible",
            "/scheduling/automaticRestart",
        ] {
            let member = flag.split('/').skip(1).fold(&mut vm, |outer, name| &mut outer[name]);
            *member = json!(member.as_bool().unwrap_or(flag.ends_with("Restart")));
        }
        let host = self.resources.len();
        for interface in vm["networkInterfaces"].as_array_mut().into_iter().flatten() {
            for member in
                ["network", "subnetwork"].map(|it| interface.get(it).map(|path| (it, link(path))))
            {
                member.into_iter().for_each(|(name, link)| interface[name] = link);
            }
            interface["networkIP"] =
                json!(format!("10.250.{}.{}", host / 250 % 250, host % 250 + 2));
            if let Some(access) = interface.pointer_mut("/accessConfigs/0") {
                *access =
                    json!({"type": "ONE_TO_ONE_NAT", "natIP": format!("203.0.113.{}", host % 250)});
            }
        }
        for (index, disk) in vm["disks"].as_array_mut().into_iter().flatten().enumerate() {
            self.attach(path, index, disk);
        }
        vm["status"] = json!("PROVISIONING");
        self.add(path, "instance", vm);
    }

    /// A disk that has the new one's name is taken in its place.
    fn attach(&mut self, vm: &str, index: usize, entry: &mut Value) {
        let params =
            entry.as_object_mut().and_then(|it| it.remove("initializeParams")).unwrap_or_default();
        entry["index"] = json!(index);
        if entry["type"] == "SCRATCH" {
            entry["diskSizeGb"] = json!("375");
            return;
        }
        let (zone, name) = vm.split_once("/instances/").expect("a VM's path");
        let suffix = if index == 0 { String::new() } else { format!("-{index}") };
        let path = format!("{zone}/disks/{name:.*}{suffix}", 63 - suffix.len());
        if !self.resources.contains_key(&path) {
            let size = params["diskSizeGb"].as_str().unwrap_or("10");
            self.add(
                &path,
                "disk",
                json!({"status": "READY", "sizeGb": size, "labels": params["labels"]}),
            );
        }
        let disk = self.resources.get_mut(&path).expect("the disk");
        disk["users"] = json!([format!("{LINKS}{vm}")]);
        entry["diskSizeGb"] = disk["sizeGb"].clone();
        entry["source"] = disk["selfLink"].clone();
        entry["deviceName"] = json!(format!("persistent-disk-{index}"));
    }

    pub(super) fn status(&self, path: &str) -> &str {
        self.resources.get(path).map_or("", |resource| text(&resource["status"]))
    }

    /// A VM's kubelet follows it.
    pub(super) fn set_status(&mut self, path: &str, status: &str) {
        let Some(resource) = self.resources.get_mut(path) else { return };
        resource["status"] = json!(status);
        if resource["kind"] == "compute#instance" {
            if status == "RUNNING" {
                resource["lastStartTimestamp"] = json!(stamp(Timestamp::now()));
            }
            self.audit.set_running(&audited(resource), status == "RUNNING");
        }
    }

    pub(super) fn preempt(&mut self, path: &str) {
        self.set_status(path, "TERMINATED");
        self.record("compute.instances.preempted", path, "DONE");
        self.audit.record(Change::Died, audited(&self.resources[path]));
    }

    /// Of a VM or a disk.
    pub(super) fn delete(&mut self, request: &Request, lag: Duration) -> Result<Value, Refusal> {
        let path = request.target();
        let resource = self.find(&path, lag)?;
        if resource["deletionProtection"] == true {
            let message = "Resource cannot be deleted if it's protected against deletion.";
            return Err(Refusal::new(400, "invalidResourceUsage", message));
        }
        if let Some(user) = resource["users"][0].as_str() {
            let message = format!("The disk resource '{path}' is already being used by '{user}'");
            return Err(Refusal::new(400, "resourceInUseByAnotherResource", message));
        }
        let (failure, target) = (self.late_failure(request), path.clone());
        if failure.is_some() {
            return Ok(self.begin(request, &path, failure, Box::new(|_| ())));
        }
        self.set_status(
            &path,
            if resource["kind"] == "compute#disk" { "DELETING" } else { "STOPPING" },
        );
        let effect =
            move |project: &mut Self| project.remove(&target, Some(Change::Terminated), false);
        Ok(self.begin(request, &path, None, Box::new(effect)))
    }

    /// A VM takes along the disks that have `autoDelete`, and lets go of the others.
    pub(super) fn remove(&mut self, path: &str, change: Option<Change>, keeps_disks: bool) {
        let Some(gone) = self.resources.remove(path) else { return };
        if let Some(change) = change.filter(|_| gone["kind"] == "compute#instance") {
            self.audit.record(change, audited(&gone));
        }
        for entry in items(&gone["disks"]) {
            let disk = text(&entry["source"]).trim_start_matches(LINKS);
            if entry["autoDelete"] == true && !keeps_disks {
                self.resources.remove(disk);
            } else if let Some(disk) = self.resources.get_mut(disk) {
                disk["users"] = json!([]);
            }
        }
    }
}

/// What Compute Engine refuses at once, beyond the shapes of its discovery document.
fn check(request: &Request) -> Result<(), Refusal> {
    let (body, zone) = (&request.body, request.parameter("zone"));
    let machine_type =
        text(&body["machineType"]).strip_prefix(&format!("zones/{zone}/machineTypes/"));
    if !machine_type.is_some_and(|name| name.contains("-standard-")) {
        let why = format!(
            "Machine type with name {} does not exist in zone '{zone}'.",
            body["machineType"]
        );
        return Err(invalid("resource.machineType", &why));
    }
    if body["disks"][0]["boot"] != true {
        return Err(invalid("resource.disks[0]", "Boot disk must be the first disk."));
    }
    check_labels(&body["labels"])?;
    for params in items(&body["disks"]).iter().map(|disk| &disk["initializeParams"]) {
        check_labels(&params["labels"])?;
        if text(&params["sourceImage"]).ends_with("missing") {
            return Err(not_found(text(&params["sourceImage"])));
        }
    }
    let scheduling = &body["scheduling"];
    if scheduling["preemptible"] == true
        && (scheduling["automaticRestart"] != false || scheduling["onHostMaintenance"] == "MIGRATE")
    {
        return Err(invalid(
            "resource.scheduling.preemptible",
            "It excludes a restart and migration.",
        ));
    }
    Ok(())
}

pub(super) fn audited(vm: &Value) -> Vm {
    let name = text(&vm["name"]);
    let zone = text(&vm["zone"]).rsplit('/').next().unwrap_or_default();
    let is_user_data = |item: &&Value| matches!(text(&item["key"]), "user-data" | "startup-script");
    let user_data = items(&vm["metadata"]["items"]).iter().find(is_user_data);
    let kubelet = Boot::new(name, format!("gce://{PROJECT}/{zone}/{name}"))
        .with_user_data(user_data.map_or("", |item| text(&item["value"])));
    Vm { id: name.into(), machine: name.into(), kubelet }
}
