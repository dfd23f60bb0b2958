//! Moving a Machine without a VM to another class, while its own has no capacity.

use std::collections::BTreeMap;

use rootstock_api::keys;

use super::launch;
use crate::machine::{Capacity, ClassState, Draft, KnownVm, StageResult, View};
use crate::policy::fallback::Chain;
use crate::{Cause, Purpose, Wait};

/// Each move may spend one of the few idempotency keys that a driver has for a Machine.
const MOST_MOVES: u8 = 6;

#[derive(Default)]
pub struct Fallback {
    moves: u8,
    /// With the Machine's version. While that lasts nothing is launched, as the write may still land.
    moving_to: Option<(String, String)>,
}

pub enum Choice {
    Stay,
    /// Its launch has begun, and only a refusal of its own can end that.
    Finish,
    Leave(StageResult),
}

impl Fallback {
    pub fn advance(
        &mut self,
        view: &View,
        vm: &mut KnownVm,
        capacities: &BTreeMap<u64, Capacity>,
        draft: &mut Draft,
    ) -> Choice {
        let (cache, own) = (view.facts.cache, &*view.machine.spec.class.name);
        let first = view.meta().annotation(keys::FIRST_CLASS).unwrap_or(own);
        let usable = |name: &str| {
            let class = cache.classes.get(name).filter(|class| !class.metadata.is_deleting())?;
            view.classes.get(name).filter(|it| it.valid().is_some() && it.fault(class).is_none())
        };
        let lacks = |class: &ClassState| {
            capacities.get(&class.epoch).is_some_and(|it| it.is_lacking(view.facts))
        };
        let version = &view.meta().resource_version;
        if let Some((name, _)) = self.moving_to.take_if(|(_, locked_to)| locked_to != version) {
            self.moves += u8::from(name == own);
        }
        let target = if let Some((name, _)) = &self.moving_to {
            view.classes.get(name)
        } else {
            let is_validated = view.class.is_none_or(|class| class.validation.is_some());
            let is_stuck = usable(own).map_or(first != own && is_validated, lacks);
            let may_move = self.moves < MOST_MOVES && view.is_marked() && !view.is_restored();
            let chain = cache
                .classes
                .get(first)
                .filter(|_| is_stuck && may_move)
                .map(|it| Chain::of(cache, it));
            let classes = chain.into_iter().flat_map(|chain| chain.classes);
            classes.filter_map(|class| usable(&class.metadata.name)).find(|class| !lacks(class))
        };
        let Some(target) = target else { return Choice::Stay };
        let name = &target.class.name;
        if self.moving_to.is_none() {
            if vm.launches.is_under_way {
                return Choice::Finish;
            }
            if let Some(until) =
                vm.launches.in_doubt_until(view).filter(|it| !vm.is_absent_since(*it))
            {
                return await_lookup(view, vm, Cause::EarlierLaunch.until(until), draft);
            }
            self.moving_to = Some((name.clone(), version.clone()));
        }
        let mut edit = launch::mark(view, Some(target));
        edit.annotate(keys::FIRST_CLASS, Some(first).filter(|first| first != name));
        if let Some(action) = edit.set(&["spec", "class", "name"], name).lock().action() {
            let reason = format!("MachineClass {own} cannot launch it, so it moves to {name}");
            draft.plan.act(
                Purpose::Announced { warning: false, reason: "Fallback" },
                action,
                reason,
            );
        }
        Choice::Leave(StageResult::Busy)
    }
}

fn await_lookup(view: &View, vm: &mut KnownVm, wait: Wait, draft: &mut Draft) -> Choice {
    if view.driver().is_none() {
        return Choice::Stay;
    }
    // The autoscaler is not to hear of a shortage while another class may have room.
    vm.calls.succeed();
    vm.look_up(view, draft);
    Choice::Leave(StageResult::Waiting(wait))
}
