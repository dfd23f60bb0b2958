//! Replacing Machines that have not failed: by request or notice, for age or drift, or in a wide outage.
//!
//! A Machine is marked as outgoing, so that its set no longer counts it and makes another. Once
//! that has joined, the gate lets the old one go. A pool's deployment decides all of this, since it
//! also gives the surge to rollouts; a set without one does so for itself.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{MachineDeployment, Phase, keys};

use super::limits::Limits;
use super::member::{Fate, Member, lacks_capacity, may_serve};
use super::preservation;
use super::set_view::SetView;
use crate::gate::replacement::{Candidate, Strength, last_call, replace};
use crate::policy::replacement::{Ground, Rules, cut_off_since};
use crate::{BURST, Cause, Edit, Facts, Kind, LifeStage, Plan, Purpose, Wait, gate};

/// How long a successor must have lacked capacity before a silent VM is given up to make room.
const CAPACITY_PATIENCE: Duration = Duration::from_mins(5);

pub struct Replacer<'a> {
    pub facts: Facts<'a>,
    pub deployment: Option<&'a MachineDeployment>,
    pub limits: Limits,
    /// With their sizes, and whether a rollout is replacing their Machines anyway.
    pub sets: Vec<(&'a SetView<'a>, i64, bool)>,
    /// Available Machines that are counted on no longer, and writes that may still land.
    pub selected: i64,
    pub unsure: i64,
}

/// For the deployment's conditions.
#[derive(Default)]
pub struct Backlog {
    pub grounds: Vec<Ground>,
    pub wait: Option<Wait>,
}

struct Due<'a> {
    member: &'a Member,
    candidate: Candidate<'a>,
    /// A rollout is on its way to it.
    is_rolled: bool,
    /// Why it must stay for now, whatever the pool's strength.
    barred: Option<Wait>,
}

impl<'a> Replacer<'a> {
    /// One kind of write to a pass, since each changes the counts that the next goes by.
    pub fn advance(&self, plan: &mut Plan) -> Backlog {
        let due = self.due(plan);
        let grounds = due.iter().map(|it| it.candidate.ground).collect();
        let strength = self.strength(&due, plan);
        let wait = match self.cancel_successors(&due, plan) {
            true => None,
            false => self.give_up(&due, strength, plan),
        };
        if plan.steps().iter().all(|step| step.purpose != Purpose::Replace) {
            self.order_successors(&due, strength, plan);
        }
        Backlog { grounds, wait }
    }

