//! Making, tagging and deleting VMs, NICs and disks.

use std::time::Instant;

use rootstock_devcluster::simulator::{Change, Refusal};
use serde_json::{Value, json};

use super::account::Account;
use super::call::{Kind, Outcome, Reply, Request, no_quota, not_found};
use super::resource::{Resource, part_id, parts};

impl Account {
    pub(super) fn put_part(&mut self, kind: Kind, request: &Request) -> Outcome {
        let own = match kind {
            Kind::Nic => "/properties/ipConfigurations/0/properties/subnet/id",
            _ => "/properties/creationData/createOption",
        };
        require(&request.body, &["/location", own])?;
        let earlier = self.find(&request.path()).cloned();
        if earlier.as_ref().is_some_and(|it| it.provisioning_state == "Deleting") {
            return Err(Refusal::new(409, "Conflict", "The resource is being deleted."));
        }
        let status = match kind {
            Kind::Disk => 202,
            _ if earlier.is_some() => 200,
            _ => 201,
        };
        let mut part = earlier.unwrap_or_else(|| Resource::new(kind, &request.path(), Value::Null));
        part.body = request.body.clone();
        part.provisioning_state = "Updating";
        let reply = Reply::new(status, part.show(false));
        self.insert(part);
        Ok(self.begin(request, reply))
    }

    /// Even a `refusal` that a test has arranged leaves the NIC reserved.
    pub(super) fn put_vm(&mut self, request: &Request, refusal: Option<Refusal>) -> Outcome {
        if let Some(vm) = self.find(&request.path()) {
            return match request.only_create {
                true => Err(Refusal::new(412, "PreconditionFailed", "The VM exists.")),
                false
                    if vm.body["properties"]["osProfile"]
                        == request.body["properties"]["osProfile"] =>
                {
                    Ok(Reply::new(200, vm.show(false)))
                }
                false => Err(Refusal::new(409, "PropertyChangeNotAllowed", "osProfile is fixed.")),
            };
        }
        let mut vm = Resource::new(Kind::Vm, &request.path(), request.body.clone());
        if let Err(refusal) = refusal.map_or_else(|| self.check_vm(&vm), Err) {
            self.reserve_nic(&vm);
            return Err(refusal);
        }
        vm.provisioning_state = "Creating";
        vm.power = Some("starting".into());
        let reply = Reply::new(201, self.add_vm(vm, Change::Launched));
        Ok(self.begin(request, reply))
    }

    fn check_vm(&self, vm: &Resource) -> Result<(), Refusal> {
        require(&vm.body, &["/location", "/properties/hardwareProfile/vmSize", NIC_ID, OS_DISK])?;
        for id in parts(&vm.body).filter_map(part_id) {
            let missing = Refusal::new(400, "InvalidResourceReference", format!("No {id}."));
            let part = self.find(id).ok_or(missing)?;
            if part.holder.is_some() || part.provisioning_state != "Succeeded" {
                return Err(Refusal::new(409, "Conflict", format!("{id} is in use or not ready.")));
            }
        }
        self.check_plan(&vm.body)?;
        let vms = self.resources.values().filter(|it| it.kind == Kind::Vm).count();
        if vms >= self.settings.vm_quota { Err(no_quota()) } else { Ok(()) }
    }

    fn reserve_nic(&mut self, vm: &Resource) {
        let until = Instant::now() + self.settings.nic_reservation;
        let id = vm.body.pointer(NIC_ID).and_then(Value::as_str).unwrap_or_default();
        if let Some(nic) = self.find_mut(id) {
            nic.reserved_until = Some(until);
        }
    }

    /// Makes the disks that the VM describes, attaches all its parts, and shows it.
    pub(super) fn add_vm(&mut self, mut vm: Resource, change: Change) -> Value {
        let provider = vm.id.rsplitn(3, '/').last().unwrap_or_default().to_owned();
        let location = vm.body["location"].clone();
        let mut make = |disk: &mut Value| {
            if disk["managedDisk"]["id"].is_null() {
                let id = format!("{provider}/disks/{}", disk["name"].as_str().unwrap_or_default());
                self.insert(Resource::new(Kind::Disk, &id, json!({"location": location})));
                disk["managedDisk"]["id"] = json!(id);
            }
        };
        let storage = &mut vm.body["properties"]["storageProfile"];
        make(&mut storage["osDisk"]);
        if let Some(Value::Array(disks)) = storage.get_mut("dataDisks") {
            disks.iter_mut().for_each(make);
        }
        for id in parts(&vm.body).filter_map(part_id) {
            if let Some(part) = self.find_mut(id) {
                part.holder = Some(vm.id.clone());
            }
        }
        let shown = vm.show(false);
        self.audit.record(change, vm.audited());
        self.audit.set_running(&vm.audited(), vm.is_running());
        self.insert(vm);
        shown
    }

    pub(super) fn patch_tags(&mut self, request: &Request) -> Outcome {
        let id = format!("/{}", request.segments[..request.segments.len() - 4].join("/"));
        let resource = self.find_mut(&id).ok_or(not_found(&id))?;
        let mut tags = resource.body["tags"].as_object().cloned().unwrap_or_default();
        for (key, value) in request.body["properties"]["tags"].as_object().into_iter().flatten() {
            match request.body["operation"].as_str() {
                Some("Merge") => tags.insert(key.clone(), value.clone()),
                Some("Delete") => tags.remove(key),
                _ => return Err(Refusal::new(400, "InvalidRequestContent", "No such operation.")),
            };
        }
        resource.body["tags"] = json!(tags);
        Ok(Reply::new(200, json!({"properties": {"tags": tags}})))
    }

    pub(super) fn delete(&mut self, request: &Request) -> Outcome {
        let Some(resource) = self.find_mut(&request.path()) else {
            return Ok(Reply::new(204, Value::Null));
        };
        match (resource.kind, &resource.holder) {
            (Kind::Nic, Some(vm)) => {
                return Err(Refusal::new(400, "NicInUse", format!("Used by {vm}.")));
            }
            (_, Some(vm)) => {
                return Err(Refusal::new(409, "OperationNotAllowed", format!("Attached to {vm}.")));
            }
            (_, None) => {}
        }
        if resource.reserved_until.is_some_and(|until| until > Instant::now()) {
            return Err(Refusal::new(400, "NicReservedForAnotherVm", "The NIC is reserved."));
        }
        resource.provisioning_state = "Deleting";
        Ok(self.begin(request, Reply::new(202, Value::Null)))
    }
}

const NIC_ID: &str = "/properties/networkProfile/networkInterfaces/0/id";
const OS_DISK: &str = "/properties/storageProfile/osDisk/name";

fn require(body: &Value, pointers: &[&str]) -> Result<(), Refusal> {
    match pointers.iter().find(|pointer| body.pointer(pointer).is_none_or(Value::is_null)) {
        Some(missing) => {
            Err(Refusal::new(400, "InvalidParameter", format!("{missing} is required.")))
        }
        None => Ok(()),
    }
}
