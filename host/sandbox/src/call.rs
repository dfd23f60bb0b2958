//! What lives as long as one call: a fresh instance, within its grants and limits.

use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::{Store, component};

use crate::bindings::{machines, notices};
use crate::cache::Cache;
use crate::exports::Exports;
use crate::instance::Instance;
use crate::network::{Clients, Egress};
use crate::redact::{Redact, Redactor};
use crate::ticker::Ticker;
use crate::types::{
    self, Class, CreateStep, DeleteStep, Description, InitializeStep, Launch, ListedMachine,
    Machine, MachineStatus, Progress, Validation,
};
use crate::{CallError, Fault, FaultKind, FenceCheck, Grants, Observer};

/// Holds a listing of some 50,000 VMs.
const MAX_REPLY_BYTES: usize = 16 << 20;

/// One compiled and linked component, with all that a call needs in order to make an instance.
pub(crate) struct Prepared {
    pub exports: Exports,
    pub ticker: Arc<Ticker>,
    pub clients: Arc<Clients>,
    pub cache: Arc<Mutex<Cache>>,
}

/// One call of a driver. Dropping its future ends the instance and its requests.
///
/// Messages, reasons and problems come back redacted and shortened. In step state, a Secret's
/// value is replaced by a placeholder, which is filled in again when the state is passed back.
#[must_use]
pub struct Call<'a> {
    driver: &'a Prepared,
    grants: &'a Grants,
    fence: Option<FenceCheck>,
    observer: Option<Observer>,
    hidden: Vec<&'a [u8]>,
}

type Answer<T> = wasmtime::Result<Result<T, types::Error>>;

impl<'a> Call<'a> {
    pub(crate) fn new(driver: &'a Prepared, grants: &'a Grants) -> Self {
        Self { driver, grants, fence: None, observer: None, hidden: Vec::new() }
    }

    /// No request leaves while `fence` answers false.
    pub fn fence(mut self, fence: FenceCheck) -> Self {
        self.fence = Some(fence);
        self
    }

    /// Tells `observer` of every HTTP request.
    pub fn observe(mut self, observer: Observer) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Redacts `secret` as well as the values of the class's Secret.
    pub fn hide(mut self, secret: &'a [u8]) -> Self {
        self.hidden.push(secret);
        self
    }

    /// Runs under the grants' limits and is given nothing else.
    pub async fn describe(self) -> Result<Description, CallError> {
        let grants = Grants { limits: self.grants.limits, ..Grants::default() };
        let (call, class) = (Call::new(self.driver, &grants), Class::default());
        call.run(&class, async |machines, store| machines.call_describe(store).await.map(Ok)).await
    }

    pub async fn validate_class(self, class: &Class) -> Result<Validation, CallError> {
        let offline = Grants { hosts: Vec::new(), ..self.grants.clone() };
        let call = Call { grants: &offline, ..self };
        call.run(class, async |machines, store| {
            machines.call_validate_class(store, class).await.map(Ok)
        })
        .await
    }

