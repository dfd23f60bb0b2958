//! Tags each instance once the driver has initialized it, and has stopped instances replaced.

use std::time::Duration;

use rootstock_guest_sdk::{clouds::aws, *};

pub struct Example;

export!(overlay Example);

impl Overlay for Example {
    const PROVIDER: &str = "aws";
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        let mut step = below::initialize(context, class, machine)?;
        let (Progress::Done, Some(id)) = (step.progress, machine.vm_id()?) else { return Ok(step) };
        let tag =
            [("ResourceId.1", id), ("Tag.1.Key", "initialized-by"), ("Tag.1.Value", "overlay")];
        match aws::ec2(context, class, "CreateTags", &tag) {
            // EC2 may not show a new instance yet.
            Err(error) if error.code == Code::NotFound => {
                step.progress = Progress::Again(Duration::from_secs(2));
                Ok(step)
            }
            tagged => tagged.map(|_| step),
        }
    }

    fn status(_: &Context, _: &Class, _: &Machine, found: Option<Vm>) -> Result<Option<Vm>> {
        Ok(found.map(|vm| match vm.state {
            VmState::Stopped => vm.with_state(VmState::Terminal).with_reason("it is stopped", None),
            _ => vm,
        }))
    }
}
