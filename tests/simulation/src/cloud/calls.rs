//! The driver calls that both flavours answer alike.

use std::collections::BTreeMap;
use std::time::Duration;

use rootstock_lifecycle::driver::{
    Answer, Call, Code, Deletion, Error, ListedVm, Machine, Notice, Origin, Progress, Request,
    Validation, VmState,
};
use serde::Deserialize;
use serde_json::Value;

use super::state::{Launch, refused};
use super::vm::azure_id;
use super::{Cloud, Flavour};

/// The `accessKey` of an account that holds nothing.
pub const OTHER_ACCOUNT: &str = "other-account";

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderSpec {
    cluster: String,
    size: String,
    tags: BTreeMap<String, String>,
    errors: Vec<String>,
    warnings: Vec<String>,
}

impl Cloud {
    pub(crate) fn serve(&mut self, call: &Call) -> Result<Answer, Error> {
        let flavour = match call.class.provider.as_str() {
            "aws" => Flavour::Aws,
            "azure" => Flavour::Azure,
            other => {
                return Err(refused(Code::FailedPrecondition, &format!("no driver for {other}")));
            }
        };
        let spec: ProviderSpec =
            serde_json::from_str(&call.class.provider_spec).unwrap_or_default();
        if !matches!(call.request, Request::Validate | Request::VolumeIds(_)) {
            self.admit(call)?;
            if call.class.secret["accessKey"].0 == OTHER_ACCOUNT.as_bytes() {
                return self.serve_other_account(&call.request);
            }
        }
        match &call.request {
            Request::Validate => Ok(Answer::Validated(Validation {
                errors: spec.errors,
                warnings: spec.warnings,
                throttle_scope: call.class.provider.clone(),
                list_scope: format!("{}/{}", call.class.provider, spec.cluster),
                absence_window: flavour.absence_window(),
                deletion_window: flavour.deletion_window(),
                repeatable_launch: self.honours_keys || flavour == Flavour::Azure,
                driver: format!("{} 1.0.0", call.class.provider),
                max_batch: if flavour == Flavour::Aws { 1000 } else { 1 },
                read_gap: Duration::from_millis(50),
                notice_scope: Some(call.class.provider.clone()),
                tags_field: Some("tags".to_owned()),
            })),
            Request::Create { machine, user_data, known_absent, .. } => {
                let (class, cluster) = (&call.class.name, &spec.cluster);
                let launch = Launch {
                    class,
                    cluster,
                    size: &spec.size,
                    tags: &spec.tags,
                    machine,
                    user_data: &user_data.0,
                    known_absent: *known_absent,
                };
                if flavour == Flavour::Aws {
                    self.create_on_aws(&launch)
                } else {
                    self.create_on_azure(&launch)
                }
            }
            Request::Initialize(machine) if flavour == Flavour::Aws => {
                self.initialize_on_aws(machine)
            }
            Request::Initialize(_) => Err(refused(Code::Unimplemented, "nothing to initialize")),
            Request::Status(machine) => Ok(Answer::Status(
                self.look_up(flavour, machine)?.map(|index| self.vms[index].report(self.now)),
            )),
            Request::Survey(machines) => {
                let report = |index: usize| {
                    let mut vm = self.vms[index].report(self.now);
                    let differs = !spec.size.is_empty() && self.vms[index].size != spec.size;
                    vm.drift.extend(differs.then(|| "size".to_owned()));
                    vm
                };
                let answer = |machine| Ok(self.look_up(flavour, machine)?.map(report));
                Ok(Answer::Surveyed(machines.iter().map(answer).collect()))
            }
            Request::Notices => {
                Ok(Answer::Notices { notices: self.notices(), refusals: Vec::new() })
            }
            Request::SetTags(machine, dropped) => {
                let index = self.look_up(flavour, machine)?;
                let tags =
                    &mut self.vms[index.ok_or_else(|| refused(Code::NotFound, "no such VM"))?].tags;
                tags.retain(|key, _| !dropped.contains(key));
                tags.extend(spec.tags);
                Ok(Answer::Tagged(Progress::Done))
            }
            Request::Delete(machine) if flavour == Flavour::Aws => self.delete_on_aws(machine),
            Request::Delete(machine) => self.delete_on_azure(machine),
            Request::List => Ok(Answer::Listed(self.list(flavour, &spec.cluster))),
            Request::VolumeIds(specs) => {
                Ok(Answer::VolumeIds(specs.iter().map(|spec| volume_id(spec)).collect()))
            }
        }
    }

