//! How large each set is to be next: scaling and the three strategies.
//!
//! Every rule works from the state alone, so it holds whichever earlier writes have landed.

use std::cmp::Reverse;

use rootstock_api::{StrategyType, keys};

use super::pool::{Pool, has_selected_node, number_annotation, size_of};
use crate::fleet::member::{Fate, Member, age_order};
use crate::fleet::set_view::SetView;
use crate::gate;

pub struct Sizes<'a> {
    pool: &'a Pool<'a>,
    /// The current set, if there is one, and then the old ones from the oldest.
    pub slots: Vec<Slot<'a>>,
}

pub struct Slot<'a> {
    pub view: &'a SetView<'a>,
    pub size: i64,
    pub is_current: bool,
}

impl<'a> Slot<'a> {
    /// The Machines that the set keeps at this size, from the first to go to the last.
    pub fn kept(&self) -> impl DoubleEndedIterator<Item = &'a Member> + use<'a> {
        self.view.kept_at(self.size, self.view.present())
    }

    /// From the last to go to the first.
    pub fn kept_unchecked(&self) -> impl Iterator<Item = &'a Member> + use<'a> {
        self.view.kept_at(self.size, self.view.census.unchecked()).rev()
    }

    fn kept_count(&self) -> i64 {
        self.view.wanted_count().min(self.size)
    }

    /// What only a raise would keep does not count until the raise is stored, as that may fail.
    fn available(&self) -> i64 {
        let going = self.view.going_at(self.size.min(size_of(self.view.set)));
        self.view.census.counts().available - going.filter(|it| it.is_available()).count() as i64
    }

    /// Shrinks by up to `most`, at the cost of up to `spare` available Machines. Gives the cut.
    fn cut(&mut self, most: i64, spare: &mut i64) -> i64 {
        let (before, kept) = (self.size, self.kept());
        let floor = (before - most.max(0)).max(0);
        self.size = floor.max(self.kept_count());
        let facts = self.view.facts;
        for member in kept.take((self.size - floor) as usize) {
            if (member.is_available() && *spare <= 0)
                || gate::disturb(facts, &member.machine).is_err()
            {
                break;
            }
            *spare -= i64::from(member.is_available());
            self.size -= 1;
        }
        before - self.size
    }
}

/// Whether the set for a new template may be created.
pub fn may_begin(pool: &Pool) -> bool {
    !pool.is_paused() && (*pool.strategy() != StrategyType::Recreate || !pool.has_old_machines())
}

/// The size at which the set for a new template is created.
pub fn opening(pool: &Pool) -> i64 {
    let sizes = Sizes::as_they_are(pool);
    match pool.standstill {
        Some(_) => sizes.shortfall(),
        None => sizes.room().min(pool.limits.replicas),
    }
}

pub fn next<'a>(pool: &'a Pool<'a>) -> Sizes<'a> {
    let mut sizes = Sizes::as_they_are(pool);
    match pool.strategy() {
        _ if pool.current.is_some() && !pool.has_old_machines() => sizes.raise_current(i64::MAX),
        StrategyType::InPlaceUpdate if pool.current.is_some() => sizes.update_in_place(),
        _ if pool.is_paused() => sizes.scale_only(),
        StrategyType::RollingUpdate if pool.standstill.is_some() => sizes.stand_still(),
        StrategyType::RollingUpdate => sizes.roll(),
        _ if pool.standstill.is_some() && sizes.old().any(|slot| slot.size > 0) => {
            sizes.scale_only()
        }
        _ => sizes.old_mut().for_each(|slot| slot.size = 0),
    }
    for slot in sizes.slots.iter_mut().filter(|slot| slot.is_current) {
        slot.size = slot.size.min(pool.limits.replicas);
    }
    sizes
}

impl<'a> Sizes<'a> {
    fn as_they_are(pool: &'a Pool<'a>) -> Self {
        let slot = |is_current| {
            move |view: &'a SetView| Slot { view, size: size_of(view.set), is_current }
        };
        let slots = pool.current.iter().map(slot(true)).chain(pool.old.iter().map(slot(false)));
        Self { pool, slots: slots.collect() }
    }

    fn roll(&mut self) {
        self.scale_sole_active_set();
        self.shrink_in_proportion(self.pool.limits.most());
        self.raise_current(self.current_size() + self.room());
        self.retire_old();
    }

