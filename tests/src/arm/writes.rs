//! Making and deleting VMs, NICs and disks.

use std::time::Instant;

use serde_json::{Value, json};

use super::call::{Kind, Outcome, Refusal, Reply, Request};
use super::cloud::Cloud;
use super::faults::Effect;
use super::resource::Resource;

impl Cloud {
    pub(super) fn put_part(
        &mut self,
        kind: Kind,
        request: &Request,
        effect: Option<&Effect>,
    ) -> Outcome {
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
        Ok(self.begin(request, effect, reply))
    }

    pub(super) fn put_vm(&mut self, request: &Request, effect: Option<&Effect>) -> Outcome {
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
        if let Err(refusal) = self.check_vm(&vm, effect) {
            self.reserve_nic(&vm);
            return Err(refusal);
        }
        vm.provisioning_state = "Creating";
        vm.power = Some("starting".into());
        let reply = Reply::new(201, self.add_vm(vm));
        Ok(self.begin(request, effect, reply))
    }

    fn check_vm(&self, vm: &Resource, effect: Option<&Effect>) -> Result<(), Refusal> {
        if let Some(Effect::Refuse(refusal)) = effect {
            return Err(refusal.clone());
        }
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
        if vms >= self.settings.vm_quota { Err(Refusal::quota()) } else { Ok(()) }
    }

    fn reserve_nic(&mut self, vm: &Resource) {
        let until = Instant::now() + self.settings.nic_reservation;
        let id = vm.body.pointer(NIC_ID).and_then(Value::as_str).unwrap_or_default();
        if let Some(nic) = self.find_mut(id) {
            nic.reserved_until = Some(until);
        }
    }

    /// Makes the disks that the VM describes, attaches all its parts, and shows it.
    pub(super) fn add_vm(&mut self, mut vm: Resource) -> Value {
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
        self.launches.push(vm.name.clone());
        self.insert(vm);
        shown
    }

    pub(super) fn delete(&mut self, request: &Request, effect: Option<&Effect>) -> Outcome {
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
        Ok(self.begin(request, effect, Reply::new(202, Value::Null)))
    }

    /// Takes along the parts whose `deleteOption` says so, and detaches the others.
    pub(super) fn remove(&mut self, id: &str) {
        let Some(gone) = self.resources.remove(&id.to_lowercase()) else { return };
        for part in parts(&gone.body) {
            let Some(id) = part_id(part) else { continue };
            if [&part["deleteOption"], &part["properties"]["deleteOption"]]
                .contains(&&json!("Delete"))
            {
                self.remove(id);
            } else if let Some(left) = self.find_mut(id) {
                left.holder = None;
            }
        }
    }
}

const NIC_ID: &str = "/properties/networkProfile/networkInterfaces/0/id";
const OS_DISK: &str = "/properties/storageProfile/osDisk/name";

/// A VM's entries for its NICs and disks.
fn parts(vm: &Value) -> impl Iterator<Item = &Value> {
    let storage = &vm["properties"]["storageProfile"];
    let lists = [&vm["properties"]["networkProfile"]["networkInterfaces"], &storage["dataDisks"]];
    lists.into_iter().filter_map(Value::as_array).flatten().chain([&storage["osDisk"]])
}

fn part_id(part: &Value) -> Option<&str> {
    part["id"].as_str().or(part["managedDisk"]["id"].as_str())
}

fn require(body: &Value, pointers: &[&str]) -> Result<(), Refusal> {
    match pointers.iter().find(|pointer| body.pointer(pointer).is_none_or(Value::is_null)) {
        Some(missing) => {
            Err(Refusal::new(400, "InvalidParameter", format!("{missing} is required.")))
        }
        None => Ok(()),
    }
}
