//! An overlay over the __PROVIDER__ driver. Each function that is left out here falls through to it.

use rootstock_guest_sdk::*;

pub struct Changes;

export!(overlay Changes);

impl Overlay for Changes {
    const PROVIDER: &str = "__PROVIDER__";
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs until it is done, and may be repeated after that. No pod runs on the Node before.
    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        let step = below::initialize(context, class, machine)?;
        if let (Progress::Done, Some(id)) = (step.progress, machine.vm_id()?) {
            // Your own step goes here. The host authenticates a call such as:
            // __CALL__
            context.log(Level::Info, format!("{id} has passed the overlay __NAME__"));
        }
        Ok(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_step_waits_until_the_driver_is_done() {
        let host = testing::TestHost::new();
        let (class, machine) = (Class::default(), Machine::new("m").with_provider_id("vm-1"));
        let initialize = || Changes::initialize(&host.context(), &class, &machine);

        host.fail_below(Error::unavailable("not yet"));
        assert!(initialize().is_err() && host.logs().is_empty());

        assert_eq!(initialize(), Ok(InitializeStep::done()));
        assert_eq!(host.logs().len(), 1);
    }
}