    /// Follows `replicas`, and unlike a pause gives new Machines the new template.
    fn stand_still(&mut self) {
        let replicas = self.pool.limits.replicas;
        let active = self.slots.iter().filter(|slot| slot.size > 0);
        let before =
            active.filter_map(|slot| number_annotation(slot.view.set, keys::DESIRED_REPLICAS));
        let goal = self.total() - before.max().map_or(0, |before| (before - replicas).max(0));
        self.scale_sole_active_set();
        self.shrink_in_proportion(goal.clamp(replicas, self.pool.limits.most()));
        self.raise_current(self.current_size() + self.shortfall());
    }

    /// How many Machines the sets lack of `replicas`, as far as the surge has room beside those that stay.
    fn shortfall(&self) -> i64 {
        let taken = self
            .slots
            .iter()
            .map(|it| it.size.max(it.view.standing()) + it.view.census.counts().outgoing);
        let room = self.pool.limits.most() - taken.sum::<i64>();
        (self.pool.limits.replicas - self.total()).min(room).max(0)
    }

    /// Old sets shrink as their Machines move, and the current one makes up what they lack.
    fn update_in_place(&mut self) {
        let paused = self.pool.is_paused();
        self.scale_sole_active_set();
        for slot in &mut self.slots {
            // After a rollback the current set is one that has lost Machines, and must not refill.
            let was_old = slot.view.set.metadata.label(keys::SCALE_UP_DISABLED).is_some();
            if was_old || !(paused || slot.is_current) {
                slot.size = slot.kept_count();
            }
        }
        let current = self.slots[0].view;
        if current.count_irregular(|member| member.fate == Fate::Moved) > 0 {
            self.raise_current(current.wanted_count());
        }
        self.cut_old(self.total() - self.pool.limits.most());
        let old: i64 = self.old().map(|slot| slot.size.max(slot.view.standing())).sum();
        self.raise_current(self.pool.limits.replicas - old);
        if !paused && self.pool.standstill.is_none() {
            self.raise_current(self.current_size() + self.room());
            if self.current_size() >= self.pool.limits.replicas {
                self.retire_old();
            }
        }
    }

    /// Follows `replicas` and takes no step of a rollout.
    fn scale_only(&mut self) {
        let replicas = self.pool.limits.replicas;
        let active = self.slots.iter().filter(|slot| slot.size > 0).count();
        let is_full =
            |slot: &Slot| slot.is_current && slot.size == replicas && slot.available() == replicas;
        if active > 1 && self.slots.iter().any(is_full) {
            return self.old_mut().for_each(|slot| slot.size = 0);
        }
        self.shrink_in_proportion(self.pool.limits.most());
        let (room, most_alone) = (self.room(), self.most_alone());
        let living = self.slots.iter_mut().filter(|slot| !slot.view.set.metadata.is_deleting());
        // The current set, or else the newest, of those that may grow.
        let favourite = living
            .filter(|slot| slot.size > 0 || active == 0 || (active > 1 && slot.is_current))
            .max_by_key(|slot| (slot.is_current, age_order(&slot.view.set.metadata)));
        if let Some(slot) = favourite {
            let most = if active > 1 { slot.size + room } else { most_alone(slot) };
            slot.size = replicas.min(most);
        }
    }

    /// With one set in use, a change of `replicas` is no rollout step, and waits for no drain.
    /// An old set never grows, as its new Machines would only have to be replaced.
    fn scale_sole_active_set(&mut self) {
        let (replicas, most_alone) = (self.pool.limits.replicas, self.most_alone());
        let mut active = self.slots.iter_mut().filter(|slot| slot.size > 0);
        if let (Some(slot), None) = (active.next(), active.next()) {
            let desired = number_annotation(slot.view.set, keys::DESIRED_REPLICAS);
            let rescaled = desired.is_some_and(|desired| desired != replicas);
            let most = if slot.is_current && rescaled { most_alone(slot) } else { slot.size };
            slot.size = replicas.min(most);
        }
    }

    /// How large the only set in use may be, beside what the others have yet to delete.
    fn most_alone(&self) -> impl Fn(&Slot) -> i64 + use<> {
        let standing: i64 = self.slots.iter().map(|slot| slot.view.standing()).sum();
        let free = self.pool.limits.most() - standing;
        move |slot| slot.size.max(slot.view.standing() + free)
    }

