//! The real component in the real sandbox, with one loopback server as all of AWS.

use rootstock_sandbox::types::{self, Class, Deletion, Launch, Machine, MachineStatus, Vm};
use rootstock_sandbox::{Call, CallError, Driver, Grants, Sandbox};
use rootstock_tests::harness::{Value, component_bytes, in_background};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

pub struct Subject {
    pub driver: Driver,
    pub grants: Grants,
    pub class: Class,
}

impl Subject {
    pub async fn new(url: &str, spec: Value, secret: &[(&str, &str)]) -> Self {
        static DRIVER: OnceCell<Driver> = OnceCell::const_new();
        let load = async { Sandbox::new().unwrap().load(component_bytes("aws")).await.unwrap() };
        let driver = DRIVER.get_or_init(|| in_background(load)).await.clone();
        let grants = Grants {
            hosts: vec![url.parse().unwrap()],
            env: [("AWS_ENDPOINT_URL".into(), url.into())].into(),
            ..Grants::default()
        };
        // The tests share one component, whose cache is kept per Secret.
        let secret = secret.iter().copied().chain([("server", url)]);
        let secret = secret.map(|(key, value)| (key.into(), value.into())).collect();
        let class = Class {
            name: "class".into(),
            provider_spec: spec.to_string(),
            secret,
            ..Class::default()
        };
        Self { driver, grants, class }
    }

    pub fn call(&self) -> Call<'_> {
        self.driver.call(&self.grants)
    }

    pub async fn create(&self, machine: &Machine, user_data: &str) -> Result<Vm, CallError> {
        let launch = Launch { user_data: user_data.into(), ..Launch::default() };
        Ok(self.call().create_machine(&self.class, machine, &launch).await?.vm.expect("a VM"))
    }

    pub async fn initialize(&self, machine: &Machine) -> types::Progress {
        self.call().initialize_machine(&self.class, machine).await.unwrap().progress
    }

    pub async fn status(&self, machine: &Machine) -> Option<Vm> {
        let machines = std::slice::from_ref(machine);
        match self.call().get_machine_status(&self.class, machines).await.unwrap().remove(0) {
            MachineStatus::Absent => None,
            MachineStatus::Found(vm) => Some(vm),
            MachineStatus::Failed(error) => panic!("{error:?}"),
        }
    }

    pub async fn delete(&self, machine: &Machine) -> Deletion {
        self.call().delete_machine(&self.class, machine).await.unwrap().progress
    }

    pub async fn names(&self) -> Result<Vec<String>, CallError> {
        let listed = self.call().list_machines(&self.class).await?;
        Ok(listed.into_iter().map(|entry| entry.machine_name).collect())
    }
}

pub fn machine(name: &str) -> Machine {
    Machine {
        name: name.into(),
        uid: name.into(),
        idempotency_key: hex::encode(Sha256::digest(name)),
        node_template: "{}".into(),
        ..Machine::default()
    }
}

pub fn with_id(name: &str, provider_id: &str) -> Machine {
    Machine { provider_id: Some(provider_id.into()), ..machine(name) }
}

/// The driver's own error, as opposed to a trap or a limit.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(outcome: Result<T, CallError>) -> types::Error {
    match outcome {
        Err(CallError::Driver(error)) => error,
        other => panic!("expected the driver's error, got {other:?}"),
    }
}
