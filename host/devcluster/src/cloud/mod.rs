//! The cloud that the fake driver talks to. A class sets its faults in `providerSpec.faults`, which
//! the driver documents.

mod account;
mod happening;
mod model;

use std::ops::Deref;
use std::sync::Arc;

use account::Request;
pub use account::{Account, refusal};
use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
pub use happening::Happening;
pub use model::{Leftover, Visibility, Vm};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::kubelets::Kubelets;
use crate::simulator::{Call, Operation, Refusal, Server, Simulator, lost_reply};

/// A handle that any thread may use. A `vm` is anything that [`Account::index_of`] takes.
#[derive(Clone)]
pub struct FakeCloud {
    pub server: Server,
    simulator: Simulator,
    account: Arc<Mutex<Account>>,
}

impl Deref for FakeCloud {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.simulator
    }
}

impl FakeCloud {
    /// Each VM that it launches boots one of `kubelets`.
    pub async fn start(kubelets: Option<Kubelets>) -> Result<Self> {
        let simulator = Simulator::new(Refusal::new(429, 14, "too many requests"), kubelets);
        let (vms, leftovers, audit) = (Vec::new(), Vec::new(), simulator.audit.clone());
        let account = Arc::new(Mutex::new(Account {
            vms,
            leftovers,
            ignores_keys: false,
            exhausted: Vec::new(),
            audit,
        }));
        let routes = Router::new()
            .route("/happen", routing::post(happen))
            .route("/{operation}", routing::post(answer));
        let (routes, aging) =
            (routes.with_state((simulator.clone(), account.clone())), account.clone());
        let server = Server::start(routes, move || aging.lock().let_time_pass()).await?;
        Ok(Self { server, simulator, account })
    }

    /// The value for the driver's `FAKE_CLOUD_URL`, and the origin to grant it.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The `driver.yaml` that leads the fake driver here.
    pub fn driver_settings(&self) -> Value {
        json!({"allowHosts": [self.url()], "env": {"FAKE_CLOUD_URL": self.url()}})
    }

    /// The cloud answers no call while this is held.
    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock()
    }

    pub fn vm(&self, vm: &str) -> Option<Vm> {
        let account = self.account();
        account.index_of(vm).map(|index| account.vms[index].clone())
    }

    /// Ends a VM, which must exist, behind the controller's back.
    pub fn terminate(&self, vm: &str) {
        self.undergo(Happening::Kill { vm: vm.into() });
    }

    /// Its VM must exist.
    pub fn undergo(&self, happening: Happening) {
        self.account().undergo(happening).unwrap_or_else(|error| panic!("{error}"));
    }
}

async fn happen(
    State((_, account)): State<(Simulator, Arc<Mutex<Account>>)>,
    Json(happening): Json<Happening>,
) -> Result<(), (StatusCode, String)> {
    account.lock().undergo(happening).map_err(|error| (StatusCode::NOT_FOUND, error + "\n"))
}

async fn answer(
    State((simulator, account)): State<(Simulator, Arc<Mutex<Account>>)>,
    Path(operation): Path<Operation>,
    Json(mut request): Json<Request>,
) -> Response {
    let call =
        Call { machines: request.machines.len(), ..Call::new(operation, format!("{operation:?}")) };
    let perform = move |lag: Result<_, _>| {
        request.lag = lag?;
        let answer = account.lock().perform(operation, &request)?;
        Ok(answer.map_or_else(lost_reply, |answer| Json(answer).into_response()))
    };
    simulator.serve(call, perform, refuse).await
}

fn refuse(Refusal { status, code, message, .. }: Refusal) -> Response {
    let (code, throttled, nothing_done) = (code.parse::<u32>().ok(), status == 429, status < 500);
    let body = json!({"code": code, "message": message, "throttled": throttled, "nothingDone": nothing_done});
    (StatusCode::from_u16(status).expect("an HTTP status"), Json(body)).into_response()
}
