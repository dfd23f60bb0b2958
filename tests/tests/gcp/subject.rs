//! The built driver, called as the host calls it but without its waits.

use rootstock_sandbox::types::{
    Class, CreateStep, Deletion, Error, Launch, ListedMachine, Machine, MachineStatus, Progress, Vm,
};
use rootstock_sandbox::{Call, Driver, Grants, Sandbox};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::component::{answer, store};
use rootstock_tests::gce::Gce;
use rootstock_tests::harness::{Value, component_bytes, in_background, secs};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

pub const CLUSTER: &str = "garden";
pub const MARK: &str = "0123456789abcdef";
pub const INVALID_ARGUMENT: u32 = 3;
pub const ALREADY_EXISTS: u32 = 6;
pub const PERMISSION_DENIED: u32 = 7;
pub const RESOURCE_EXHAUSTED: u32 = 8;
pub const UNAVAILABLE: u32 = 14;
pub const UNAUTHENTICATED: u32 = 16;
/// More than any creation or deletion takes.
const MOST_STEPS: usize = 10;

pub struct Subject {
    /// Its operations run until they are [finished](Gce::finish_operations).
    pub gce: Gce,
    pub spec: Value,
    pub secret: Vec<(String, String)>,
    pub grants: Grants,
    /// As the host would have stored it.
    pub machine: Machine,
    driver: Driver,
}

pub fn machine(name: &str) -> Machine {
    Machine {
        name: name.into(),
        idempotency_key: hex::encode(Sha256::digest(name)),
        ..Machine::default()
    }
}

impl Subject {
    pub async fn new() -> Self {
        static DRIVER: OnceCell<Driver> = OnceCell::const_new();
        let load = async { Sandbox::new().unwrap().load(component_bytes("gcp")).await.unwrap() };
        let driver = DRIVER.get_or_init(|| in_background(load)).await.clone();
        let gce = Gce::start(None).await;
        gce.configure(|settings| settings.operation_time = secs(3600));
        let secret = gce.credentials().into_iter().chain([("userData", "boot")]);
        Self {
            grants: Grants {
                hosts: vec![gce.url().parse().unwrap()],
                env: gce.env(),
                ..Grants::default()
            },
            spec: Gce::provider_spec(CLUSTER),
            secret: secret.map(|(key, value)| (key.into(), value.into())).collect(),
            machine: machine("vm"),
            gce,
            driver,
        }
    }

    /// With the running VM `vm`.
    pub async fn launched() -> Self {
        let mut subject = Self::new().await;
        subject.create().await.unwrap();
        subject
    }

    pub fn set_secret(&mut self, key: &str, value: Option<&str>) {
        self.secret.retain(|(other, _)| other != key);
        self.secret.extend(value.map(|value| (key.into(), value.into())));
    }

    pub fn class(&self) -> Class {
        let secret =
            self.secret.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect();
        let extensions = vec![("cluster-mark".into(), MARK.into())];
        Class { provider_spec: self.spec.to_string(), secret, extensions, ..Class::default() }
    }

    pub fn call(&self) -> Call<'_> {
        self.driver.call(&self.grants)
    }

    /// Its errors and its warnings, each with its path.
    pub async fn problems(&self) -> [Vec<String>; 2] {
        let found = self.call().validate_class(&self.class()).await.unwrap();
        [found.errors, found.warnings]
            .map(|all| all.iter().map(|it| format!("{}: {}", it.path, it.message)).collect())
    }

    pub async fn create_step(&mut self) -> Result<CreateStep, Error> {
        let class = self.class();
        let user_data = class.secret.iter().find(|it| it.0 == "userData").map(|it| it.1.clone());
        let launch = Launch { user_data: user_data.unwrap_or_default(), ..Launch::default() };
        let outcome = self.call().create_machine(&class, &self.machine, &launch).await;
        let step = store(&mut self.machine, "create", outcome, |step| step.state.clone())?;
        if let Some(vm) = &step.vm {
            self.machine.provider_id = Some(vm.provider_id.clone());
        }
        Ok(step)
    }

    pub async fn create(&mut self) -> Result<Vm, Error> {
        for _ in 0..MOST_STEPS {
            match self.create_step().await? {
                CreateStep { progress: Progress::Done, vm, .. } => return Ok(vm.unwrap()),
                _ => self.gce.finish_operations(),
            }
        }
        panic!("create does not end");
    }

    pub async fn delete_step(&mut self) -> Result<Deletion, Error> {
        let outcome = self.call().delete_machine(&self.class(), &self.machine).await;
        Ok(store(&mut self.machine, "delete", outcome, |step| step.state.clone())?.progress)
    }

    pub async fn delete(&mut self) -> Result<Deletion, Error> {
        for _ in 0..MOST_STEPS {
            match self.delete_step().await? {
                Deletion::Again(_) => self.gce.finish_operations(),
                end => return Ok(end),
            }
        }
        panic!("delete does not end");
    }

    pub async fn statuses(&self, machines: &[Machine]) -> Vec<Result<Option<Vm>, Error>> {
        match self.call().get_machine_status(&self.class(), machines).await.map_err(answer) {
            Err(error) => vec![Err(error); machines.len()],
            Ok(answers) => Vec::from_iter(answers.into_iter().map(|status| match status {
                MachineStatus::Absent => Ok(None),
                MachineStatus::Found(vm) => Ok(Some(vm)),
                MachineStatus::Failed(error) => Err(error),
            })),
        }
    }

    pub async fn status(&self) -> Result<Option<Vm>, Error> {
        self.statuses(std::slice::from_ref(&self.machine)).await.remove(0)
    }

    pub async fn list(&self) -> Result<Vec<ListedMachine>, Error> {
        self.call().list_machines(&self.class()).await.map_err(answer)
    }

    pub async fn listed_names(&self) -> Vec<String> {
        self.list().await.unwrap().into_iter().map(|listed| listed.machine_name).collect()
    }

    pub async fn set_labels(&self, dropped: &[&str]) -> Result<(), Error> {
        let dropped = Vec::from_iter(dropped.iter().map(ToString::to_string));
        for _ in 0..MOST_STEPS {
            match self
                .call()
                .set_tags(&self.class(), &self.machine, &dropped)
                .await
                .map_err(answer)?
            {
                Progress::Done => return Ok(()),
                Progress::Again(_) => self.gce.finish_operations(),
            }
        }
        panic!("set-tags does not end");
    }
}
