//! One call of a driver, or of the overlay that lies over it, within its grants and limits.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use crate::access::{Entries, is_held};
use crate::bindings::notices;
use crate::egress::{Hooks, Line};
use crate::instance::{Task, credentials};
use crate::redact::{Redact, Redactor};
use crate::run::{Declared, Prepared, Run, wit_error};
use crate::types::{
    Class, CreateStep, DeleteStep, Description, InitializeStep, Launch, ListedMachine, Machine,
    MachineStatus, Progress, StepState, Validation,
};
use crate::{CallError, Fault, FaultKind, FenceCheck, Grants, Observer, RateLimitObserver, Tap};

/// One call of a driver. Dropping its future ends the instance and its requests.
///
/// Messages, reasons and problems come back redacted and shortened. In step state, a Secret's
/// value is replaced by a placeholder, which is filled in again when the state is passed back.
#[must_use]
pub struct Call<'a> {
    driver: &'a Arc<Prepared>,
    overlay: Option<&'a Arc<Prepared>>,
    grants: &'a Grants,
    hooks: Hooks,
    hidden: Vec<&'a [u8]>,
    /// If this one is part of an overlay's call.
    below: Option<&'a Below>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Offline,
    Reads,
    Changes,
}

/// What an overlay's instance needs in order to call its driver.
pub(crate) struct Below {
    pub line: Arc<Line>,
    pub secret: Entries,
    pub may_change: bool,
    credentials: [u8; 32],
    driver: Arc<Prepared>,
    hidden: Vec<Vec<u8>>,
}