    /// Brings the sum of the sizes down to `most`, keeping the sets' shares as far as
    /// availability allows.
    fn shrink_in_proportion(&mut self, most: i64) {
        let (total, mut spare) = (self.total(), self.spare());
        let mut excess = total - most;
        if excess <= 0 {
            return;
        }
        let mut slots: Vec<_> = self.slots.iter_mut().map(|slot| (slot.size, slot)).collect();
        slots.sort_by_key(|(size, slot)| (Reverse(*size), age_order(&slot.view.set.metadata)));
        for (_, slot) in &mut slots {
            let named = slot.view.count_irregular(|member| member.fate == Fate::Marked);
            excess -= slot.cut(named.min(excess), &mut spare);
        }
        for (size, slot) in &mut slots {
            let most_before = number_annotation(slot.view.set, keys::MAX_REPLICAS);
            let most_before = most_before.filter(|most| *most > 0).unwrap_or(total);
            let share = (*size as f64 * most as f64 / most_before as f64).round() as i64;
            excess -= slot.cut((slot.size - share).min(excess), &mut spare);
        }
        for (_, slot) in &mut slots {
            excess -= slot.cut(excess, &mut spare);
        }
    }

    fn retire_old(&mut self) {
        let current = self.slots.iter().filter(|slot| slot.is_current);
        let staying = current.map(Slot::available).sum::<i64>()
            + self.old().map(|slot| slot.size).sum::<i64>();
        self.cut_old(staying - self.floor());
    }

    /// Takes up to `budget` from the old sets, oldest first: what is unavailable, then what is spare.
    fn cut_old(&mut self, mut budget: i64) {
        for mut spare in [0, self.spare()] {
            for slot in self.old_mut() {
                budget -= slot.cut(budget, &mut spare);
            }
        }
    }

    fn raise_current(&mut self, size: i64) {
        let replicas = self.pool.limits.replicas;
        for slot in self.slots.iter_mut().filter(|slot| slot.is_current) {
            slot.size = slot.size.max(size).min(replicas);
        }
    }

    /// How many more Machines the surge allows. Those being deleted count, so a slow drain holds it.
    fn room(&self) -> i64 {
        let taken: i64 = self.slots.iter().map(|slot| slot.view.taken_at(slot.size)).sum();
        (self.pool.limits.most() - taken - self.pool.unsure).max(0)
    }

    /// How many Machines must stay available.
    ///
    /// A preserved failure fills a place for days. The floor gives way for it only as far as the
    /// rollout would otherwise stand still, and not for a template that mostly fails.
    pub fn floor(&self) -> i64 {
        let parked = |slot: &Slot| {
            let irregular = slot.view.kept_at(slot.size, slot.view.census.irregular());
            let failed = irregular.filter(|member| member.is_kept_though_failed()).count() as i64;
            if slot.is_current { failed.min(slot.available()) } else { failed }
        };
        let limits = self.pool.limits;
        let usable = limits.most() - self.slots.iter().map(parked).sum::<i64>();
        limits.least_available().min(usable - 1).max(0)
    }

    /// How many available Machines may be given up.
    pub fn spare(&self) -> i64 {
        self.slots.iter().map(Slot::available).sum::<i64>()
            - self.about_to_drain()
            - self.pool.unsure
            - self.floor()
    }

    /// For an in-place update. After a rollback or a second edit, the current set can have some too.
    pub fn about_to_drain(&self) -> i64 {
        let in_place = *self.pool.strategy() == StrategyType::InPlaceUpdate;
        let all = self.slots.iter().filter(|_| in_place).flat_map(Slot::kept_unchecked);
        all.filter(|it| it.is_available() && has_selected_node(self.pool.facts, &it.machine))
            .count() as i64
    }

    pub fn shrinks_a_set(&self) -> bool {
        self.slots.iter().any(|slot| slot.size < size_of(slot.view.set))
    }

    fn total(&self) -> i64 {
        self.slots.iter().map(|slot| slot.size).sum()
    }

    pub fn current_size(&self) -> i64 {
        self.slots.iter().filter(|slot| slot.is_current).map(|slot| slot.size).sum()
    }

    pub fn old(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.slots.iter().filter(|slot| !slot.is_current)
    }

    fn old_mut(&mut self) -> impl Iterator<Item = &mut Slot<'a>> {
        self.slots.iter_mut().filter(|slot| !slot.is_current)
    }
}