    /// It is empty, and the driver does not remember in which account a VM is.
    fn serve_other_account(&mut self, request: &Request) -> Result<Answer, Error> {
        match request {
            Request::Status(_) => Ok(Answer::Status(None)),
            Request::Survey(machines) => Ok(Answer::Surveyed(vec![Ok(None); machines.len()])),
            Request::List => Ok(Answer::Listed(Vec::new())),
            Request::Delete(machine) => {
                let is_meant = |vm: &&mut super::Vm| {
                    vm.machine_name == machine.name
                        || Some(&vm.provider_id) == machine.provider_id.as_ref()
                };
                self.vms.iter_mut().filter(is_meant).for_each(|vm| vm.was_missed = true);
                self.missed_nics.insert(machine.name.clone());
                Ok(Answer::Deleted { progress: Deletion::NothingFound, state: None })
            }
            _ => Err(refused(Code::InvalidArgument, "this account has no such subnet")),
        }
    }

    fn admit(&mut self, call: &Call) -> Result<(), Error> {
        if !call.class.secret.contains_key("accessKey") {
            return Err(refused(Code::Unauthenticated, "no credentials"));
        }
        if let Some(pace) = self.pace.filter(|_| !call.request.only_reads()) {
            if self.now < self.next_turn {
                return Err(Error {
                    throttled: true,
                    ..refused(Code::Unavailable, "request limit exceeded")
                });
            }
            self.next_turn = self.now + pace;
        }
        Ok(())
    }

    /// The visible VMs with the Machine's provider ID or, if it has none, its name.
    pub(super) fn matches(&self, flavour: Flavour, machine: &Machine) -> Vec<usize> {
        let is_match = |vm: &super::Vm| match &machine.provider_id {
            Some(id) => *id == vm.provider_id,
            None => vm.machine_name == machine.name && vm.costs_money(),
        };
        let found =
            self.vms.iter().enumerate().filter(|(_, vm)| vm.flavour == flavour && is_match(vm));
        found.filter(|(_, vm)| vm.is_visible(self.now)).map(|(index, _)| index).collect()
    }

    pub(super) fn look_up(
        &self,
        flavour: Flavour,
        machine: &Machine,
    ) -> Result<Option<usize>, Error> {
        let found = self.matches(flavour, machine);
        if found.len() > 1 {
            let provider_ids =
                found.iter().map(|index| self.vms[*index].provider_id.clone()).collect();
            return Err(Error { provider_ids, ..refused(Code::OutOfRange, "several VMs match") });
        }
        Ok(found.first().copied())
    }

    pub(super) fn check_unprotected(&self, index: usize) -> Result<(), Error> {
        if self.vms[index].protected {
            return Err(refused(Code::FailedPrecondition, "the VM is protected from termination"));
        }
        Ok(())
    }

    fn notices(&self) -> Vec<Notice> {
        let notice = |vm: &super::Vm| {
            let (reason, deadline) = vm.notice.clone()?;
            Some(Notice { provider_id: vm.provider_id.clone(), reason, deadline })
        };
        self.live().filter_map(notice).collect()
    }

    fn list(&self, flavour: Flavour, cluster: &str) -> Vec<ListedVm> {
        let entry = |provider_id, name: &str, state, created, origin| ListedVm {
            origin,
            provider_id,
            machine_name: name.to_owned(),
            state,
            created: Some(created).filter(|_| self.tells_age),
        };
        let mut listed: Vec<_> = (self.vms.iter())
            .filter(|vm| vm.flavour == flavour && vm.cluster == cluster)
            .filter(|vm| vm.costs_money() && vm.is_visible(self.now))
            .map(|vm| {
                entry(
                    vm.provider_id.clone(),
                    &vm.machine_name,
                    vm.state(self.now),
                    vm.launched,
                    vm.origin,
                )
            })
            .collect();
        for (name, (owner, made)) in self.nics.iter().filter(|_| flavour == Flavour::Azure) {
            if owner == cluster && !listed.iter().any(|vm| vm.machine_name == *name) {
                listed.push(entry(azure_id(name), name, VmState::Stopped, *made, Origin::Unmarked));
            }
        }
        listed
    }
}

fn volume_id(spec: &str) -> Option<String> {
    let spec: Value = serde_json::from_str(spec).ok()?;
    spec["csi"]["volumeHandle"].as_str().map(str::to_owned)
}
