//! An overlay's import: the driver below, called afresh on the overlay's line.

use wasmtime::Result;

use crate::bindings::below;
use crate::call::Below;
use crate::instance::Instance;
use crate::types::{
    Class, CreateStep, DeleteStep, Description, Error, InitializeStep, Launch, ListedMachine,
    Machine, MachineStatus, Validation,
};
use crate::{CallError, Fault, FaultKind};

type Answer<T> = Result<Result<T, Error>>;

impl Instance {
    /// With `class` as the driver gets it.
    fn driver_below(&self, class: Class, changes: bool) -> Result<(&Below, Class), Fault> {
        let below: &Below =
            (self.below.as_ref().and_then(|it| it.downcast_ref())).ok_or_else(|| {
                Fault::new(FaultKind::Trap, "the overlay has no driver below it here")
            })?;
        if changes && !below.may_change {
            return Err(Fault::new(
                FaultKind::Trap,
                "a call that only reads asked the driver for a change",
            ));
        }
        Ok((below, Class { secret: below.secret.clone(), ..class }))
    }
}

/// A fault of the driver ends the overlay too, which must not take it for an answer.
fn answer<T>(outcome: Result<T, CallError>) -> Answer<T> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(CallError::Driver(error)) => Ok(Err(error)),
        Err(CallError::Fault(fault)) => Err(fault.into()),
    }
}

/// After a change, no error of the overlay's may say that nothing was done.
fn changed<T>(below: &Below, outcome: Result<T, CallError>) -> Answer<T> {
    let is_harmless = matches!(&outcome, Err(CallError::Driver(error)) if error.nothing_done);
    below.line.traffic.lock().changed_below |= !is_harmless;
    answer(outcome)
}

impl below::Host for Instance {
    async fn describe(&mut self) -> Result<Description> {
        let (below, _) = self.driver_below(Class::default(), false)?;
        Ok(below.call().describe().await?)
    }

    async fn validate_class(&mut self, class: Class) -> Result<Validation> {
        let (below, class) = self.driver_below(class, false)?;
        Ok(answer(below.call().validate_class(&class).await)?.map_err(CallError::Driver)?)
    }

    async fn create_machine(
        &mut self,
        class: Class,
        machine: Machine,
        launch: Launch,
    ) -> Answer<CreateStep> {
        let (below, class) = self.driver_below(class, true)?;
        changed(below, below.call().create_machine(&class, &machine, &launch).await)
    }

    async fn initialize_machine(
        &mut self,
        class: Class,
        machine: Machine,
    ) -> Answer<InitializeStep> {
        let (below, class) = self.driver_below(class, true)?;
        changed(below, below.call().initialize_machine(&class, &machine).await)
    }

    async fn get_machine_status(
        &mut self,
        class: Class,
        machines: Vec<Machine>,
    ) -> Answer<Vec<MachineStatus>> {
        let (below, class) = self.driver_below(class, false)?;
        answer(below.call().get_machine_status(&class, &machines).await)
    }

    async fn delete_machine(&mut self, class: Class, machine: Machine) -> Answer<DeleteStep> {
        let (below, class) = self.driver_below(class, true)?;
        changed(below, below.call().delete_machine(&class, &machine).await)
    }

    async fn list_machines(&mut self, class: Class) -> Answer<Vec<ListedMachine>> {
        let (below, class) = self.driver_below(class, false)?;
        answer(below.call().list_machines(&class).await)
    }

    async fn get_volume_ids(
        &mut self,
        class: Class,
        volumes: Vec<String>,
    ) -> Answer<Vec<Option<String>>> {
        let (below, class) = self.driver_below(class, false)?;
        answer(below.call().get_volume_ids(&class, &volumes).await)
    }
}
