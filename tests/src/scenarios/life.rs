//! A pool comes up, is repaired, rolls and goes. No Machine has a second VM, and nothing is left.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rootstock_devcluster::simulator::Vm;

use super::setup::{install, unhurried};
use super::strikes::{Strikes, is_write};
use crate::cloud::Cloud;
use crate::harness::*;

/// Enough for a Machine at each step of a launch or deletion.
const TROUBLED_SIZE: usize = 6;
/// Longer than a driver waits between two steps. A step that comes later only costs another kill.
const LULL: Duration = secs(2);
const OLD_CONDITION: &str = "KernelDeadlock";

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    None,
    Kills,
    LostReplies,
}

pub async fn life(world: &World, cloud: &dyn Cloud, size: usize) {
    run(world, cloud, size, Trouble::None).await;
}

/// In each stage, the host is killed once each kind of write has taken effect, before it hears of
/// that. Gives the names of those calls.
pub async fn life_with_kills(world: &World, cloud: &dyn Cloud) -> BTreeSet<String> {
    run(world, cloud, TROUBLED_SIZE, Trouble::Kills).await
}

/// In each stage, each kind of call loses its first reply. Gives the names of those calls.
pub async fn life_with_lost_replies(world: &World, cloud: &dyn Cloud) -> BTreeSet<String> {
    run(world, cloud, TROUBLED_SIZE, Trouble::LostReplies).await
}

async fn run(world: &World, cloud: &dyn Cloud, size: usize, trouble: Trouble) -> BTreeSet<String> {
    install(world, cloud, &["old", "new"]).await;
    let strikes = Strikes::default();
    match trouble {
        Trouble::None => {}
        Trouble::Kills => strikes.inject(cloud, Fault::HangReply(secs(3600)), is_write),
        Trouble::LostReplies => strikes.inject(cloud, Fault::LoseReply, |_| true),
    }
    let host = unhurried(world)
        .flag("machine-witness-period", "1s")
        .flag("machine-absence-evidence", "2s")
        .start()
        .await;
    let mut pool = Pool { world, cloud, host, strikes, trouble };

    let mut deployment = manifests::deployment("pool", "old", size);
    deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] = "100%".into();
    world.apply(deployment).await;
    pool.until_settled("has come up", "old", size, size).await;

    pool.next_stage(true).await;
    until("a VM dies", async || cloud.audit.live().iter().any(|vm| cloud.reclaim(vm))).await;
    pool.until_settled("is repaired", "old", size, size + 1).await;

    // A deletion finds nothing only after a lost reply or a kill, and a kill brings its own new host.
    let needs_new_host = trouble == Trouble::LostReplies;
    pool.next_stage(needs_new_host).await;
    world.roll("pool", "new").await;
    pool.until_settled("has rolled", "new", size, 2 * size + 1).await;

    pool.next_stage(needs_new_host).await;
    world.delete(Kind::MachineDeployment, "pool").await;
    pool.until_settled("has gone", "new", 0, 2 * size + 1).await;

    let struck = pool.strikes.all();
    for operation in [Operation::Launch, Operation::Terminate] {
        let was_struck = struck.iter().any(|call| call.operation == operation);
        assert!(was_struck || trouble == Trouble::None, "no {operation:?} among {struck:?}");
    }
    struck.into_iter().map(|call| call.name).collect()
}

struct Pool<'a> {
    world: &'a World,
    cloud: &'a dyn Cloud,
    host: Host,
    strikes: Strikes,
    trouble: Trouble,
}

impl Pool<'_> {
    /// Makes the Nodes an hour old to a new host. It rightly distrusts *not found* for minutes after
    /// a launch, and dates one that it did not see by the Node's oldest condition.
    async fn next_stage(&mut self, with_new_host: bool) {
        let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(1));
        let old = json!({"type": OLD_CONDITION, "status": "False", "lastTransitionTime": since});
        let patch = json!({"status": {"conditions": [old]}});
        for node in self.world.list(Kind::Node).await {
            let status = format!("{}/status", name(&node));
            self.world.api.patch_lists(Kind::Node, &status, &patch).await.expect("a Node");
        }
        let is_old = |machine: &Value| {
            items(&machine["status"]["conditions"]).iter().any(|it| it["type"] == OLD_CONDITION)
        };
        self.world.until_machines("all look old", |all| all.iter().all(is_old)).await;
        // Where each doubt costs a wait, the first stage's stand for all.
        self.strikes.begin_again(!self.cloud.wait_after_unknown_launch().is_zero());
        if with_new_host {
            self.host.restart().await;
        }
    }

    async fn until_settled(&mut self, what: &str, class: &str, size: usize, launched: usize) {
        let patience = 2 * PATIENCE + 3 * self.cloud.wait_after_unknown_launch();
        until_within(patience, &format!("the pool {what}"), async || {
            let launches = self.cloud.launched();
            let machines: BTreeSet<_> = launches.iter().map(|vm| &vm.machine).collect();
            assert_eq!(machines.len(), launches.len(), "a second VM has booted: {launches:#?}");
            assert!(launches.len() <= launched, "a healthy Machine was replaced: {launches:#?}");
            if self.trouble == Trouble::Kills {
                if self.strikes.take_series(LULL) {
                    self.host.restart().await;
                }
                expect(!self.strikes.is_series_open(), || "a kill is due".into())?;
            }
            self.compare(class, size).await?;
            expect(launches.len() == launched, || format!("{} launches", launches.len()))
        })
        .await;
    }

    /// Whether `size` Machines of `class` run, each with its VM and Node, and nothing else exists.
    async fn compare(&self, class: &str, size: usize) -> Result<(), String> {
        let (machines, vms) = (self.world.list(Kind::Machine).await, self.cloud.audit.live());
        for machine in &machines {
            let serves = phase(machine) == "Running"
                && machine["metadata"]["deletionTimestamp"].is_null()
                && machine["spec"]["class"]["name"] == class
                && vms.iter().any(|vm| is_vm_of(vm, machine));
            expect(serves, || {
                let operation = &machine["status"]["lastOperation"];
                format!("{} is {:?}: {operation}", name(machine), phase(machine))
            })?;
        }
        let counts = [machines.len(), vms.len(), self.world.list(Kind::Node).await.len()];
        expect(counts == [size; 3], || format!("{counts:?} Machines, VMs and Nodes"))?;
        let loose = self.cloud.loose_parts();
        expect(loose.is_empty(), || format!("no VM holds {loose:?}"))
    }
}

fn is_vm_of(vm: &Vm, machine: &Value) -> bool {
    vm.machine == name(machine)
        && text(&machine["spec"]["providerID"]).rsplit('/').next() == Some(&vm.id)
        && machine["metadata"]["labels"]["node"] == vm.kubelet.node_name
}

fn expect(is_so: bool, instead: impl FnOnce() -> String) -> Result<(), String> {
    is_so.then_some(()).ok_or_else(instead)
}
