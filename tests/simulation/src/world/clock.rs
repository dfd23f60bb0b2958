//! The clock, and the order in which things happen.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_lifecycle::Settings;

use super::state::{ClusterSettings, Host, Watches, World};
use crate::api::Api;
use crate::checker::{Breach, Checker};
use crate::cloud::Cloud;
use crate::journal::Journal;
use crate::objects::{class, secret};
use crate::time::START;

impl Default for World {
    fn default() -> Self {
        Self::new()
    }
}

impl World {
    /// With the class `small`, the Secret `cloud`, and a host that runs with default flags.
    pub fn new() -> Self {
        Self::with_settings(Settings::default())
    }

    pub fn with_settings(settings: Settings) -> Self {
        let mut world = Self {
            cloud: Cloud::default(),
            cluster: ClusterSettings::default(),
            settings,
            api: Api::default(),
            host: Host::default(),
            watches: Watches::default(),
            rules: Vec::new(),
            journal: Journal::default(),
            checker: Checker::default(),
            expected: Vec::new(),
            agenda: BTreeMap::new(),
            tasks_added: 0,
            changes_spread: 0,
            restore_ends: START,
        };
        world.advance_to(START);
        world.apply(secret("cloud"));
        world.apply(class("small"));
        world.start_host();
        world
    }

    #[track_caller]
    pub fn run(&mut self, duration: Duration) {
        let end = self.now() + duration;
        while self.step(end) {}
    }

    /// Stops at the first step after which `done` holds, and tells how long that took.
    #[track_caller]
    pub fn run_until(&mut self, limit: Duration, mut done: impl FnMut(&Self) -> bool) -> Duration {
        let start = self.now();
        while !done(self) {
            assert!(self.step(start + limit) || done(self), "not reached within {limit:?}");
        }
        self.since(start)
    }

    /// Runs, and checks after every step that `holds`.
    #[track_caller]
    pub fn run_while(&mut self, duration: Duration, mut holds: impl FnMut(&Self) -> bool) {
        let start = self.now();
        while self.step(start + duration) {
            assert!(holds(self), "no longer true after {:?}", self.since(start));
        }
    }

    #[track_caller]
    fn step(&mut self, end: Timestamp) -> bool {
        match self.try_step(end) {
            Ok(goes_on) => goes_on,
            Err(breach) => panic!("the host {breach}"),
        }
    }

    /// Does the next thing, or moves the clock to `end` and gives false if none is due by then.
    pub(crate) fn try_step(&mut self, end: Timestamp) -> Result<bool, Breach> {
        self.settle();
        self.judge()?;
        let task_due = self.agenda.first_key_value().map_or(Timestamp::MAX, |((time, _), _)| *time);
        let host_due = self.host.next_wake().unwrap_or(Timestamp::MAX).max(self.now());
        let next = task_due.min(host_due);
        self.advance_to(next.min(end));
        if next > end {
            return self.judge().map(|()| false);
        }
        if host_due <= task_due {
            self.poll_host();
        } else if let Some((_, task)) = self.agenda.pop_first() {
            task(self);
        }
        self.settle();
        self.judge().map(|()| true)
    }

    /// Tells watchers, controllers and kubelets what has changed.
    pub(crate) fn settle(&mut self) {
        while let Some(index) = self.cloud.changed.pop() {
            self.vm_changed(index);
        }
        while let Some(change) = self.api.history.get(self.changes_spread).cloned() {
            self.changes_spread += 1;
            self.announce(&change);
            self.react_to(&change);
        }
    }

    fn advance_to(&mut self, time: Timestamp) {
        (self.api.now, self.cloud.now) = (time, time);
        if self.host.engine.is_none() || self.watches.hinder_the_host() {
            self.journal.hinder_until(time);
        }
    }
}