    pub async fn create_machine(
        self,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep, CallError> {
        let machine = &revealed(machine, class);
        self.hide(&launch.user_data)
            .run(class, async |machines, store| {
                machines.call_create_machine(store, class, machine, launch).await
            })
            .await
    }

    pub async fn initialize_machine(
        self,
        class: &Class,
        machine: &Machine,
    ) -> Result<InitializeStep, CallError> {
        let machine = &revealed(machine, class);
        self.run(class, async |machines, store| {
            machines.call_initialize_machine(store, class, machine).await
        })
        .await
    }

    pub async fn get_machine_status(
        self,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<MachineStatus>, CallError> {
        let asked: Vec<Machine> = machines.iter().map(|machine| revealed(machine, class)).collect();
        self.run(class, async |machines, store| {
            machines.call_get_machine_status(store, class, &asked).await
        })
        .await
    }

    pub async fn delete_machine(
        self,
        class: &Class,
        machine: &Machine,
    ) -> Result<DeleteStep, CallError> {
        let machine = &revealed(machine, class);
        self.run(class, async |machines, store| {
            machines.call_delete_machine(store, class, machine).await
        })
        .await
    }

    pub async fn list_machines(self, class: &Class) -> Result<Vec<ListedMachine>, CallError> {
        self.run(class, async |machines, store| machines.call_list_machines(store, class).await)
            .await
    }

    pub async fn get_volume_ids(
        self,
        class: &Class,
        volumes: &[String],
    ) -> Result<Vec<Option<String>>, CallError> {
        self.run(class, async |machines, store| {
            machines.call_get_volume_ids(store, class, volumes).await
        })
        .await
    }

    pub async fn list_notices(self, class: &Class) -> Result<notices::Listing, CallError> {
        let notices = self.driver.exports.notices.as_ref().ok_or_else(|| lacking("notices"))?;
        self.run_any(class, async |instance, store| {
            notices.load(&mut *store, instance)?.call_list_notices(store, class).await
        })
        .await
    }

    pub async fn set_tags(
        self,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress, CallError> {
        let tags = self.driver.exports.tags.as_ref().ok_or_else(|| lacking("tags"))?;
        let machine = &revealed(machine, class);
        self.run_any(class, async |instance, store| {
            tags.load(&mut *store, instance)?.call_set_tags(store, class, machine, dropped).await
        })
        .await
    }

    async fn run<T: Redact>(
        self,
        class: &Class,
        export: impl AsyncFnOnce(&machines::Guest, &mut Store<Instance>) -> Answer<T>,
    ) -> Result<T, CallError> {
        let machines = &self.driver.exports.machines;
        self.run_any(class, async |instance, store| {
            export(&machines.load(&mut *store, instance)?, store).await
        })
        .await
    }

    async fn run_any<T: Redact>(
        self,
        class: &Class,
        export: impl AsyncFnOnce(&component::Instance, &mut Store<Instance>) -> Answer<T>,
    ) -> Result<T, CallError> {
        let _ticking = self.driver.ticker.run();
        let mut store = self.store(class);
        let timeout = self.grants.limits.timeout;
        let answer = tokio::time::timeout(timeout, async {
            let instance = self.driver.exports.linked.instantiate_async(&mut store).await?;
            export(&instance, &mut store).await
        })
        .await;
        let late =
            || Fault::new(FaultKind::Timeout, format!("the driver gave no answer in {timeout:?}"));
        let answer = answer.map_or_else(|_| Err(late()), |answer| answer.map_err(classify));
        conclude(store.data_mut(), answer)
    }

    fn store(&self, class: &Class) -> Store<Instance> {
        let (clients, hosts) = (self.driver.clients.clone(), self.grants.hosts.clone());
        let egress = Egress::new(clients, hosts, self.fence.clone(), self.observer.clone());
        let redactor = Redactor::new(class, &self.hidden);
        let instance = Instance::new(self.grants, egress, redactor, Arc::clone(&self.driver.cache));
        let mut store = Store::new(self.driver.exports.linked.engine(), instance);
        store.limiter(|instance| &mut instance.allowance);
        store.set_hostcall_fuel(MAX_REPLY_BYTES);
        // A spinning guest gives way at every tick, which lets the timeout end it.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(wasmtime::UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }
}

/// A swap may have taken the interface away since the class was validated.
fn lacking(interface: &str) -> CallError {
    CallError::Fault(Fault::new(
        FaultKind::Mismatch,
        format!("the driver does not export {interface}"),
    ))
}

fn revealed(machine: &Machine, class: &Class) -> Machine {
    let mut machine = machine.clone();
    if let Some(state) = &mut machine.state {
        state.data = crate::redact::reveal(&state.data, class);
    }
    machine
}

fn classify(error: wasmtime::Error) -> Fault {
    if let Some(overrun) = error.downcast_ref::<Fault>() {
        return overrun.clone();
    }
    // wasmtime has no public type for these two.
    let text = format!("{error:#}");
    if text.contains("fuel allocated for hostcalls") {
        let limit = MAX_REPLY_BYTES >> 20;
        Fault::new(
            FaultKind::Flood,
            format!("the driver handed over more than {limit} MiB at once"),
        )
    } else if text.contains("failed to convert function to given type") {
        Fault::new(FaultKind::Mismatch, text)
    } else {
        Fault::new(FaultKind::Trap, format!("the driver trapped: {text}"))
    }
}

fn conclude<T: Redact>(
    instance: &mut Instance,
    answer: Result<Result<T, types::Error>, Fault>,
) -> Result<T, CallError> {
    let last_words = instance.log.finish(&instance.redactor);
    let traffic = instance.egress.traffic();
    let redactor = &mut instance.redactor;
    redactor.network_failure = traffic.failure;
    let fault = |kind, message| {
        Err(CallError::Fault(Fault { kind, message, request_sent: traffic.request_sent }))
    };
    match answer {
        // Whatever the driver made of the refusal is no fact about the cloud.
        _ if traffic.fenced => fault(FaultKind::Fenced, "this host does not hold the lease".into()),
        Ok(Ok(mut value)) => {
            value.redact(redactor);
            Ok(value)
        }
        Ok(Err(mut error)) => {
            error.redact(redactor);
            Err(CallError::Driver(error))
        }
        Err(Fault { kind, message, .. }) => match last_words.filter(|_| kind == FaultKind::Trap) {
            Some(words) => fault(kind, redactor.failure(&format!("{message}; it wrote: {words}"))),
            None => fault(kind, redactor.failure(&message)),
        },
    }
}
