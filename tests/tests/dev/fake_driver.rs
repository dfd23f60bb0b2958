//! The fake component in the real sandbox, against the fake cloud.

use rootstock_sandbox::types::{
    self, CreateStep, Deletion, Launch, Machine, MachineStatus, Progress, VmState,
};
use rootstock_sandbox::{CallError, Driver, Grants, Sandbox};
use rootstock_tests::harness::*;
use tokio::sync::OnceCell;

struct Bench {
    cloud: FakeCloud,
    driver: Driver,
    grants: Grants,
    class: types::Class,
    machine: Machine,
}

impl Bench {
    async fn new(faults: Value) -> Self {
        static DRIVER: OnceCell<Driver> = OnceCell::const_new();
        let load = async || Sandbox::new().unwrap().load(component_bytes("fake")).await.unwrap();
        let driver = DRIVER.get_or_init(load).await.clone();
        let cloud = FakeCloud::start(None).await.unwrap();
        let mut grants = Grants::default();
        grants.hosts.push(cloud.url().parse().unwrap());
        grants.env.insert("FAKE_CLOUD_URL".into(), cloud.url());
        let provider_spec = json!({"faults": faults}).to_string();
        let class = types::Class { provider_spec, ..Default::default() };
        let machine =
            Machine { name: "m".into(), idempotency_key: "1".repeat(64), ..Default::default() };
        Self { cloud, driver, grants, class, machine }
    }

    async fn create(&self) -> Result<CreateStep, CallError> {
        let launch = Launch { known_absent: true, ..Default::default() };
        self.driver.call(&self.grants).create_machine(&self.class, &self.machine, &launch).await
    }

    async fn initialize(&self) -> Result<Progress, CallError> {
        let step =
            self.driver.call(&self.grants).initialize_machine(&self.class, &self.machine).await;
        step.map(|step| step.progress)
    }

    async fn status(&self) -> MachineStatus {
        let machines = std::slice::from_ref(&self.machine);
        let statuses =
            self.driver.call(&self.grants).get_machine_status(&self.class, machines).await;
        statuses.unwrap().remove(0)
    }

    async fn vm(&self) -> Option<types::Vm> {
        match self.status().await {
            MachineStatus::Found(vm) => Some(vm),
            MachineStatus::Absent => None,
            MachineStatus::Failed(error) => panic!("{error:?}"),
        }
    }

    async fn delete(&self) -> Result<Deletion, CallError> {
        let step = self.driver.call(&self.grants).delete_machine(&self.class, &self.machine).await;
        step.map(|step| step.progress)
    }

    async fn listed(&self) -> Vec<(String, VmState)> {
        let listed = self.driver.call(&self.grants).list_machines(&self.class).await.unwrap();
        listed.into_iter().map(|entry| (entry.machine_name, entry.state)).collect()
    }
}

fn refusal<T: std::fmt::Debug>(result: Result<T, CallError>) -> types::Error {
    match result {
        Err(CallError::Driver(error)) => error,
        other => panic!("not a driver's error: {other:?}"),
    }
}

#[tokio::test]
async fn a_vm_is_made_initialized_listed_and_deleted() {
    let bench = Bench::new(json!({"failedInitializations": 1})).await;
    let made = bench.create().await.unwrap().vm.unwrap();
    assert!(!made.initialized);
    assert_eq!(refusal(bench.initialize().await).code, 13);
    assert_eq!(bench.initialize().await.unwrap(), Progress::Done);
    assert!(bench.vm().await.unwrap().initialized);
    assert_eq!(bench.listed().await, [("m".into(), VmState::Running)]);

    bench.cloud.set_protected("m", true);
    assert!(refusal(bench.delete().await).message.contains("protected"));
    bench.cloud.set_protected("m", false);
    assert_eq!(bench.delete().await.unwrap(), Deletion::Deleted(vec![made.provider_id]));
    assert_eq!(bench.vm().await.unwrap().state, VmState::Terminal);
    assert_eq!(bench.listed().await, []);
}

