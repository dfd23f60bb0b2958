//! A class as its driver sees it, with its Secrets merged, and what keeps it from launching.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{MachineClass, keys};

use super::capacity::Shortage;
use super::pass::Pass;
use crate::action::Action;
use crate::cache::Cache;
use crate::driver::{Call, Class, Code, Error, Request, Validation, class_faults, merge_secrets};

/// For a driver that cannot say: the longest that a known cloud needs.
const CAUTIOUS_ABSENCE_WINDOW: Duration = Duration::from_hours(2);
const CAUTIOUS_DELETION_WINDOW: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(super) struct Classes {
    by_name: BTreeMap<String, ClassState>,
    epochs: u64,
}

#[derive(Default)]
pub(super) struct ClassState {
    pub class: Arc<Class>,
    /// Changes with anything that could change a driver's answers.
    pub epoch: u64,
    /// Why one of its Secrets counts as empty.
    missing_secret: Option<String>,
    /// A Secret's data is not in the cache yet.
    pub awaits_secret: bool,
    /// `None` until the driver has answered for this epoch.
    pub validation: Option<Result<Validation, Error>>,
    pub validating_epoch: u64,
    pub validation_failures: u32,
    pub validate_again_at: Timestamp,
    pub shortage: Option<Shortage>,
    /// Since when no Machine has used it.
    pub unused_since: Option<Timestamp>,
}

/// Why a class cannot launch.
pub(super) enum Obstacle {
    /// It will know in a moment.
    Unready,
    Fault(Code, String),
}

impl Classes {
    pub fn get(&self, name: &str) -> Option<&ClassState> {
        self.by_name.get(name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut ClassState> {
        self.by_name.get_mut(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &ClassState> {
        self.by_name.values()
    }

    pub fn epoch(&self, name: &str) -> u64 {
        self.get(name).map_or(0, |state| state.epoch)
    }

    /// Brings a class in line with the cache.
    pub fn refresh(&mut self, cache: &Cache, name: &str) {
        let Some(class) = cache.classes.get(name) else {
            self.by_name.remove(name);
            return;
        };
        let resolved = ClassState::resolve(cache, class);
        let unchanged = self.get(name).is_some_and(|known| {
            (&known.class, &known.missing_secret, known.awaits_secret)
                == (&resolved.class, &resolved.missing_secret, resolved.awaits_secret)
        });
        if !unchanged {
            self.epochs += 1;
            self.by_name.insert(name.to_owned(), ClassState { epoch: self.epochs, ..resolved });
        }
    }

    /// Forgets what the driver said of a class.
    pub fn start_over(&mut self, cache: &Cache, name: &str) {
        self.by_name.remove(name);
        self.refresh(cache, name);
    }

    /// Lets the class's Machines retry at once.
    pub fn renew_epoch(&mut self, name: &str) {
        self.epochs += 1;
        if let Some(state) = self.by_name.get_mut(name) {
            state.epoch = self.epochs;
        }
    }
}

impl ClassState {
    fn resolve(cache: &Cache, class: &MachineClass) -> Self {
        let mut state = Self::default();
        let (merged, missing_secret) = merge_secrets(class, |name| {
            let found = cache.secrets.get(name)?;
            state.awaits_secret |= found.data_dropped;
            Some(&**found)
        });
        Self { class: Arc::new(merged), missing_secret, ..state }
    }

    pub fn valid(&self) -> Option<&Validation> {
        self.validation.as_ref()?.as_ref().ok()
    }

    /// `None` until validation has ended. A failed one stops only launches.
    pub fn call(&self, request: Request) -> Option<Action> {
        self.validation.as_ref()?;
        let throttle_scope =
            self.valid().map(|valid| valid.throttle_scope.clone()).unwrap_or_default();
        Some(Action::Driver(Box::new(Call {
            class: Arc::clone(&self.class),
            throttle_scope,
            request,
        })))
    }

    /// Equal for classes that list the same VMs.
    pub fn list_scope(&self) -> Option<String> {
        Some(match self.valid()?.list_scope.as_str() {
            "" => format!("class/{}", self.class.name),
            scope => format!("provider/{}/{scope}", self.class.provider),
        })
    }

    /// `message`, after the missing Secret that probably caused it.
    pub fn explain(&self, message: &str) -> String {
        match &self.missing_secret {
            Some(missing) => format!("MachineClass {:?}: {missing}; {message}", self.class.name),
            None => message.to_owned(),
        }
    }

    fn fault(&self, class: &MachineClass) -> Option<(Code, String)> {
        let faults = class_faults(class, &self.class, self.validation.as_ref()?);
        let fault = faults.first()?;
        let missing =
            self.missing_secret.as_ref().map(|missing| format!("{missing}; ")).unwrap_or_default();
        Some((fault.code(), format!("MachineClass {:?}: {missing}{fault}", self.class.name)))
    }
}

pub(super) fn not_found(pass: &Pass) -> String {
    format!("spec.class.name: MachineClass {:?} not found", pass.machine.spec.class.name)
}

pub(super) fn launch_obstacle(pass: &Pass) -> Option<Obstacle> {
    let invalid = |cause: String| Some(Obstacle::Fault(Code::InvalidArgument, cause));
    let reference = &pass.machine.spec.class;
    if let Some(defect) = &pass.machine.metadata.defect {
        return invalid(defect.clone());
    }
    if reference.kind.is_empty() {
        return invalid("spec.class.kind: required".to_owned());
    }
    let (Some(class), Some(state)) = (pass.facts.cache.classes.get(&reference.name), pass.class())
    else {
        return invalid(not_found(pass));
    };
    if let Some((code, cause)) = state.fault(class) {
        return Some(Obstacle::Fault(code, cause));
    }
    let held = class.metadata.has_finalizer(keys::FINALIZER);
    if !held && class.metadata.is_deleting() {
        return invalid(format!("MachineClass {:?} is being deleted", reference.name));
    }
    (!held || state.validation.is_none()).then_some(Obstacle::Unready)
}

pub(super) fn absence_window(pass: &Pass) -> Duration {
    pass.class()
        .and_then(ClassState::valid)
        .map_or(CAUTIOUS_ABSENCE_WINDOW, |valid| valid.absence_window)
}

pub(super) fn deletion_window(pass: &Pass) -> Duration {
    pass.class()
        .and_then(ClassState::valid)
        .map_or(CAUTIOUS_DELETION_WINDOW, |valid| valid.deletion_window)
}
