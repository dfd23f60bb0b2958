//! The two simulated clouds, and what goes wrong in them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rootstock_tests::arm::{Arm, Call, Effect, Fault, Kind};
use rootstock_tests::ec2::Ec2;
use rootstock_tests::harness::{Value, World, json, secs};

use crate::diary::{Deck, Diary};

pub const PROVIDERS: [&str; 2] = ["aws", "azure"];
/// Each provider has a class `PROVIDER-N` for every N below this.
pub const CLASSES: usize = 3;
/// In the names of the pools that nobody touches.
pub const BYSTANDER: &str = "bystander";

/// A live VM.
pub struct Vm {
    pub machine: String,
    /// The last segment of its provider ID.
    pub id: String,
    pub node: String,
}

pub struct Clouds {
    ec2: Ec2,
    arm: Arm,
    /// The Machine of each EC2 instance that was ever launched.
    ec2_launches: Arc<Mutex<Vec<String>>>,
    /// Azure VMs that were removed without a trace.
    destroyed: RefCell<Vec<String>>,
}

#[derive(Clone, Copy)]
enum Trouble {
    Ec2Death,
    AzureDeath,
    LostReplies,
    Throttling,
}

impl Clouds {
    /// Both are slow, so that a fault often meets a call in flight.
    pub async fn start(world: &World) -> Self {
        world.kubelets.configure(|kubelets| kubelets.join_delay = secs(3));
        let ec2 = Ec2::for_world(world).await;
        let ec2_launches = Arc::<Mutex<Vec<String>>>::default();
        let launches = ec2_launches.clone();
        ec2.on_change(move |instance| {
            launches.lock().unwrap().extend(instance.is_live().then(|| instance.name().into()));
        });
        let arm = Arm::with_kubelets(world.kubelets.clone()).await;
        arm.configure(|azure| (azure.operation_time, azure.graph_lag) = (secs(1), secs(3)));
        world.driver("azure", arm.driver_settings(), None).await;
        for n in 0..CLASSES {
            ec2.class(world, &format!("aws-{n}"), json!({"ami": format!("ami-0000000{n}")})).await;
            world.class(&format!("azure-{n}"), "Azure", azure_spec(n), &Arm::CREDENTIALS).await;
        }
        let clouds = Self { ec2, arm, ec2_launches, destroyed: RefCell::default() };
        clouds.mend();
        clouds
    }

    pub fn mend(&self) {
        self.arm.heal();
        self.ec2.faults(|faults| {
            faults.mend();
            (faults.latency, faults.lag) = (Duration::from_millis(500), secs(1));
            faults.tag_lag = secs(5);
        });
    }

    pub fn driver_settings(&self, provider: &str) -> Value {
        if provider == "aws" { self.ec2.driver_settings() } else { self.arm.driver_settings() }
    }

    pub async fn misbehave(&self, diary: &Diary, mut random: Rng, end: Instant) {
        use Trouble::*;
        let mut deck =
            Deck::new(&[Ec2Death, AzureDeath, LostReplies, Throttling], 2000..12_000, end);
        while let Some((trouble, mut dice)) = deck.deal(&mut random).await {
            match trouble {
                Ec2Death => self.reclaim_instance(diary, &mut dice),
                AzureDeath => self.end_azure_vm(diary, &mut dice),
                LostReplies => self.lose_replies(diary),
                Throttling => {
                    diary.count("throttling", "both clouds");
                    self.ec2.faults(|faults| faults.throttle("RunInstances", 0.3, 1.0));
                    self.arm.throttle(2, 2.0);
                    tokio::time::sleep(secs(dice.u64(3..10))).await;
                    self.mend();
                }
            }
        }
    }

    fn reclaim_instance(&self, diary: &Diary, dice: &mut Rng) {
        let mut instances = self.ec2.live();
        instances.retain(|instance| !instance.name().contains(BYSTANDER));
        if let Some(instance) = dice.choice(instances) {
            diary.count("EC2 instance dies", instance.name());
            self.ec2.terminate(&instance.id, "Server.SpotInstanceTermination");
        }
    }

    fn end_azure_vm(&self, diary: &Diary, dice: &mut Rng) {
        let mut vms = self.arm.all(Kind::Vm);
        vms.retain(|vm| vm.provisioning_state == "Succeeded" && !vm.name.contains(BYSTANDER));
        if let Some(vm) = dice.choice(vms) {
            diary.count("Azure VM vanishes", &vm.name);
            self.arm.destroy(Kind::Vm, &vm.name);
            self.destroyed.borrow_mut().push(vm.name);
        }
    }

    fn lose_replies(&self, diary: &Diary) {
        diary.count("lost cloud replies", "the next launch and deletion in each");
        let actions = [("RunInstances", 1), ("TerminateInstances", 1)];
        self.ec2.faults(|faults| faults.lost_replies.extend(actions));
        for call in [Call::Put(Kind::Nic), Call::Put(Kind::Vm), Call::Delete(Kind::Vm)] {
            self.arm.inject(Fault::on(call, Effect::LoseReply));
        }
    }

    pub fn vms(&self) -> Vec<Vm> {
        let instances = self.ec2.live().into_iter();
        let on_aws =
            instances.map(|it| Vm { machine: it.name().into(), node: it.node_name(), id: it.id });
        let vms = self.arm.all(Kind::Vm).into_iter();
        let on_azure =
            vms.map(|it| Vm { machine: it.name.clone(), node: it.name.clone(), id: it.name });
        on_aws.chain(on_azure).collect()
    }

    /// NICs and disks that no VM holds. EC2's end with their instance.
    pub fn loose_parts(&self) -> Vec<String> {
        let mut parts = self.arm.resources();
        parts.retain(|part| part.kind != Kind::Vm && part.holder.is_none());
        parts.iter().map(|part| format!("{:?} {}", part.kind, part.name)).collect()
    }

    /// Machines for which a second VM was launched, even after the end of the first. Azure has no
    /// idempotency key, so there a VM that vanished may rightly be launched again.
    pub fn launched_twice(&self) -> Vec<String> {
        let mut launches = BTreeMap::<String, i32>::new();
        for machine in self.ec2_launches.lock().unwrap().iter().chain(&self.arm.launches()) {
            *launches.entry(machine.clone()).or_default() += 1;
        }
        for machine in self.destroyed.borrow().iter() {
            launches.entry(machine.clone()).and_modify(|count| *count -= 1);
        }
        launches.into_iter().filter(|(_, count)| *count > 1).map(|(machine, _)| machine).collect()
    }

    pub fn totals(&self) -> String {
        let (aws, azure) = (self.ec2.instance_count(), self.arm.launches().len());
        format!("VMs launched: {aws} on AWS, {azure} on Azure")
    }
}

fn azure_spec(class: usize) -> Value {
    let mut spec = Arm::provider_spec("soak");
    spec["properties"]["hardwareProfile"]["vmSize"] =
        json!(format!("Standard_D{}s_v5", 2 << class));
    spec["properties"]["storageProfile"]["dataDisks"] =
        json!([{"name": "data", "lun": 0, "diskSizeGB": 10, "storageAccountType": "Standard_LRS"}]);
    spec
}