    /// The first to go first.
    fn due(&self, plan: &mut Plan) -> Vec<Due<'a>> {
        let facts = self.facts;
        let rules = self.deployment.map(|it| Rules::of(it, facts.settings)).unwrap_or_default();
        let mut window = None;
        let mut due = Vec::new();
        for &(view, size, is_rolled) in &self.sets {
            let first_kept = view.kept_at(size, view.present()).next();
            let stays = |it: &&Member| {
                it.fate == Fate::Outgoing || first_kept.is_some_and(|first| *it >= first)
            };
            let all = rules.max_age.map(|_| view.census.members().values());
            let flagged = rules.max_age.is_none().then(|| view.census.flagged());
            for member in
                all.into_iter().flatten().chain(flagged.into_iter().flatten()).filter(stays)
            {
                let machine = &*member.machine;
                let Some(ground) = rules.ground(machine, view.set, facts.now) else {
                    rules
                        .too_old_from(&machine.metadata)
                        .into_iter()
                        .for_each(|it| plan.wake_at(it));
                    continue;
                };
                let is_new = LifeStage::of(machine) == LifeStage::Creating;
                let is_unused = is_new
                    && ground <= Ground::Request
                    && !may_serve(machine)
                    && machine.node_name().and_then(|it| facts.cache.nodes.get(it)).is_none();
                let is_outgoing = member.fate == Fate::Outgoing;
                let is_steady = matches!(
                    machine.phase(),
                    Phase::Running | Phase::Available | Phase::Unknown | Phase::InPlaceUpdateFailed
                );
                if !(is_steady || is_unused || is_outgoing)
                    || preservation::expiry(machine).is_some()
                    || member.fate == Fate::Moved
                {
                    continue;
                }
                let mut barred = gate::disturb(facts, machine).err();
                if ground.keeps_to_window() {
                    barred = barred.or_else(|| {
                        window.get_or_insert_with(|| self.may_renew(plan).err()).clone()
                    });
                }
                // A restored Machine shows again in a moment whether it serves.
                barred = barred.or((is_new && !is_unused).then(|| Cause::Recovery.into()));
                let candidate = Candidate {
                    machine,
                    ground,
                    is_available: member.is_available(),
                    is_unused,
                    is_outgoing,
                };
                due.push(Due { member, candidate, is_rolled, barred });
            }
        }
        due.sort_by_key(|Due { member, candidate, .. }| {
            let last_call = last_call(candidate.machine).unwrap_or(Timestamp::MAX);
            (last_call, Reverse(candidate.is_outgoing), candidate.ground, *member)
        });
        due
    }

    fn may_renew(&self, plan: &mut Plan) -> Result<(), Wait> {
        match self.deployment {
            Some(deployment) if deployment.spec.paused => Err(Cause::Paused.into()),
            Some(deployment) => gate::renew(self.facts, deployment)
                .inspect_err(|wait| wait.until.into_iter().for_each(|until| plan.wake_at(until))),
            None => Ok(()),
        }
    }

    fn strength(&self, due: &[Due], plan: &mut Plan) -> Strength {
        let Limits { replicas, surge, unavailable } = self.limits;
        let (mut joined, mut available, mut places) = (0, -self.selected, 0);
        for &(view, size, _) in self.sets.iter().filter(|_| !due.is_empty()) {
            let (counts, going) = (view.census.counts(), || view.going_at(size));
            let kept = view.kept_at(size, view.census.irregular());
            joined += counts.joined - going().filter(|it| it.has_joined()).count() as i64;
            available += counts.available - going().filter(|it| it.is_available()).count() as i64;
            available += kept.filter(|it| it.is_kept_though_failed()).count() as i64;
            places += size + counts.outgoing;
        }
        let (width, lead) = self.outage_pace(due, replicas - joined, plan);
        Strength {
            wanted: replicas,
            surge,
            least_available: replicas - unavailable.max(i64::from(surge == 0)),
            joined: joined - self.unsure,
            available: available - self.unsure,
            open: places - joined + self.unsure,
            width,
            lead,
        }
    }

    /// Each Node that has joined since the silence began doubles the width. What the surge lacks of
    /// that is made up by silent Machines that go first.
    fn outage_pace(&self, due: &[Due], missing: i64, plan: &mut Plan) -> (i64, i64) {
        let silent = || due.iter().filter_map(|it| cut_off_since(it.candidate.machine));
        let Some(since) = silent().max() else { return (0, 0) };
        let members = || self.sets.iter().flat_map(|(view, ..)| view.census.members().values());
        let successes =
            members().filter(|it| it.is_available() && it.machine.metadata.created() > since);
        let width = (1 << successes.count().min(32)).min(self.limits.replicas / 5).max(1);
        let unlaunched: Vec<_> = members()
            .filter(|it| it.fate != Fate::Leaving && *it.machine.phase() == Phase::CrashLoopBackOff)
            .collect();
        let mut short = unlaunched.iter().filter(|it| lacks_capacity(&it.machine));
        let lead = match () {
            () if unlaunched.is_empty() => {
                width.min(silent().count() as i64 + missing.max(0)) - self.limits.surge
            }
            () => short
                .any(|it| {
                    !plan.defer_until(
                        it.machine.metadata.created() + CAPACITY_PATIENCE,
                        self.facts.now,
                    )
                })
                .into(),
        };
        (width, lead.max(0))
    }

    /// False if every outgoing Machine is still to go, and the surge has room for it.
    fn cancel_successors(&self, due: &[Due], plan: &mut Plan) -> bool {
        let sizes: i64 = self.sets.iter().map(|(_, size, _)| size).sum();
        let room = self.limits.surge - (sizes - self.limits.replicas).max(0);
        let justified = due.iter().filter(|it| {
            it.candidate.is_outgoing
                && !it.is_rolled
                && self.facts.cache.own_hold(it.candidate.machine).is_none()
        });
        let justified: Vec<_> = justified.map(|it| it.member).take(room.max(0) as usize).collect();
        let marked = self.sets.iter().flat_map(|(view, ..)| view.census.flagged());
        let mut any = false;
        let is_needless = |it: &&Member| match it.fate {
            Fate::Outgoing => !justified.contains(it),
            // Should it recover, its mark would order a successor beyond the surge.
            _ => {
                it.is_kept_though_failed()
                    && it.machine.metadata.annotation(keys::OUTGOING).is_some()
            }
        };
        for member in marked.filter(is_needless).take(BURST) {
            any = true;
            mark(member, None, "it needs no successor after all", plan);
        }
        any
    }

    /// Gives what the first that stays waits for.
    fn give_up(&self, due: &[Due], mut strength: Strength, plan: &mut Plan) -> Option<Wait> {
        let (mut first_wait, mut given_up) = (None, 0);
        for Due { candidate, barred, .. } in due {
            last_call(candidate.machine)
                .into_iter()
                .for_each(|it| _ = plan.defer_until(it, self.facts.now));
            match barred.clone().map_or_else(|| replace(self.facts, *candidate, strength), Err) {
                Ok(_) if given_up == BURST => break,
                Ok(permit) => {
                    let reason = format!("it is replaced ({})", candidate.ground);
                    plan.destroy(Purpose::Replace, permit, reason);
                    given_up += 1;
                    strength.joined -= i64::from(!candidate.is_unused);
                    strength.available -= i64::from(candidate.is_available);
                    strength.open += i64::from(!candidate.is_outgoing && !candidate.is_unused);
                }
                Err(wait) => _ = first_wait.get_or_insert(wait),
            }
        }
        first_wait
    }

    fn order_successors(&self, due: &[Due], mut strength: Strength, plan: &mut Plan) {
        let taken: i64 = self.sets.iter().map(|(view, size, _)| view.taken_at(*size)).sum();
        let outgoing: i64 = self.sets.iter().map(|(view, ..)| view.census.counts().outgoing).sum();
        let room = (self.limits.most() - taken).min(self.limits.surge - outgoing) - self.unsure;
        let waiting = due
            .iter()
            .filter(|it| !it.candidate.is_outgoing && !it.is_rolled && it.barred.is_none());
        let in_turn = waiting.filter(|it| {
            let may_open = it.candidate.ground != Ground::Outage || strength.open < strength.width;
            strength.open += i64::from(may_open);
            may_open
        });
        for Due { member, candidate, .. } in in_turn.take(room.clamp(0, BURST as i64) as usize) {
            mark(member, Some(candidate.ground), "its successor is to be made", plan);
        }
    }
}

fn mark(member: &Member, ground: Option<Ground>, reason: &str, plan: &mut Plan) {
    let (mut edit, ground) =
        (Edit::new(Kind::Machine, &member.machine.metadata), ground.map(|it| it.to_string()));
    if let Some(action) = edit.annotate(keys::OUTGOING, ground.as_deref()).lock().action() {
        plan.act(Purpose::Replace, action, reason);
    }
}
