//! What a test can look at. These show the truth, not the host's cache.

use std::sync::Arc;
use std::time::Duration;

use rootstock_api::{Machine, MachineDeployment, MachineSet, Meta, Node, Phase};
use rootstock_lifecycle::{Event, Kind, Report};
use serde_json::Value;

use crate::World;
use crate::api::{Change, Stored};
use crate::request::{Request, Verb};

impl World {
    pub fn exists(&self, kind: Kind, name: &str) -> bool {
        self.api.get(kind, name).is_some()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Stored> {
        self.api.get(kind, name).map(AsRef::as_ref)
    }

    /// In the order of their names.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Stored> {
        self.api.all(kind).map(AsRef::as_ref)
    }

    pub fn names(&self, kind: Kind) -> Vec<String> {
        self.all(kind).map(|stored| stored.key.clone()).collect()
    }

    #[track_caller]
    pub fn json(&self, kind: Kind, name: &str) -> &Value {
        &self.must_get(kind, name).json
    }

    #[track_caller]
    pub fn meta(&self, kind: Kind, name: &str) -> &Meta {
        self.must_get(kind, name).meta()
    }

    #[track_caller]
    pub fn machine(&self, name: &str) -> Arc<Machine> {
        self.must_get(Kind::Machine, name).machine().cloned().expect("a Machine")
    }

    #[track_caller]
    pub fn set(&self, name: &str) -> Arc<MachineSet> {
        self.must_get(Kind::Set, name).set().cloned().expect("a set")
    }

    #[track_caller]
    pub fn deployment(&self, name: &str) -> Arc<MachineDeployment> {
        self.must_get(Kind::Deployment, name).deployment().cloned().expect("a deployment")
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> Arc<Node> {
        self.must_get(Kind::Node, name).node().cloned().expect("a Node")
    }

    /// The Node of the newest VM that was made for this Machine name.
    #[track_caller]
    pub fn node_of(&self, machine: &str) -> Arc<Node> {
        self.node(&self.cloud.vm(machine).node_name)
    }

    pub fn machines(&self) -> Vec<Arc<Machine>> {
        self.api.machines().cloned().collect()
    }

    pub fn sets(&self) -> Vec<Arc<MachineSet>> {
        self.api.sets().cloned().collect()
    }

    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.api.nodes().cloned().collect()
    }

    /// How many Machines are in this phase.
    pub fn count(&self, phase: Phase) -> usize {
        self.api.machines().filter(|machine| *machine.phase() == phase).count()
    }

    /// Every change to every object, by anyone, since the world began.
    pub fn history(&self) -> &[Change] {
        &self.api.history
    }

    /// Every version that objects of this name have had.
    pub fn versions<'a>(&'a self, kind: Kind, name: &'a str) -> impl Iterator<Item = &'a Change> {
        self.history()
            .iter()
            .filter(move |change| change.after.kind() == kind && change.after.key == name)
    }

    /// Makes [`Self::requests`], [`Self::reports`] and all that builds on them start afresh.
    pub fn forget(&mut self) {
        self.journal.requests_forgotten = self.journal.requests.len();
        self.journal.reports_forgotten = self.journal.reports.len();
    }

    /// All that the host has asked of API servers and drivers, refused or not.
    pub fn requests(&self) -> &[Request] {
        &self.journal.requests[self.journal.requests_forgotten..]
    }

    pub fn calls(&self, verb: Verb) -> Vec<&Request> {
        self.requests().iter().filter(|request| request.verb == verb).collect()
    }

    pub fn writes(&self) -> Vec<&Request> {
        self.requests().iter().filter(|request| request.is_api_write()).collect()
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.journal.reports[self.journal.reports_forgotten..].iter().map(|(_, report)| report)
    }

    pub fn events(&self) -> Vec<&Event> {
        self.reports()
            .filter_map(|report| if let Report::Event(event) = report { Some(event) } else { None })
            .collect()
    }

    /// Runs, and fails if the host tries to change anything in a cluster or the cloud.
    #[track_caller]
    pub fn assert_silent_for(&mut self, duration: Duration) {
        let before = self.journal.requests.len();
        self.run(duration);
        if let Some(noise) =
            self.journal.requests[before..].iter().find(|request| !request.action.only_reads())
        {
            panic!("expected silence, and saw: {noise}");
        }
    }

    #[track_caller]
    fn must_get(&self, kind: Kind, name: &str) -> &Stored {
        let Some(stored) = self.get(kind, name) else { panic!("there is no {kind:?} {name}") };
        stored
    }
}
