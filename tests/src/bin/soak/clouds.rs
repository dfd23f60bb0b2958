//! The simulated clouds, and what goes wrong in them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rootstock_devcluster::simulator::{Call, Change, Vm};
use rootstock_tests::arm::Arm;
use rootstock_tests::cloud::Cloud;
use rootstock_tests::ec2::Ec2;
use rootstock_tests::gce::Gce;
use rootstock_tests::harness::{Fault, Operation, World, secs};
use rootstock_tests::openstack::OpenStack;

use crate::diary::{Deck, Diary};

/// Each provider has a class `PROVIDER-N` for every N below this.
pub const CLASSES: usize = 3;
/// In the names of the pools that nobody touches.
pub const BYSTANDER: &str = "bystander";

pub struct Clouds {
    pub all: Vec<Box<dyn Cloud>>,
}

#[derive(Clone, Copy)]
enum Trouble {
    Death,
    LostReplies,
    Throttling,
}

impl Clouds {
    pub async fn start(world: &World) -> Self {
        world.kubelets.configure(|kubelets| kubelets.join_delay = secs(3));
        let kubelets = || Some(world.kubelets.clone());
        let all: Vec<Box<dyn Cloud>> = vec![
            Box::new(Ec2::start(kubelets()).await),
            Box::new(Arm::start(kubelets()).await),
            Box::new(Gce::start(kubelets()).await),
            Box::new(OpenStack::start(kubelets()).await),
        ];
        let clouds = Self { all };
        for cloud in &clouds.all {
            let provider = cloud.provider();
            world.driver(provider, cloud.driver_settings(), None).await;
            for n in 0..CLASSES {
                let name = format!("{provider}-{n}");
                world.class(&name, provider, cloud.class_spec(n), &cloud.credentials()).await;
            }
        }
        clouds.mend();
        clouds
    }

    /// They stay slow, so that a fault often meets a call in flight.
    pub fn mend(&self) {
        for cloud in &self.all {
            cloud.mend();
            cloud.inject(is_api_call, Fault::HangReply(Duration::from_millis(500)));
            cloud.inject(is_api_call, Fault::Lag(secs(1)));
            cloud.inject(Operation::List, Fault::Lag(secs(5)));
        }
    }

    pub async fn misbehave(&self, diary: &Diary, mut random: Rng, end: Instant) {
        use Trouble::*;
        let mut deck = Deck::new(&[Death, LostReplies, Throttling], 2000..12_000, end);
        while let Some((trouble, mut dice)) = deck.deal(&mut random).await {
            self.all.iter().for_each(|cloud| strike(&**cloud, trouble, diary, &mut dice));
            if let Throttling = trouble {
                tokio::time::sleep(secs(dice.u64(3..10))).await;
                self.mend();
            }
        }
    }

    pub fn vms(&self) -> Vec<Vm> {
        self.all.iter().flat_map(|cloud| cloud.audit.live()).collect()
    }

    pub fn loose_parts(&self) -> Vec<String> {
        self.all.iter().flat_map(|cloud| cloud.loose_parts()).collect()
    }

    /// Machines for which a second VM was launched, even after the end of the first. Only a VM that
    /// left no trace may rightly be launched again.
    pub fn launched_twice(&self) -> Vec<String> {
        let (mut launched, mut twice) = (BTreeSet::new(), Vec::new());
        for (_, change, vm) in self.all.iter().flat_map(|cloud| cloud.audit.changes()) {
            match change {
                Change::Launched => twice.extend(launched.replace(vm.machine)),
                Change::Vanished => drop(launched.remove(&vm.machine)),
                _ => {}
            }
        }
        twice
    }

    pub fn totals(&self) -> String {
        let totals =
            self.all.iter().map(|it| format!("{} on {}", it.launched().len(), it.provider()));
        format!("VMs launched: {}", totals.collect::<Vec<_>>().join(", "))
    }
}

fn strike(cloud: &dyn Cloud, trouble: Trouble, diary: &Diary, dice: &mut Rng) {
    match trouble {
        Trouble::Death => {
            let mut vms = cloud.audit.live();
            vms.retain(|vm| !vm.machine.contains(BYSTANDER));
            dice.shuffle(&mut vms);
            if let Some(vm) = vms.iter().find(|vm| cloud.reclaim(vm)) {
                diary.count("a VM dies", &vm.machine);
            }
        }
        Trouble::LostReplies => {
            diary.count("lost cloud replies", cloud.provider());
            // A launch or deletion may take a call for each of the VM's parts.
            for operation in [Operation::Launch, Operation::Terminate] {
                cloud.inject_times(dice.usize(1..=3), operation, Fault::LoseReply);
            }
        }
        Trouble::Throttling => {
            diary.count("throttling", cloud.provider());
            cloud.inject(Operation::Launch, Fault::Throttle { per_second: 0.3, burst: 1.0 });
            cloud.inject(is_api_call, Fault::Throttle { per_second: 2.0, burst: 2.0 });
        }
    }
}

fn is_api_call(call: &Call) -> bool {
    call.operation != Operation::SignIn
}
