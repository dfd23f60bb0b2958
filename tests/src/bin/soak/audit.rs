//! Compares the API server's objects with what the clouds hold.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rootstock_devcluster::simulator::Vm;
use rootstock_tests::harness::{Api, Kind, Value, World, name, phase, secs, text};

use crate::clouds::{BYSTANDER, Clouds};
use crate::diary::Diary;
use crate::replicas::Replicas;

/// A deletion that finds nothing lasts for the driver's deletion window of five minutes, and a
/// rollout may wait for one such after another.
const PATIENCE: Duration = Duration::from_mins(15);
/// Once the fleet is as it should be, what else is to go has this long.
const GRACE: Duration = Duration::from_secs(90);
const REPORT_PERIOD: Duration = Duration::from_secs(30);

pub struct Audit<'a> {
    api: &'a Api,
    clouds: &'a Clouds,
    diary: &'a Diary,
    /// The IDs of VMs that nothing gives the host a reason to delete.
    bystanders: Vec<String>,
}

/// One look at everything.
struct Census {
    pools: Vec<Value>,
    machines: Vec<Value>,
    nodes: Vec<Value>,
    tokens: Vec<Value>,
    vms: Vec<Vm>,
    loose_parts: Vec<String>,
}

impl<'a> Audit<'a> {
    pub fn new(world: &'a World, clouds: &'a Clouds, diary: &'a Diary) -> Self {
        Self { api: &world.api, clouds, diary, bystanders: Vec::new() }
    }

    pub fn remember_bystanders(&mut self) {
        let vms = self.clouds.vms().into_iter().filter(|vm| vm.machine.contains(BYSTANDER));
        self.bystanders = vms.map(|vm| vm.id).collect();
    }

    pub fn release_bystanders(&mut self) {
        self.bystanders.clear();
    }

    /// Waits until the fleet is as its pools say and nothing else exists.
    pub async fn until_clean(&self, replicas: &mut Replicas) -> Result<()> {
        let started = Instant::now();
        let (mut last_unsettled, mut last_report) = (started, started);
        loop {
            replicas.ensure_running()?;
            let census = self.census().await?;
            self.ensure_no_harm(&census)?;
            let unsettled = census.unsettled();
            if !unsettled.is_empty() {
                last_unsettled = Instant::now();
            }
            let findings = [unsettled, census.leaks()].concat();
            let Some(first) = findings.first() else { return Ok(()) };
            if started.elapsed() > PATIENCE || last_unsettled.elapsed() > GRACE {
                bail!("after {:.0?}:\n  {}", started.elapsed(), findings.join("\n  "));
            }
            if last_report.elapsed() > REPORT_PERIOD {
                self.diary.note(&format!("waiting, for 1 of {}: {first}", findings.len()));
                last_report = Instant::now();
            }
            tokio::time::sleep(secs(2)).await;
        }
    }

    /// What no wait can mend.
    fn ensure_no_harm(&self, census: &Census) -> Result<()> {
        let doubled = self.clouds.launched_twice();
        ensure!(doubled.is_empty(), "a second VM was launched for {doubled:?}");
        let mut lost = self.bystanders.clone();
        lost.retain(|id| !census.vms.iter().any(|vm| vm.id == *id));
        ensure!(lost.is_empty(), "healthy VMs that nobody touched were deleted: {lost:?}");
        Ok(())
    }

    async fn census(&self) -> Result<Census> {
        let mut tokens = self.api.in_namespace("kube-system").list(Kind::Secret).await?;
        tokens.retain(|secret| secret["type"] == "bootstrap.kubernetes.io/token");
        Ok(Census {
            pools: self.api.list(Kind::MachineDeployment).await?,
            machines: self.api.list(Kind::Machine).await?,
            nodes: self.api.list(Kind::Node).await?,
            tokens,
            vms: self.clouds.vms(),
            loose_parts: self.clouds.loose_parts(),
        })
    }
}

impl Census {
    fn unsettled(&self) -> Vec<String> {
        let machines = self.machines.iter().filter_map(|machine| {
            let (operation, fault) = (&machine["status"]["lastOperation"], self.fault_of(machine)?);
            Some(format!("Machine {} {fault}: {}", name(machine), operation["description"]))
        });
        let pools = self.pools.iter().filter_map(|pool| {
            let size = self.machines.iter().filter(|machine| belongs(machine, pool)).count();
            let wanted = pool["spec"]["replicas"].as_u64().unwrap_or(0);
            (size as u64 != wanted || is_going(pool))
                .then(|| format!("pool {} has {size} Machines of {wanted}", name(pool)))
        });
        machines.chain(pools).collect()
    }

    fn fault_of(&self, machine: &Value) -> Option<String> {
        let class = |spec: &Value| spec["spec"]["class"]["name"].clone();
        let pool = self.pools.iter().find(|pool| belongs(machine, pool));
        let vms: Vec<_> = self.vms.iter().filter(|vm| vm.machine == name(machine)).collect();
        let stored_id = text(&machine["spec"]["providerID"]).rsplit('/').next();
        match vms[..] {
            _ if is_going(machine) => Some("is being deleted".into()),
            _ if phase(machine) != "Running" => Some(format!("is {:?}", phase(machine))),
            _ if pool.is_none_or(|pool| class(&pool["spec"]["template"]) != class(machine)) => {
                Some("fits no pool's template".into())
            }
            [vm] if stored_id != Some(&vm.id) => Some(format!("does not name its VM {}", vm.id)),
            [vm] => (!self.nodes.iter().any(|node| name(node) == vm.kubelet.node_name))
                .then(|| format!("lacks its Node {}", vm.kubelet.node_name)),
            _ => Some(format!("has {} VMs", vms.len())),
        }
    }

    fn leaks(&self) -> Vec<String> {
        let is_owned = |vm: &Vm| self.machines.iter().any(|machine| name(machine) == vm.machine);
        let has_vm = |node: &Value| self.vms.iter().any(|vm| vm.kubelet.node_name == name(node));
        let vms = self.vms.iter().filter(|vm| !is_owned(vm));
        let nodes = self.nodes.iter().filter(|node| !has_vm(node));
        let since = |object: &Value| object["metadata"]["creationTimestamp"].clone();
        vms.map(|vm| format!("VM {} of {} has no Machine", vm.id, vm.machine))
            .chain(self.loose_parts.iter().map(|part| format!("{part} has no VM")))
            .chain(nodes.map(|node| format!("Node {} of {} has no VM", name(node), since(node))))
            .chain(self.tokens.iter().map(|it| format!("{} of {} is left", name(it), since(it))))
            .collect()
    }
}

fn belongs(machine: &Value, pool: &Value) -> bool {
    machine["metadata"]["labels"]["name"] == name(pool)
}

fn is_going(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
