//! A [`Driver`] or an [`Overlay`] as the component's export. Public for `export!` alone.

mod upkeep;

use std::{marker::PhantomData, rc::Rc};

use crate::wasm::bindings::driver::exports::rootstock::driver::machines::Guest;
use crate::wasm::bindings::{below::rootstock::driver::machines as import, wit};
use crate::wasm::{convert, host, imported};
use crate::{Context, Description, Driver, Machine, Overlay};

pub struct Exported<D>(PhantomData<D>);
pub struct Overlaid<O>(PhantomData<O>);

fn context() -> Context {
    Context::new(Rc::new(host::RealHost))
}

impl<D: Driver> Guest for Exported<D> {
    fn describe() -> wit::Description {
        D::describe().into()
    }

    fn validate_class(class: wit::Class) -> wit::Validation {
        D::validate(&context(), &class.into()).into()
    }

    fn create_machine(
        class: wit::Class,
        machine: wit::Machine,
        launch: wit::Launch,
    ) -> Result<wit::CreateStep, wit::Error> {
        Ok(D::create(&context(), &class.into(), &machine.into(), &launch.into())?.into())
    }

    fn initialize_machine(
        class: wit::Class,
        machine: wit::Machine,
    ) -> Result<wit::InitializeStep, wit::Error> {
        Ok(D::initialize(&context(), &class.into(), &machine.into())?.into())
    }

    fn get_machine_status(
        class: wit::Class,
        machines: Vec<wit::Machine>,
    ) -> Result<Vec<wit::MachineStatus>, wit::Error> {
        let machines: Vec<Machine> = machines.into_iter().map(Into::into).collect();
        let statuses = D::statuses(&context(), &class.into(), &machines)?;
        Ok(statuses.into_iter().map(convert::status).collect())
    }

    fn delete_machine(
        class: wit::Class,
        machine: wit::Machine,
    ) -> Result<wit::DeleteStep, wit::Error> {
        Ok(D::delete(&context(), &class.into(), &machine.into())?.into())
    }

    fn list_machines(class: wit::Class) -> Result<Vec<wit::ListedMachine>, wit::Error> {
        Ok(D::list(&context(), &class.into())?.into_iter().map(Into::into).collect())
    }

    fn get_volume_ids(
        class: wit::Class,
        volumes: Vec<String>,
    ) -> Result<Vec<Option<String>>, wit::Error> {
        let class = class.into();
        let id =
            |spec: &String| D::volume_id(&class, &serde_json::from_slice(spec.as_bytes()).ok()?);
        Ok(volumes.iter().map(id).collect())
    }
}

impl<O: Overlay> Guest for Overlaid<O> {
    fn describe() -> wit::Description {
        Description::new(O::PROVIDER, O::VERSION).into()
    }

    fn validate_class(class: wit::Class) -> wit::Validation {
        O::validate(&context(), &class.into()).into()
    }

    fn create_machine(
        class: wit::Class,
        machine: wit::Machine,
        launch: wit::Launch,
    ) -> Result<wit::CreateStep, wit::Error> {
        Ok(O::create(&context(), &class.into(), &machine.into(), &launch.into())?.into())
    }

    fn initialize_machine(
        class: wit::Class,
        machine: wit::Machine,
    ) -> Result<wit::InitializeStep, wit::Error> {
        Ok(O::initialize(&context(), &class.into(), &machine.into())?.into())
    }

    fn get_machine_status(
        class: wit::Class,
        machines: Vec<wit::Machine>,
    ) -> Result<Vec<wit::MachineStatus>, wit::Error> {
        let answers = import::get_machine_status(&class, &machines)?;
        // The host refuses these, which pairing them would hide.
        if answers.len() != machines.len() {
            return Ok(answers);
        }
        let (context, class) = (context(), class.into());
        let amend = |(machine, answer): (wit::Machine, _)| {
            imported::status(answer)
                .and_then(|found| O::status(&context, &class, &machine.into(), found))
        };
        Ok(machines.into_iter().zip(answers).map(amend).map(convert::status).collect())
    }

    fn delete_machine(
        class: wit::Class,
        machine: wit::Machine,
    ) -> Result<wit::DeleteStep, wit::Error> {
        Ok(O::delete(&context(), &class.into(), &machine.into())?.into())
    }

    fn list_machines(class: wit::Class) -> Result<Vec<wit::ListedMachine>, wit::Error> {
        Ok(convert::each(O::list(&context(), &class.into())?))
    }

    fn get_volume_ids(
        class: wit::Class,
        volumes: Vec<String>,
    ) -> Result<Vec<Option<String>>, wit::Error> {
        let (ids, class) = (import::get_volume_ids(&class, &volumes)?, class.into());
        let amend = |(spec, found): (&String, _)| {
            O::volume_id(&class, &serde_json::from_slice(spec.as_bytes()).ok()?, found)
        };
        Ok(volumes.iter().zip(ids).map(amend).collect())
    }
}
