//! Changing single functions of another driver.

use serde_json::Value;

use crate::{
    Class, Context, CreateStep, DeleteStep, InitializeStep, Launch, ListedMachine, Machine, Result,
    Validation, Vm, below,
};

/// Lies over whichever driver serves a provider. Each function falls through to that driver until
/// it is overridden, and can still call it through [`below`]. The rules are those of
/// [`Driver`](crate::Driver).
///
/// An overlay runs under the driver's grants and sees no credential. If the host holds the
/// driver's, it authenticates the overlay's requests too.
///
/// ```
/// use rootstock_guest_sdk::{Class, Context, Machine, Overlay, Result, Vm};
///
/// struct ShortNames;
///
/// rootstock_guest_sdk::export!(overlay ShortNames);
///
/// impl Overlay for ShortNames {
///     const PROVIDER: &str = "aws";
///     const VERSION: &str = "1.0.0";
///
///     fn status(_: &Context, _: &Class, machine: &Machine, vm: Option<Vm>) -> Result<Option<Vm>> {
///         Ok(vm.map(|vm| vm.with_node_name(&machine.name)))
///     }
/// }
/// ```
pub trait Overlay {
    const PROVIDER: &str;
    const VERSION: &str;

    fn validate(context: &Context, class: &Class) -> Validation {
        below::validate(context, class)
    }

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        below::create(context, class, machine, launch)
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        below::initialize(context, class, machine)
    }

    /// Amends what the driver has `found`, for each Machine of a single or a batched question. The
    /// driver's errors pass by.
    fn status(
        _context: &Context,
        _class: &Class,
        _machine: &Machine,
        found: Option<Vm>,
    ) -> Result<Option<Vm>> {
        Ok(found)
    }

    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
        below::delete(context, class, machine)
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        below::list(context, class)
    }

    /// Amends what the driver has `found` for this PersistentVolume `spec`.
    fn volume_id(_class: &Class, _spec: &Value, found: Option<String>) -> Option<String> {
        found
    }
}
