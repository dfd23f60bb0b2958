//! The built driver, called as the host calls it but without its waits.

use rootstock_sandbox::types::{
    Class, CreateStep, Deletion, Error, Launch, ListedMachine, Machine, MachineStatus, Progress, Vm,
};
use rootstock_sandbox::{Call, Driver, Grants, Sandbox};
use rootstock_tests::arm::Arm;
use rootstock_tests::component::{answer, store};
use rootstock_tests::harness::{Value, component_bytes, in_background, json, until};
use tokio::sync::OnceCell;

pub const CLUSTER: &str = "garden";
pub const RESOURCE_EXHAUSTED: u32 = 8;

pub struct Account {
    pub arm: Arm,
    pub spec: Value,
    pub secret: Vec<(&'static str, String)>,
    pub grants: Grants,
    pub mark: Option<&'static str>,
    /// As the host would have stored it.
    pub machine: Machine,
    driver: Driver,
}

/// A class's data disks: one empty, one made from an image.
pub fn with_data_disks(mut spec: Value) -> Value {
    spec["properties"]["storageProfile"]["dataDisks"] = json!([
        {"lun": 0, "diskSizeGB": 10, "storageAccountType": "Standard_LRS"},
        {"lun": 1, "name": "seed", "diskSizeGB": 10, "storageAccountType": "Premium_LRS",
         "imageRef": {"urn": "debian:debian:13:1.0.0"}},
    ]);
    spec
}

/// Makes a VM like one from before `deleteOption`, whose NIC and disks outlive it.
pub fn forget_delete_options(arm: &Arm, vm: &str) {
    arm.edit(rootstock_tests::arm::Kind::Vm, vm, |vm| {
        let body = vm.body.to_string().replace("\"Delete\"", "\"Detach\"");
        vm.body = body.parse().unwrap();
    });
}

impl Account {
    pub async fn new() -> Self {
        static DRIVER: OnceCell<Driver> = OnceCell::const_new();
        let load = async { Sandbox::new().unwrap().load(component_bytes("azure")).await.unwrap() };
        let driver = DRIVER.get_or_init(|| in_background(load)).await.clone();
        let arm = Arm::start(None).await;
        let hosts = vec![arm.url().parse().unwrap()];
        let secret = Arm::CREDENTIALS.into_iter().chain([("userData", "boot")]);
        Self {
            grants: Grants { hosts, env: arm.env(), ..Grants::default() },
            spec: Arm::provider_spec(CLUSTER),
            secret: secret.map(|(key, value)| (key, value.to_owned())).collect(),
            machine: Machine { name: "vm".into(), ..Machine::default() },
            mark: None,
            arm,
            driver,
        }
    }

    pub async fn with_data_disks() -> Self {
        let account = Self::new().await;
        Self { spec: with_data_disks(account.spec), ..account }
    }

    pub fn class(&self) -> Class {
        let entry = |(key, value): &(&str, String)| (key.to_string(), value.clone().into_bytes());
        let secret = self.secret.iter().map(entry).collect();
        let extensions = Vec::from_iter(self.mark.map(|it| ("cluster-mark".into(), it.into())));
        Class { provider_spec: self.spec.to_string(), secret, extensions, ..Class::default() }
    }

    pub fn call(&self) -> Call<'_> {
        self.driver.call(&self.grants)
    }

    /// Turns to a Machine about which nothing is stored.
    pub fn turn_to(&mut self, name: &str) {
        self.machine = Machine { name: name.into(), ..Machine::default() };
    }

    pub async fn create_step(&mut self) -> Result<CreateStep, Error> {
        let launch = Launch { user_data: b"boot".to_vec(), ..Launch::default() };
        let outcome = self.call().create_machine(&self.class(), &self.machine, &launch).await;
        let step = store(&mut self.machine, "create", outcome, |step| step.state.clone())?;
        if let Some(vm) = &step.vm {
            self.machine.provider_id = Some(vm.provider_id.clone());
        }
        Ok(step)
    }

    pub async fn create(&mut self) -> Result<Vm, Error> {
        until("create ends", async || match self.create_step().await {
            Ok(step) => (step.progress == Progress::Done).then(|| Ok(step.vm.unwrap())),
            Err(error) => Some(Err(error)),
        })
        .await
    }

    pub async fn delete_step(&mut self) -> Result<Deletion, Error> {
        let outcome = self.call().delete_machine(&self.class(), &self.machine).await;
        Ok(store(&mut self.machine, "delete", outcome, |step| step.state.clone())?.progress)
    }

    pub async fn delete(&mut self) -> Result<Deletion, Error> {
        until("delete ends", async || {
            Some(self.delete_step().await).filter(|it| !matches!(it, Ok(Deletion::Again(_))))
        })
        .await
    }

    pub async fn status(&self) -> MachineStatus {
        let machines = std::slice::from_ref(&self.machine);
        self.call().get_machine_status(&self.class(), machines).await.unwrap().remove(0)
    }

    pub async fn list(&self) -> Result<Vec<ListedMachine>, Error> {
        self.call().list_machines(&self.class()).await.map_err(answer)
    }

    pub async fn listed_names(&self) -> Vec<String> {
        self.list().await.unwrap().into_iter().map(|listed| listed.machine_name).collect()
    }
}
