//! An overlay over the fake driver or, with the feature `aws`, over that one.

use std::sync::atomic::{AtomicUsize, Ordering};

use rootstock_guest_sdk::*;

/// Tests overwrite this in the built file, and so make many components from one build.
static MODE: &str = "MODE:plain       ";

fn mode() -> &'static str {
    std::hint::black_box(MODE)[5..].trim_end()
}

struct Test;

export!(overlay Test);

impl Overlay for Test {
    const PROVIDER: &str = if cfg!(feature = "aws") { "aws" } else { "fake" };
    const VERSION: &str = "over";

    fn create(
        context: &Context,
        class: &Class,
        machine: &Machine,
        launch: &Launch,
    ) -> Result<CreateStep> {
        let step = below::create(context, class, machine, launch)?;
        if mode() == "deny" { Err(Error::invalid("all", "is denied")) } else { Ok(step) }
    }

    fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
        match mode() {
            "mend" => Ok(InitializeStep::done()),
            "trap" => panic!("deliberate panic"),
            _ => below::initialize(context, class, machine),
        }
    }

    fn status(
        context: &Context,
        class: &Class,
        machine: &Machine,
        vm: Option<Vm>,
    ) -> Result<Option<Vm>> {
        match mode() {
            "mend" => Ok(vm.map(|vm| vm.with_initialized(true))),
            "absent" => Ok(None),
            "terminal" => Ok(vm.map(|vm| vm.with_state(VmState::Terminal))),
            "meddle" => below::delete(context, class, machine).map(|_| vm),
            _ => Ok(vm),
        }
    }

    fn list(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
        let mut listed = below::list(context, class)?;
        match mode() {
            "foreign" => {
                listed.push(ListedMachine::new("fake:///local/foreign", "theirs", VmState::Running))
            }
            "scarce" => report_rate_limit(7, 100),
            "count" | "print" => {
                static CALLS: AtomicUsize = AtomicUsize::new(0);
                let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
                assert!(class.name != "trap");
                if mode() == "print" {
                    println!("call {calls}");
                }
                return Err(Error::several(vec![calls.to_string()]));
            }
            "dump" => {
                let keys = ["password", "file"];
                let files = keys.map(|key| context.read_token_file(key).ok());
                let facts = format!("{:?} {:?}", class.namespace(), class.node_template());
                let seen =
                    format!("{:?} {files:?} {facts}", keys.map(|key| class.secret.text(key)));
                return Err(Error::several(vec![seen]));
            }
            _ => {}
        }
        Ok(listed)
    }
}
