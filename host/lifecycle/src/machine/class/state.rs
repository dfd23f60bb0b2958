//! A class as its driver sees it, with its Secrets merged, and what keeps it from launching.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{MachineClass, keys};

use super::blueprint::Blueprint;
use crate::Cache;
use crate::action::Callee;
use crate::driver::{Class, Code, Error, Validation, class_faults, merge_secrets};

/// For a driver that cannot say: the longest that a known cloud needs.
const CAUTIOUS_ABSENCE_WINDOW: Duration = Duration::from_hours(2);
const CAUTIOUS_DELETION_WINDOW: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Classes {
    by_name: BTreeMap<String, ClassState>,
    epochs: u64,
}

#[derive(Default)]
pub struct ClassState {
    pub class: Arc<Class>,
    /// Changes with anything that could change a driver's answers.
    pub epoch: u64,
    /// Why one of its Secrets counts as empty.
    missing_secret: Option<String>,
    /// A Secret's data is not in the cache yet.
    pub awaits_secret: bool,
    /// `None` until the driver has answered for this epoch.
    pub validation: Option<Result<Validation, Error>>,
    /// Set along with a validation that has succeeded.
    pub blueprint: Option<Arc<Blueprint>>,
    /// What Events have said is wrong with its annotations.
    pub annotation_faults: Vec<String>,
    pub validation_failures: u32,
    pub validate_again_at: Timestamp,
    /// This process has seen a Machine use it.
    pub was_used: bool,
    /// Since when no Machine has used it.
    pub unused_since: Option<Timestamp>,
    /// When it was last considered for a last sweep.
    pub last_held: Timestamp,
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
    pub fn driver(&self) -> Option<Callee<'_>> {
        let throttle_scope =
            self.validation.as_ref()?.as_ref().map_or("", |valid| &valid.throttle_scope);
        Some(Callee { class: &self.class, throttle_scope })
    }

    /// Only where Machines of this cluster have been: a class copied from another lists that one's VMs.
    pub fn may_sweep(&self, cache: &Cache) -> bool {
        let meta = cache.classes.get(&self.class.name).map(|class| &class.metadata);
        self.was_used
            || meta.is_some_and(|meta| meta.annotation(keys::USED) == Some(&meta.uid))
            || cache.machines_of_class(&self.class.name).next().is_some()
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

    pub fn fault(&self, class: &MachineClass) -> Option<(Code, String)> {
        let faults = class_faults(class, &self.class, self.validation.as_ref()?);
        let fault = faults.first()?;
        let missing =
            self.missing_secret.as_ref().map(|missing| format!("{missing}; ")).unwrap_or_default();
        Some((fault.code(), format!("MachineClass {:?}: {missing}{fault}", self.class.name)))
    }
}

pub fn absence_window(class: Option<&ClassState>) -> Duration {
    class.and_then(ClassState::valid).map_or(CAUTIOUS_ABSENCE_WINDOW, |valid| valid.absence_window)
}

pub fn deletion_window(class: Option<&ClassState>) -> Duration {
    class
        .and_then(ClassState::valid)
        .map_or(CAUTIOUS_DELETION_WINDOW, |valid| valid.deletion_window)
}
