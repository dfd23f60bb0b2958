//! Turns observations into jobs: keeps the cache, decides what to plan when, and plans it.

mod lanes;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::lanes::{Lane, Work};
use self::queue::{Queue, Setback};
use crate::entropy::Entropy;
use crate::{
    Action, Cache, Change, Facts, Finished, Kind, Object, Outcome, Plan, Purpose, Report, Settings,
    Step, Subject, Target,
};
use crate::{fleet, machine};

/// Changes gather for this long between passes over a set or deployment that found nothing to do.
const PASS_GAP: Duration = Duration::from_millis(20);
/// Each step of a rollout writes to two sets, so a larger pool takes fewer and larger steps.
const ROLLOUT_GAP_PER_MACHINE: Duration = Duration::from_micros(500);
const LONGEST_ROLLOUT_GAP: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub enum Observation {
    /// A consistent list of a kind, from whose `version` its watch goes on. Ends staleness.
    /// Pods need not be in theirs: see [`Engine::needs_list`].
    Listed {
        kind: Kind,
        objects: Vec<Object>,
        version: u64,
    },
    Applied(Object),
    Deleted(Object),
    /// The kind's watch has broken or gone silent.
    Stale(Kind),
    /// The kind's watch has been reopened where it left off.
    Resumed(Kind),
    /// The component or the grants of this provider, in lower case, have changed.
    DriverChanged(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(u64);

/// An action to perform. Each must be answered with [`Engine::complete`].
#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub subject: Subject,
    pub action: Arc<Action>,
    pub reason: String,
}

/// One term of leadership. Times given to it must not go backwards.
pub struct Engine {
    settings: Settings,
    took_over: Timestamp,
    cache: Cache,
    /// Nothing is planned until this is empty.
    unlisted: BTreeSet<Kind>,
    queue: Queue<Job>,
    in_flight: BTreeMap<JobId, (Job, Purpose)>,
    jobs_made: u64,
    reports: Vec<Report>,
    fleet: fleet::Memory,
    machines: machine::Memory,
    entropy: Entropy,
}

impl Engine {
    /// `seed` must come from a secure source, as bootstrap tokens derive from it.
    pub fn new(settings: Settings, seed: [u8; 32], now: Timestamp) -> Self {
        let entropy = Entropy::new(seed);
        let mut engine = Self {
            settings,
            took_over: now,
            cache: Cache::new(),
            unlisted: BTreeSet::new(),
            queue: Queue::new(),
            in_flight: BTreeMap::new(),
            jobs_made: 0,
            reports: Vec::new(),
            fleet: fleet::Memory::new(entropy.number()),
            machines: machine::Memory::default(),
            entropy,
        };
        engine.unlisted = engine.watched_kinds().into_iter().collect();
        if engine.settings.machine_half {
            engine.queue.wake(Subject::Sweep, now);
            engine.queue.wake(Subject::ApiServers, now);
        }
        engine
    }

    /// The kinds to list and watch; those of the control cluster in its namespace alone.
    pub fn watched_kinds(&self) -> Vec<Kind> {
        let Settings { machine_half, has_target_cluster, .. } = self.settings;
        let groups: [(bool, &[Kind]); 4] = [
            // A hold on any of these binds both halves.
            (true, &[Kind::Machine, Kind::Set, Kind::Deployment, Kind::Class]),
            (machine_half, &[Kind::Secret]),
            (has_target_cluster, &[Kind::Node]),
            (has_target_cluster && machine_half, &[Kind::Pod, Kind::Budget, Kind::Attachment]),
        ];
        groups.iter().filter(|(wanted, _)| *wanted).flat_map(|(_, kinds)| *kinds).copied().collect()
    }

    /// False if only a kind's changes matter, so that its list may be cut to its version alone.
    pub fn needs_list(kind: Kind) -> bool {
        kind != Kind::Pod
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Whether Machines are left alone because an API server has been down.
    pub fn is_frozen(&self) -> bool {
        self.machines.outage.is_frozen()
    }

    /// The subjects that wait to be planned.
    pub fn due(&self, now: Timestamp) -> impl Iterator<Item = &Subject> {
        self.queue.due(now)
    }

    /// From now on nothing is planned but the storing of what launches have made.
    pub fn stop(&mut self) {
        self.machines.is_stopping = true;
    }

    /// Whether a stop at this moment could leave a VM whose ID no Machine shows.
    pub fn has_open_launch(&self) -> bool {
        let sent = self.in_flight.values().map(|(_, purpose)| purpose);
        let mut purposes = sent.chain(self.queue.unread_outcomes().map(|it| &it.step.purpose));
        purposes.any(|purpose| *purpose == Purpose::Launch { may_make_vm: true })
            || self.machines.has_unstored_id(&self.cache)
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    /// When [`Self::poll`] may next have a job, if nothing else happens. May lie in the past.
    pub fn next_wake(&self) -> Option<Timestamp> {
        if !self.queue.lanes.is_empty() {
            return Some(self.took_over);
        }
        self.queue.next_due().filter(|_| self.unlisted.is_empty())
    }

    pub fn observe(&mut self, observation: Observation, now: Timestamp) {
        let mut woken = Vec::new();
        let changes = match observation {
            Observation::Listed { kind, objects, version } => {
                if self.unlisted.remove(&kind) && self.unlisted.is_empty() {
                    self.begin_to_act(now);
                }
                if kind == Kind::Machine {
                    self.machines.note_list_of_machines(now);
                }
                woken = self.refreshed(kind);
                self.cache.replace(kind, objects, version)
            }
            Observation::Applied(Object::Pod(pod)) => {
                woken = machine::pod_changed(&mut self.machines, &pod, false);
                Vec::new()
            }
            Observation::Deleted(Object::Pod(pod)) => {
                woken = machine::pod_changed(&mut self.machines, &pod, true);
                Vec::new()
            }
            Observation::Applied(object) => Vec::from_iter(self.cache.put(object, true)),
            Observation::Deleted(object) => {
                Vec::from_iter(self.cache.remove(object.kind(), object.meta()))
            }
            Observation::Stale(kind) => {
                self.cache.stale.insert(kind);
                Vec::new()
            }
            Observation::Resumed(kind) => {
                woken = self.refreshed(kind);
                Vec::new()
            }
            Observation::DriverChanged(provider) => {
                woken = machine::driver_changed(&self.cache, &mut self.machines, &provider);
                Vec::new()
            }
        };
        self.wake_all(woken, now);
        self.react_to(changes, now);
    }

    /// The next job, planning as many subjects as it takes to find one.
    pub fn poll(&mut self, now: Timestamp) -> Option<Job> {
        while self.unlisted.is_empty() {
            let (lane, subject) = match self.queue.next(now, |it| Lane::of(&self.cache, it))? {
                Work::Send(job) => return Some(job),
                Work::Plan(lane, subject) => (lane, subject),
            };
            let (finished, queued_at) = self.queue.take(&subject)?;
            let plan = self.plan(&subject, finished, queued_at, now);
            self.adopt(subject, &lane, plan, now);
        }
        None
    }

    pub fn complete(&mut self, id: JobId, outcome: Outcome, now: Timestamp) {
        let Some((job, purpose)) = self.in_flight.remove(&id) else { return };
        let Job { subject, action, reason, .. } = job;
        let step = Step { purpose, action: Arc::unwrap_or_clone(action), reason };
        let changes = self.write_through(&step.action, &outcome);
        self.react_to(changes, now);
        let setback = setback(&step.action, &outcome);
        self.queue.finish(subject, Finished { step, outcome }, setback, now);
    }

    fn plan(
        &mut self,
        subject: &Subject,
        finished: Vec<Finished>,
        queued_at: Timestamp,
        now: Timestamp,
    ) -> Plan {
        let facts = Facts {
            cache: &self.cache,
            settings: &self.settings,
            entropy: &self.entropy,
            now,
            queued_at,
            took_over: self.took_over,
            thawed_at: self.machines.outage.thawed_at,
        };
        match subject {
            _ if self.machines.is_stopping && !matches!(subject, Subject::Machine(_)) => {
                Plan::default()
            }
            Subject::Deployment(name) => {
                fleet::plan_deployment(facts, &mut self.fleet, name, finished)
            }
            Subject::Set(name) => fleet::plan_set(facts, &mut self.fleet, name, finished),
            _ => self.machines.plan(facts, subject, finished),
        }
    }

    fn adopt(&mut self, subject: Subject, lane: &Lane, plan: Plan, now: Timestamp) {
        let steps = plan.arbiter.into_steps();
        let only_status =
            steps.iter().all(|step| matches!(step.purpose, Purpose::Status | Purpose::VoidResize));
        let not_before = self.pass_gap(&subject).filter(|_| only_status).map(|gap| now + gap);
        self.queue.planned(&subject, steps.len(), not_before);
        if let (true, Some(time)) = (steps.is_empty(), plan.wake) {
            // A deadline that has passed must not make the engine spin.
            self.queue.wake(subject.clone(), time.max(now + Duration::from_millis(1)));
        }
        for Step { purpose, action, reason } in steps {
            let id = JobId(self.jobs_made);
            self.jobs_made += 1;
            let job = Job { id, subject: subject.clone(), action: Arc::new(action), reason };
            self.queue.lanes.add_job(lane, job.clone());
            self.in_flight.insert(id, (job, purpose));
        }
        self.wake_all(plan.nudges, now);
        self.reports.extend(plan.reports);
    }

    fn pass_gap(&self, subject: &Subject) -> Option<Duration> {
        let rolling = match subject {
            Subject::Set(name) => self.cache.sets.get(name).map(|_| 0)?,
            Subject::Deployment(name) => {
                let status = &self.cache.deployments.get(name)?.status;
                if status.updated_replicas == status.replicas { 0 } else { status.replicas }
            }
            _ => return None,
        };
        Some(
            (ROLLOUT_GAP_PER_MACHINE * rolling.unsigned_abs()).clamp(PASS_GAP, LONGEST_ROLLOUT_GAP),
        )
    }

    /// Puts into the cache what a reply shows, ahead of the watch.
    fn write_through(&mut self, action: &Action, outcome: &Outcome) -> Vec<Change> {
        let cache = &mut self.cache;
        let mut take_in = |object: &Object| {
            let meta = object.meta();
            if meta.is_deleting() && meta.finalizers.is_empty() {
                cache.bury(&Target::of(object.kind(), meta))
            } else {
                cache.put(object.clone(), false)
            }
        };
        match (action, outcome) {
            (_, Outcome::Object(object)) => Vec::from_iter(take_in(object)),
            (_, Outcome::Objects(objects)) => objects.iter().filter_map(take_in).collect(),
            (Action::Delete { target, .. }, Outcome::Done) => {
                Vec::from_iter(self.cache.bury(target))
            }
            (
                Action::Delete { target, .. } | Action::Patch { target, .. } | Action::Read(target),
                Outcome::Failed(error),
            ) if error.is_not_found() => Vec::from_iter(self.cache.bury(target)),
            _ => Vec::new(),
        }
    }

    /// A long wait for the first lists was an outage, during which kubelets could not report either.
    fn begin_to_act(&mut self, now: Timestamp) {
        if now > self.took_over + self.settings.api_check_timeout {
            self.machines.outage.thawed_at = now;
        }
        self.took_over = now;
    }

    fn refreshed(&mut self, kind: Kind) -> Vec<Subject> {
        let mut woken = Vec::new();
        if !self.cache.stale.remove(&kind) {
            return woken;
        }
        if self.settings.fleet_half {
            woken.extend(fleet::held_back(&self.cache));
        }
        if !self.cache.is_stale() && self.settings.machine_half {
            woken.extend(machine::held_back(&self.cache));
        }
        woken
    }

    fn react_to(&mut self, changes: Vec<Change>, now: Timestamp) {
        for change in &changes {
            if self.settings.fleet_half {
                let subjects = fleet::affected(&self.cache, &mut self.fleet, change);
                self.wake_all(subjects, now);
            }
            if self.settings.machine_half {
                let subjects = machine::affected(&self.cache, &mut self.machines, change);
                self.wake_all(subjects, now);
            }
        }
    }

    fn wake_all(&mut self, subjects: Vec<Subject>, now: Timestamp) {
        for subject in subjects {
            self.queue.wake(subject, now);
        }
    }
}

fn setback(action: &Action, outcome: &Outcome) -> Setback {
    match (action, outcome) {
        (_, Outcome::Withheld) => Setback::Withheld,
        // A webhook or an older CRD has dropped the change, and will do so again.
        (Action::Patch { patch, .. }, Outcome::Object(object))
            if patch["metadata"]["resourceVersion"] == object.meta().resource_version
                && !object.meta().is_deleting() =>
        {
            Setback::Failure
        }
        // Their planners keep their own time.
        (Action::Evict(_) | Action::Probe(_) | Action::ListSigningRequests, _) => Setback::None,
        (
            Action::Read(_) | Action::Delete { .. } | Action::Patch { .. },
            Outcome::Failed(error),
        ) if error.is_not_found() => Setback::None,
        (_, Outcome::Failed(error)) if error.is_conflict() => Setback::Conflict,
        (_, Outcome::Failed(_)) => Setback::Failure,
        _ => Setback::None,
    }
}
