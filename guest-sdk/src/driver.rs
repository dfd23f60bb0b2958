//! The one trait that a driver implements.

use serde_json::Value;

use crate::{
    Class, Code, Context, CreateStep, DeleteStep, Description, Error, InitializeStep, Launch,
    ListedMachine, Machine, Result, Validation, Vm,
};

/// Translates the host's calls into one cloud's API.
///
/// Every call runs in a fresh instance, may be cancelled at any instruction and may be repeated.
/// None waits for the cloud: a step that is not finished answers `again`.
///
/// `rootstock driver new` makes a whole one. To change a single function of a driver that exists,
/// write an [`Overlay`](crate::Overlay).
pub trait Driver {
    /// Names the provider and the hosts that the driver needs.
    fn describe() -> Description;

    /// Judges a class, with no network. Sets the scopes even if there are errors.
    fn validate(context: &Context, class: &Class) -> Validation;

    /// One step towards the Machine's one VM. No repeat may make a second VM, and a Machine that
    /// has a provider ID is only followed, never launched.
    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep>;

    /// One step of the set-up that must follow a launch before pods may run. By default there is
    /// none.
    fn initialize(
        _context: &Context,
        _class: &Class,
        _machine: &Machine,
    ) -> Result<InitializeStep> {
        Err(Error::new(Code::Unimplemented, "this driver's VMs need no initialization"))
    }

    /// Finds the VM by provider ID if there is one, else by name. `None` means that the cloud
    /// answered and showed no such VM; doubt is an error.
    fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>>;

    /// One [`status`](Self::status) per Machine, in order. Where the cloud can answer for many at
    /// once, override this and raise [`Description::max_batch`]. The host then calls this alone, so
    /// `status` should do no more than call it too.
    fn statuses(
        context: &Context,
        class: &Class,
        machines: &[Machine],
    ) -> Result<Vec<Result<Option<Vm>>>> {
        Ok(machines.iter().map(|machine| Self::status(context, class, machine)).collect())
    }

    /// One step of removing the VM and all that was made for it: with a provider ID that VM alone,
    /// without one all that bears the name. Must work when unrelated fields are invalid.
    fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep>;

    /// Every VM and leftover of this cluster and no other, for the host may delete what is listed.
    /// Complete, or an error.
    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>>;

    /// The ID by which a Node names the volume with this PersistentVolume `spec`; `None` for a
    /// volume of another provider, which by default is all.
    fn volume_id(_class: &Class, _spec: &Value) -> Option<String> {
        None
    }
}
