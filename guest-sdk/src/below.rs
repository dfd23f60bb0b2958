//! The driver below an [`Overlay`](crate::Overlay). In a native test it is the
//! [`TestHost`](crate::testing::TestHost)'s, which does at once what it is asked.

#[cfg(not(target_arch = "wasm32"))]
use crate::testing::PracticeDriver as Below;
#[cfg(target_arch = "wasm32")]
use crate::wasm::imported::ImportedDriver as Below;
use crate::{
    Class, Code, Context, CreateStep, DeleteStep, Driver, InitializeStep, Launch, ListedMachine,
    Machine, Result, Validation, Vm,
};

pub fn validate(context: &Context, class: &Class) -> Validation {
    Below::validate(context, class)
}

pub fn create(
    context: &Context,
    class: &Class,
    machine: &Machine,
    launch: &Launch,
) -> Result<CreateStep> {
    Below::create(context, class, machine, launch)
}

/// Done at once if the driver's VMs need no initialization.
pub fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
    match Below::initialize(context, class, machine) {
        Err(error) if error.code == Code::Unimplemented => Ok(InitializeStep::done()),
        step => step,
    }
}

pub fn status(context: &Context, class: &Class, machine: &Machine) -> Result<Option<Vm>> {
    Below::status(context, class, machine)
}

pub fn delete(context: &Context, class: &Class, machine: &Machine) -> Result<DeleteStep> {
    Below::delete(context, class, machine)
}

pub fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
    Below::list(context, class)
}
