//! Joins a [`Driver`] to the component's imports and exports. Public for `export!` alone.

mod convert;
mod host;
mod transport;
mod upkeep;

pub use upkeep::{notices, tags};

use std::{marker::PhantomData, rc::Rc};

use crate::{Context, Driver, Machine};
use bindings::{exports::rootstock::driver::machines::Guest, rootstock::driver::types as wit};

#[allow(unsafe_code, clippy::all)]
pub mod bindings {
    // `rootstock driver new` also puts `wit/` beside this crate.
    wit_bindgen::generate!({
        path: "../wit",
        world: "driver",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

pub struct Exported<D>(PhantomData<D>);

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
