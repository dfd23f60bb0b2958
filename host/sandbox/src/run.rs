//! One instance, from its store to its redacted answer. A driver's is always fresh.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rootstock_guest_sdk as sdk;
use wasmtime::{Engine, Store};

use crate::access::Keeper;
use crate::bindings::machines;
use crate::cache::Cache;
use crate::exports::Exports;
use crate::instance::{Instance, Task};
use crate::redact::Redact;
use crate::spares::{Guest, Spare, Spares};
use crate::ticker::Ticker;
use crate::{CallError, Clients, Fault, FaultKind, types};

/// Holds a listing of some 50,000 VMs.
const MAX_REPLY_BYTES: usize = 16 << 20;

/// One compiled and linked component, with all that a call needs in order to make an instance.
pub(crate) struct Prepared {
    pub exports: Exports,
    pub ticker: Arc<Ticker>,
    pub clients: Arc<Clients>,
    pub cache: Arc<Mutex<Cache>>,
    pub spares: Spares,
    /// Once it has described itself.
    pub declared: OnceLock<Declared>,
}

#[derive(Default)]
pub(crate) struct Declared {
    pub keeper: Keeper,
    pub http2: bool,
}

pub(crate) struct Run<'a> {
    pub component: &'a Prepared,
    pub task: Task,
}

type Answer<T> = wasmtime::Result<Result<T, types::Error>>;

impl Run<'_> {
    pub async fn machines<T: Redact>(
        self,
        export: impl AsyncFnOnce(&machines::Guest, &mut Store<Instance>) -> Answer<T>,
    ) -> Result<T, CallError> {
        self.any(async |guest, store| export(&guest.machines, store).await).await
    }

    pub async fn any<T: Redact>(
        self,
        export: impl AsyncFnOnce(&Guest, &mut Store<Instance>) -> Answer<T>,
    ) -> Result<T, CallError> {
        let Prepared { exports, ticker, spares, cache, .. } = self.component;
        let (_ticking, timeout) = (ticker.run(), self.task.line.grants.limits.timeout);
        let (mut store, guest) = match spares.take(self.task.credentials) {
            Some(Spare { mut store, guest }) => {
                store.data_mut().resume(self.task);
                (store, Some(guest))
            }
            None => {
                (new_store(exports.linked.engine(), Instance::new(self.task, cache.clone())), None)
            }
        };
        store.set_epoch_deadline(1);
        let answer = tokio::time::timeout(timeout, async {
            let guest = match guest {
                Some(guest) => guest,
                None => {
                    let instance = exports.linked.instantiate_async(&mut store).await?;
                    Guest { instance, machines: exports.machines.load(&mut store, &instance)? }
                }
            };
            Ok((export(&guest, &mut store).await?, guest))
        })
        .await;
        let late =
            || Fault::new(FaultKind::Timeout, format!("the driver gave no answer in {timeout:?}"));
        let answer = answer.map_or_else(|_| Err(late()), |answer| answer.map_err(classify));
        let (answer, guest) = match answer {
            Ok((answer, guest)) => (Ok(answer), Some(guest)),
            Err(fault) => (Err(fault), None),
        };
        let outcome = conclude(store.data_mut(), answer);
        if let Some(guest) = guest.filter(|_| store.data().below.is_some()) {
            spares.keep(Spare { store, guest });
        }
        outcome
    }
}

fn new_store(engine: &Engine, instance: Instance) -> Store<Instance> {
    let mut store = Store::new(engine, instance);
    store.limiter(|instance| &mut instance.allowance);
    store.set_hostcall_fuel(MAX_REPLY_BYTES);
    // A spinning guest gives way at every tick, which lets the timeout end it.
    store.epoch_deadline_callback(|_| {
        Ok(wasmtime::UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store
}

pub(crate) fn wit_error(error: sdk::Error) -> types::Error {
    types::Error {
        code: error.code as u32,
        message: error.message,
        throttled: error.throttled,
        nothing_done: true,
        retry_after: error.retry_after.map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
        state: None,
        provider_ids: Vec::new(),
        extensions: Vec::new(),
    }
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
    let (line, redactor) = (&instance.egress.line, &mut instance.redactor);
    let traffic = &mut *line.traffic.lock();
    // Taken, so that an overlay's answer does not tell them again.
    redactor.network_failure = traffic.failure.take();
    redactor.refusal = traffic.refusal.take().map(wit_error);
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
            // Not every cloud refuses a token with a 401.
            if error.code == sdk::Code::Unauthenticated as u32 {
                line.pass.iter().flatten().for_each(|pass| pass.forget(None));
            }
            error.nothing_done &= !traffic.changed_below;
            error.redact(redactor);
            Err(CallError::Driver(error))
        }
        Err(Fault { kind, message, .. }) => {
            let words = last_words.filter(|_| kind == FaultKind::Trap);
            let words = words.map(|words| format!("; it wrote: {words}")).unwrap_or_default();
            let place = if instance.below.is_some() { "under an overlay, " } else { "" };
            fault(kind, redactor.failure(&format!("{place}{message}{words}")))
        }
    }
}
