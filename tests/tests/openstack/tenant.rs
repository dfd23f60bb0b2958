//! The built driver, called as the host calls it but without its waits.

use rootstock_sandbox::types::{
    Class, CreateStep, Deletion, Error, Launch, ListedMachine, Machine, MachineStatus, Progress, Vm,
};
use rootstock_sandbox::{Call, CallError, Driver, Grants, Sandbox};
use rootstock_tests::cloud::Cloud;
use rootstock_tests::component::{answer, store};
use rootstock_tests::harness::{Value, component_bytes, in_background, json, until};
use rootstock_tests::openstack::OpenStack;
use tokio::sync::OnceCell;

pub const CLUSTER: &str = "shoot--garden--one";
pub const MARK: &str = "ourmark";
pub const NAME: &str = "worker-1";

pub const INVALID_ARGUMENT: u32 = 3;
pub const PERMISSION_DENIED: u32 = 7;
pub const RESOURCE_EXHAUSTED: u32 = 8;
pub const FAILED_PRECONDITION: u32 = 9;
pub const ABORTED: u32 = 10;
pub const OUT_OF_RANGE: u32 = 11;
pub const INTERNAL: u32 = 13;
pub const UNAVAILABLE: u32 = 14;
pub const UNAUTHENTICATED: u32 = 16;

pub struct Tenant {
    pub cloud: OpenStack,
    pub spec: Value,
    pub class_name: &'static str,
    pub secret: Vec<(String, String)>,
    pub mark: &'static str,
    /// As the host would have stored it.
    pub machine: Machine,
    grants: Grants,
    driver: Driver,
}

pub fn machine(name: &str, server_id: Option<&str>) -> Machine {
    let provider_id = server_id.map(OpenStack::provider_id);
    Machine { name: name.into(), provider_id, ..Machine::default() }
}

pub fn server_id(vm: &Vm) -> String {
    vm.provider_id.rsplit('/').next().unwrap().to_owned()
}

impl Tenant {
    pub async fn new() -> Self {
        static DRIVER: OnceCell<Driver> = OnceCell::const_new();
        let load = async { Sandbox::new().unwrap().load(component_bytes("openstack")).await };
        let driver = DRIVER.get_or_init(async || in_background(load).await.unwrap()).await.clone();
        let cloud = OpenStack::start(None).await;
        // Another test's simulator may have had this port, and the cache goes by the Secret.
        let unique = fastrand::u64(..).to_string();
        let secret =
            cloud.credentials().into_iter().chain([("userData", "#boot"), ("test", &*unique)]);
        Self {
            spec: OpenStack::provider_spec(CLUSTER),
            class_name: "class",
            secret: secret.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            mark: MARK,
            machine: machine(NAME, None),
            grants: Grants::default(),
            cloud,
            driver,
        }
    }

    /// Its class boots from a volume that is made beforehand.
    pub async fn with_volume() -> Self {
        let mut tenant = Self::new().await;
        tenant.set(json!({"rootDiskSize": 50, "rootDiskType": "fast"}));
        tenant
    }

    /// Changes fields of `providerSpec.spec`. Null unsets one.
    pub fn set(&mut self, fields: Value) {
        self.spec["spec"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    }

    /// An empty value unsets a key.
    pub fn set_secret(&mut self, entries: &[(&str, &str)]) {
        for (key, value) in entries {
            self.secret.retain(|(other, _)| other != key);
            self.secret.extend((!value.is_empty()).then(|| (key.to_string(), value.to_string())));
        }
    }

    pub fn class(&self) -> Class {
        Class {
            name: self.class_name.into(),
            provider_spec: self.spec.to_string(),
            secret: self
                .secret
                .iter()
                .map(|(key, value)| (key.clone(), value.clone().into()))
                .collect(),
            extensions: vec![("cluster-mark".into(), self.mark.into())],
        }
    }

    pub fn call(&self) -> Call<'_> {
        self.driver.call(&self.grants)
    }

    /// As after a crash before anything was stored.
    pub fn forget(&mut self) {
        (self.machine.provider_id, self.machine.state) = (None, None);
    }

    /// Each as `path: message`.
    pub async fn problems(&self) -> (Vec<String>, Vec<String>) {
        let found = self.call().validate_class(&self.class()).await.unwrap();
        let lists = [found.errors, found.warnings].map(Vec::into_iter);
        lists.map(|list| list.map(|it| format!("{}: {}", it.path, it.message)).collect()).into()
    }

    /// A step that is told that the Machine has no server, however true that is.
    pub async fn try_create(&self) -> Result<CreateStep, CallError> {
        let (_, user_data) = self.secret.iter().find(|(key, _)| key == "userData").unwrap();
        let launch =
            Launch { user_data: user_data.clone().into(), known_absent: true, ..<_>::default() };
        self.call().create_machine(&self.class(), &self.machine, &launch).await
    }

    pub async fn create_step(&mut self) -> Result<CreateStep, Error> {
        let outcome = self.try_create().await;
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

    pub async fn initialize_step(&mut self) -> Result<Progress, Error> {
        let outcome = self.call().initialize_machine(&self.class(), &self.machine).await;
        Ok(store(&mut self.machine, "initialize", outcome, |step| step.state.clone())?.progress)
    }

    /// Creates and initializes, and gives the server's ID.
    pub async fn bring_up(&mut self) -> String {
        let vm = self.create().await.unwrap();
        assert_eq!(self.initialize_step().await.unwrap(), Progress::Done);
        server_id(&vm)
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

    pub async fn statuses(&self, machines: &[Machine]) -> Vec<Result<Option<Vm>, Error>> {
        let read = |status| match status {
            MachineStatus::Absent => Ok(None),
            MachineStatus::Found(vm) => Ok(Some(vm)),
            MachineStatus::Failed(error) => Err(error),
        };
        match self.call().get_machine_status(&self.class(), machines).await {
            Ok(statuses) => statuses.into_iter().map(read).collect(),
            Err(error) => vec![Err(answer(error)); machines.len()],
        }
    }

    pub async fn status(&self) -> Result<Option<Vm>, Error> {
        self.statuses(std::slice::from_ref(&self.machine)).await.remove(0)
    }

    pub async fn vm(&self) -> Vm {
        self.status().await.unwrap().expect("a VM")
    }

    pub async fn list(&self) -> Result<Vec<ListedMachine>, Error> {
        self.call().list_machines(&self.class()).await.map_err(answer)
    }

    pub async fn set_tags(&self, dropped: &[&str]) -> Result<Progress, Error> {
        let dropped = Vec::from_iter(dropped.iter().map(ToString::to_string));
        self.call().set_tags(&self.class(), &self.machine, &dropped).await.map_err(answer)
    }
}

#[track_caller]
pub fn assert_error(error: &Error, code: u32, words: &str) {
    assert!(error.code == code && error.message.contains(words), "not {code} {words:?}: {error:?}");
}