impl Below {
    pub fn call(&self) -> Call<'_> {
        let hidden = self.hidden.iter().map(Vec::as_slice).collect();
        Call { hidden, below: Some(self), ..Call::new(&self.driver, None, &self.line.grants) }
    }
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        driver: &'a Arc<Prepared>,
        overlay: Option<&'a Arc<Prepared>>,
        grants: &'a Grants,
    ) -> Self {
        Self { driver, overlay, grants, hooks: Hooks::default(), hidden: Vec::new(), below: None }
    }

    /// No request leaves while `fence` answers false.
    pub fn fence(mut self, fence: FenceCheck) -> Self {
        self.hooks.fence = Some(fence);
        self
    }

    /// Tells `observer` of every HTTP request.
    pub fn observe(mut self, observer: Observer) -> Self {
        self.hooks.observer = Some(observer);
        self
    }

    pub fn observe_rate_limits(mut self, observer: RateLimitObserver) -> Self {
        self.hooks.rate_limits = Some(observer);
        self
    }

    pub fn tap(mut self, tap: Tap) -> Self {
        self.hooks.tap = Some(tap);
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
        let (run, _) =
            Call::new(self.driver, None, &grants).open(&Class::default(), Reach::Offline).await?;
        run.machines(async |machines, store| machines.call_describe(store).await.map(Ok)).await
    }

    /// With what keeps the host from using the class's credentials.
    pub async fn validate_class(self, class: &Class) -> Result<Validation, CallError> {
        let keeper = Some(&self.declared().keeper).filter(|_| self.below.is_none());
        let problems = keeper.map(|it| it.problems(class, self.grants, &self.driver.clients));
        let (run, class) = self.open(class, Reach::Offline).await?;
        let mut found = run
            .machines(async |machines, store| {
                machines.call_validate_class(store, &class).await.map(Ok)
            })
            .await?;
        let mut problems = problems.unwrap_or_default();
        problems.retain(|own| found.errors.iter().all(|said| said.path != own.path));
        found.errors.extend(problems);
        Ok(found)
    }

    pub async fn create_machine(
        self,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep, CallError> {
        let (run, class) = self.hide(&launch.user_data).open(class, Reach::Changes).await?;
        let machine = &*revealed(machine, &class);
        run.machines(async |machines, store| {
            machines.call_create_machine(store, &class, machine, launch).await
        })
        .await
    }

    pub async fn initialize_machine(
        self,
        class: &Class,
        machine: &Machine,
    ) -> Result<InitializeStep, CallError> {
        let (run, class) = self.open(class, Reach::Changes).await?;
        let machine = &*revealed(machine, &class);
        run.machines(async |machines, store| {
            machines.call_initialize_machine(store, &class, machine).await
        })
        .await
    }

    pub async fn get_machine_status(
        self,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<MachineStatus>, CallError> {
        let (run, class) = self.open(class, Reach::Reads).await?;
        let asked = match machines.iter().any(|machine| machine.state.is_some()) {
            true => machines.iter().map(|it| revealed(it, &class).into_owned()).collect(),
            false => Cow::Borrowed(machines),
        };
        run.machines(async |machines, store| {
            machines.call_get_machine_status(store, &class, &asked).await
        })
        .await
    }

    pub async fn delete_machine(
        self,
        class: &Class,
        machine: &Machine,
    ) -> Result<DeleteStep, CallError> {
        let (run, class) = self.open(class, Reach::Changes).await?;
        let machine = &*revealed(machine, &class);
        run.machines(async |machines, store| {
            machines.call_delete_machine(store, &class, machine).await
        })
        .await
    }

    pub async fn list_machines(self, class: &Class) -> Result<Vec<ListedMachine>, CallError> {
        let (run, class) = self.open(class, Reach::Reads).await?;
        run.machines(async |machines, store| machines.call_list_machines(store, &class).await).await
    }

    pub async fn get_volume_ids(
        self,
        class: &Class,
        volumes: &[String],
    ) -> Result<Vec<Option<String>>, CallError> {
        let (run, class) = self.open(class, Reach::Reads).await?;
        run.machines(async |machines, store| {
            machines.call_get_volume_ids(store, &class, volumes).await
        })
        .await
    }

    pub async fn list_notices(mut self, class: &Class) -> Result<notices::Listing, CallError> {
        self.overlay = self.overlay.filter(|overlay| overlay.exports.notices.is_some());
        let (run, class) = self.open(class, Reach::Reads).await?;
        let notices = run.component.exports.notices.as_ref().ok_or_else(|| lacking("notices"))?;
        run.any(async |guest, store| {
            notices.load(&mut *store, &guest.instance)?.call_list_notices(store, &class).await
        })
        .await
    }

    pub async fn set_tags(
        mut self,
        class: &Class,
        machine: &Machine,
        dropped: &[String],
    ) -> Result<Progress, CallError> {
        self.overlay = self.overlay.filter(|overlay| overlay.exports.tags.is_some());
        let (run, class) = self.open(class, Reach::Changes).await?;
        let tags = run.component.exports.tags.as_ref().ok_or_else(|| lacking("tags"))?;
        let machine = &*revealed(machine, &class);
        run.any(async |guest, store| {
            tags.load(&mut *store, &guest.instance)?
                .call_set_tags(store, &class, machine, dropped)
                .await
        })
        .await
    }

    fn declared(&self) -> &'a Declared {
        static NOTHING: LazyLock<Declared> = LazyLock::new(Declared::default);
        self.driver.declared.get().unwrap_or(&NOTHING)
    }

    /// The instance, and the class as it may see it.
    async fn open(self, class: &Class, reach: Reach) -> Result<(Run<'a>, Class), CallError> {
        let keeper = &self.declared().keeper;
        let credentials =
            self.below.map_or_else(|| credentials(&class.secret, self.grants), |it| it.credentials);
        let (name, provider_spec) = (class.name.clone(), class.provider_spec.clone());
        let secret = keeper.view(&class.secret, self.overlay.is_some());
        let mut seen = Class { name, provider_spec, secret, extensions: class.extensions.clone() };
        let withheld = class.secret.iter().filter(|entry| !seen.secret.contains(entry));
        let hidden = withheld.map(|(_, value)| value.as_slice()).chain(self.hidden.iter().copied());
        let redactor = Redactor::new(&seen, &Vec::from_iter(hidden));
        let line = match self.below {
            Some(below) => below.line.clone(),
            None => {
                let line = self.new_line(class, reach, credentials).await.map_err(|error| {
                    let mut error = wit_error(error);
                    error.redact(&Redactor::new(class, &[]));
                    CallError::Driver(error)
                })?;
                seen.extensions
                    .extend(line.pass.iter().flatten().flat_map(|pass| pass.facts.clone()));
                Arc::new(line)
            }
        };
        let component = self.overlay.unwrap_or(self.driver);
        let below = self.overlay.map(|_| {
            let (line, secret, driver) = (line.clone(), class.secret.clone(), self.driver.clone());
            let hidden = self.hidden.iter().map(|secret| secret.to_vec()).collect();
            let may_change = reach == Reach::Changes;
            Box::new(Below { line, secret, may_change, credentials, driver, hidden }) as _
        });
        let reads_token_files = self.overlay.is_none() && !is_held(&keeper.access);
        let task = Task { line, redactor, credentials, below, reads_token_files };
        Ok((Run { component, task }, seen))
    }

    async fn new_line(
        &self,
        class: &Class,
        reach: Reach,
        credentials: [u8; 32],
    ) -> rootstock_guest_sdk::Result<Line> {
        let (Declared { keeper, http2 }, clients) = (self.declared(), &self.driver.clients);
        let mut grants = self.grants.clone();
        let pass = match reach {
            Reach::Offline => {
                grants.hosts.clear();
                Ok(None)
            }
            _ => match keeper.pass(class, &grants, credentials, clients) {
                Ok(Some(pass)) if keeper.has_catalog() => {
                    Ok(Some(pass.with_catalog(&grants).await?))
                }
                Err(error) if keeper.has_catalog() => return Err(error),
                other => other,
            },
        };
        let http2 =
            *http2 || self.overlay.and_then(|it| it.declared.get()).is_some_and(|it| it.http2);
        Ok(Line::new(grants, self.hooks.clone(), pass, clients.clone(), http2))
    }
}

/// A swap may have taken the interface away since the class was validated.
fn lacking(interface: &str) -> CallError {
    CallError::Fault(Fault::new(
        FaultKind::Mismatch,
        format!("the driver does not export {interface}"),
    ))
}

fn revealed<'a>(machine: &'a Machine, class: &Class) -> Cow<'a, Machine> {
    let Some(state) = &machine.state else { return Cow::Borrowed(machine) };
    let state = StepState { data: crate::redact::reveal(&state.data, class), ..state.clone() };
    Cow::Owned(Machine { state: Some(state), ..machine.clone() })
}