#[tokio::test]
async fn a_lost_reply_leaves_the_outcome_open_and_a_repeat_finds_the_same_vm() {
    let bench = Bench::new(json!({"lostReplies": 1, "lagSeconds": 3600})).await;
    assert!(!refusal(bench.create().await).nothing_done);
    assert_eq!(bench.vm().await, None);
    assert!(matches!(bench.initialize().await.unwrap(), Progress::Again(_)));
    assert_eq!(bench.delete().await.unwrap(), Deletion::NothingFound);
    assert_eq!(
        bench.create().await.unwrap().vm.unwrap().provider_id,
        bench.cloud.vms()[0].provider_id()
    );
    assert_eq!(bench.cloud.vms().len(), 1);

    bench.cloud.flap("m");
    assert_eq!([bench.vm().await.is_some(), bench.vm().await.is_some()], [false, true]);
}

#[tokio::test]
async fn faults_strike_only_their_calls_in_their_order_and_so_many_times() {
    let bench = Bench::new(json!({})).await;
    bench.cloud.inject_times(1, Operation::Launch, Fault::Refuse(fake_refusal(7, "no")));
    bench.cloud.inject_times(1, Operation::Launch, Fault::LoseReply);
    bench.cloud.inject(Operation::Launch, Fault::Throttle { per_second: 0.0, burst: 2.0 });
    bench.cloud.inject(Operation::List, Fault::Lag(secs(3600)));
    assert_eq!((refusal(bench.create().await).code, bench.cloud.vms().len()), (7, 0));
    assert_eq!((refusal(bench.create().await).nothing_done, bench.cloud.vms().len()), (false, 1));
    bench.create().await.unwrap();
    assert!(refusal(bench.create().await).throttled);
    assert_eq!((bench.vm().await.is_some(), bench.listed().await.len()), (true, 0));

    bench.cloud.mend();
    assert_eq!(bench.listed().await.len(), 1);
}

#[tokio::test]
async fn the_cloud_notices_a_second_vm() {
    let bench = Bench::new(json!({})).await;
    bench.cloud.ignore_keys();
    bench.create().await.unwrap();
    assert!(bench.cloud.audit.machines_with_two_vms().is_empty());
    bench.create().await.unwrap();
    assert_eq!(bench.cloud.audit.machines_with_two_vms(), ["m"]);
    assert!(
        matches!(bench.status().await, MachineStatus::Failed(error) if error.provider_ids.len() == 2)
    );
}

#[tokio::test]
async fn a_half_made_vm_leaves_a_nic_that_is_listed_and_deleted() {
    let bench = Bench::new(json!({"failAfterNic": true})).await;
    assert!(!refusal(bench.create().await).nothing_done);
    assert_eq!(bench.vm().await, None);
    assert_eq!(bench.listed().await, [("m".into(), VmState::Stopped)]);
    assert!(matches!(bench.delete().await.unwrap(), Deletion::Deleted(_)));
    assert!(bench.cloud.leftovers().is_empty());
}

#[tokio::test]
async fn lack_of_capacity_is_told_apart_from_throttling() {
    let bench = Bench::new(json!({"noCapacity": true})).await;
    let error = refusal(bench.create().await);
    assert_eq!((error.code, error.throttled, error.nothing_done), (8, false, true));
    bench.cloud.inject(Operation::Launch, Fault::Throttle { per_second: 0.0, burst: 0.0 });
    assert!(refusal(bench.create().await).throttled);

    let bench = Bench::new(json!({"noCapacityAfterLaunch": true})).await;
    let vm = bench.create().await.unwrap().vm.unwrap();
    assert_eq!((vm.state, vm.reason_code), (VmState::Terminal, Some(8)));
}

#[tokio::test]
async fn a_vm_dies_when_its_class_says_so() {
    let bench = Bench::new(json!({"dieAfterSeconds": 1})).await;
    bench.create().await.unwrap();
    until("it dies", async || bench.vm().await.unwrap().state == VmState::Terminal).await;
}

#[tokio::test]
async fn a_wrong_field_is_named_and_holds_back_only_launches() {
    let bench = Bench::new(json!({"lagSeconds": "long"})).await;
    assert!(refusal(bench.create().await).message.contains("providerSpec.faults.lagSeconds"));
    assert_eq!(bench.cloud.count(Operation::Launch), 0);
    bench.cloud.plant("m", secs(60));
    assert!(matches!(bench.delete().await.unwrap(), Deletion::Deleted(_)));
}
