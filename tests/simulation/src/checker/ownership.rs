//! **own-only**: a VM is ended for the one Machine that claims it, or as an orphan of this cluster.

use rootstock_api::{Node, Resource, keys};
use rootstock_lifecycle::driver::Origin;
use rootstock_lifecycle::{Kind, Subject};

use super::breach::Promise::OwnOnly;
use super::breach::{Verdict, ensure};
use super::truth::Truth;
use crate::api::Stored;
use crate::cloud::Vm;
use crate::request::{Request, Verb};

pub(super) fn request(truth: Truth, request: &Request) -> Verdict {
    let Some(call) = request.call().filter(|_| request.verb == Verb::DeleteVm) else {
        return Ok(());
    };
    let ended = |vm: &&Vm| vm.deleted == Some(request.at) && request.is_about(vm);
    for vm in truth.cloud.vms.iter().filter(ended) {
        let demand = |holds: bool, what: &str| {
            ensure(holds, OwnOnly, &vm.machine_name, || {
                format!("{} was ended, though {what}", vm.provider_id)
            })
        };
        if request.subject != Subject::Sweep {
            demand(!is_anothers(truth, vm, request), "another Machine has it")?;
            continue;
        }
        let history = || truth.api.history.iter().map(|change| &change.after);
        let was_used = history()
            .filter_map(|it| it.machine())
            .any(|it| it.spec.class.name == call.class.name)
            || history()
                .any(|it| it.key == call.class.name && it.meta().annotation(keys::USED).is_some());
        demand(was_used, "no Machine has used its class")?;
        let its_nodes =
            history().filter_map(|it| it.node()).filter(|it| it.metadata.uid == vm.node_uid);
        if its_nodes.into_iter().any(|node| node.metadata.label(keys::MACHINE_NAME).is_some()) {
            continue;
        }
        demand(vm.origin != Origin::Elsewhere, "it was launched for another cluster")?;
        // A Node with an ID of another scheme shows only by being Ready that it is on some VM.
        let is_telling = |node: &Node| {
            node.is_ready() || node.spec.provider_id.starts_with(&vm.provider_id[..3])
        };
        let nodes = truth.nodes_of(&vm.machine_name, request.told_until(Kind::Node));
        let has_node = nodes.into_iter().all(|node| node.is_some_and(is_telling));
        demand(vm.origin == Origin::Here || !has_node, "its Node never was a Machine's")?;
    }
    Ok(())
}

fn is_anothers(truth: Truth, vm: &Vm, request: &Request) -> bool {
    let claims = |stored: &Option<&Stored>| {
        stored.and_then(Stored::machine).is_some_and(|other| {
            other.name() != request.name()
                && other.provider_id() == Some(&vm.provider_id)
                && !other.metadata.is_deleting()
        })
    };
    let machines = truth.all_versions(Kind::Machine, request.told_until(Kind::Machine));
    machines.values().any(|versions| versions.iter().all(claims))
}
