//! Plays the controller's shell: starts the engine, carries out its jobs, and dies.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rootstock_lifecycle::driver::{self, Code};
use rootstock_lifecycle::{Action, Cluster, Engine, Job, JobId, Observation, Outcome, Subject};

use crate::api::refusal;
use crate::request::{Fault, Request, Verb, cluster_of};
use crate::{World, mins};

/// Each way.
const API_LATENCY: Duration = Duration::from_millis(2);
const CLOUD_LATENCY: Duration = Duration::from_millis(50);
/// The host spins if it makes one request this often in a minute; see [`World::check_for_livelock`].
const MAX_REPEATS: usize = 150;
const MAX_IDLE_POLLS_PER_MINUTE: usize = 5_000;

impl World {
    /// Kills the host. API requests that have not arrived are lost; calls to the cloud still land.
    pub fn stop_host(&mut self) {
        self.note("the host stops");
        self.host.engine = None;
        self.host.term += 1;
        self.watches.close_all();
    }

    /// Starts a host that remembers nothing, with the current [`World::settings`].
    pub fn start_host(&mut self) {
        self.start_host_with_skew(SignedDuration::ZERO);
    }

    pub fn start_host_with_skew(&mut self, skew: SignedDuration) {
        if self.host.engine.is_some() {
            self.stop_host();
        }
        self.note(if skew.is_zero() {
            "the host starts".to_owned()
        } else {
            format!("the host starts, its clock off by {skew:#}")
        });
        self.host.term += 1;
        (self.host.skew, self.host.settings) = (skew, self.settings.clone());
        self.journal.worst.clock_skew = self.journal.worst.clock_skew.max(skew.unsigned_abs());
        self.journal.hinder_until(self.now());
        let mut seed = [0; 32];
        seed[..8].copy_from_slice(&self.host.term.to_le_bytes());
        seed[8..16].copy_from_slice(&self.host.entropy.to_le_bytes());
        // A new host repeats much, and that is no spinning.
        self.host.minute_began = Timestamp::default();
        let engine = Engine::new(self.settings.clone(), seed, self.now() + skew);
        let kinds = engine.watched_kinds();
        self.host.engine = Some(engine);
        self.open_watches(&kinds);
    }

    pub fn restart(&mut self) {
        self.start_host();
    }

    /// Tells the host that this provider, in lower case, has a new driver.
    pub fn swap_driver(&mut self, provider: &str) {
        self.note(format!("the driver for {provider} is swapped"));
        self.tell_host(Observation::DriverChanged(provider.to_owned()));
    }

    /// As `--kube-api-qps` does, but for both clusters together.
    pub fn limit_requests(&mut self, per_second: u32) {
        self.host.request_gap = Duration::from_secs(1) / per_second;
    }

    /// Drops the host's Events and measurements from now on.
    pub fn lose_reports(&mut self) {
        self.host.loses_reports = true;
    }

    #[track_caller]
    pub fn engine(&self) -> &Engine {
        self.host.engine.as_ref().expect("the host runs")
    }

    pub(crate) fn tell_host(&mut self, observation: Observation) {
        let now = self.now() + self.host.skew;
        if let Some(engine) = &mut self.host.engine {
            engine.observe(observation, now);
        }
    }

    pub(crate) fn poll_host(&mut self) {
        let now = self.now();
        let Some(engine) = &mut self.host.engine else { return };
        let mut jobs = Vec::new();
        while self.host.next_request <= now
            && let Some(job) = engine.poll(now + self.host.skew)
        {
            if cluster_of(&job.action).is_some() {
                self.host.next_request = now + self.host.request_gap;
            }
            jobs.push(job);
        }
        let reports = engine.take_reports().into_iter().filter(|_| !self.host.loses_reports);
        self.journal.reports.extend(reports.map(|report| (now, report)));
        if self.host.next_request > now {
            self.journal.hinder_until(now);
        }
        self.host.idle_polls += usize::from(jobs.is_empty());
        for job in jobs {
            let Job { id, subject, action, reason } = job;
            self.send(Some(id), subject, (*action).clone(), reason);
        }
        self.check_for_livelock();
    }

    /// A host dies once, however many of its requests were to be its last.
    fn crash(&mut self, term: u64, vacancy: Duration) {
        if term != self.host.term {
            return;
        }
        if vacancy.is_zero() {
            return self.restart();
        }
        let skew = self.host.skew;
        self.stop_host();
        self.after(vacancy, move |world| world.start_host_with_skew(skew));
    }

    /// Sends a request in the host's name, so that a test can show the checker a misdeed.
    pub fn pose_as_host(&mut self, subject: Subject, action: Action) {
        self.send(None, subject, action, "a test poses as the host".to_owned());
    }

    fn send(&mut self, id: Option<JobId>, subject: Subject, action: Action, reason: String) {
        let (term, sent) = (self.host.term, self.now());
        let verb = Verb::of(&action);
        let request = Request {
            sent,
            at: sent,
            term,
            backlogs: self.watches.backlogs(sent),
            subject,
            verb,
            action,
            reason,
            outcome: Outcome::Done,
            fault: None,
        };
        let fault = self.fault_for(&request);
        self.allow_for(&request, fault.as_ref());
        let mut travel = latency(&request);
        match fault {
            Some(Fault::Delay(wait)) => travel += wait,
            Some(Fault::LandLate(wait)) => {
                self.reply(term, id, lost(&request), travel);
                travel += wait;
            }
            _ => {}
        }
        self.after(travel, move |world| world.receive(id, request, fault));
    }

    /// Tells the checker how far a request's fault sets the host back.
    fn allow_for(&mut self, request: &Request, fault: Option<&Fault>) {
        let wait = match fault {
            Some(Fault::Delay(wait) | Fault::SlowReply(wait) | Fault::LandLate(wait)) => *wait,
            _ => Duration::ZERO,
        };
        let (is_call, worst) = (request.verb.is_driver_call(), &mut self.journal.worst);
        let delay = if is_call { &mut worst.cloud_delay } else { &mut worst.api_delay };
        *delay = (wait + 2 * latency(request)).max(*delay);
        // A driver's error is what a status and an Event must tell of, and hinders neither.
        if !wait.is_zero() || (fault.is_some() && !is_call) {
            self.journal.hinder_until(request.sent + wait);
        }
    }

    fn receive(&mut self, id: Option<JobId>, mut request: Request, fault: Option<Fault>) {
        let cluster = cluster_of(&request.action);
        if request.term != self.host.term && cluster.is_some() {
            return;
        }
        request.at = self.now();
        request.fault = fault.clone();
        request.outcome = match (&fault, &request.action) {
            _ if cluster.is_some_and(|cluster| self.is_api_down(cluster)) => {
                Outcome::Failed(refusal(0, "connection refused"))
            }
            (Some(Fault::Answer(outcome)), _) => Outcome::clone(outcome),
            (_, Action::Driver(call)) => Outcome::Driver(self.cloud.serve(call)),
            (_, action) => self.api.serve(action),
        };
        let (term, travel) = (request.term, latency(&request));
        match fault {
            Some(Fault::LoseReply) => self.reply(term, id, lost(&request), travel),
            Some(Fault::SlowReply(wait)) => {
                self.reply(term, id, request.outcome.clone(), travel + wait)
            }
            Some(Fault::LandLate(_)) => {}
            Some(Fault::Crash(_)) if term != self.host.term => {}
            Some(Fault::Crash(vacancy)) => {
                self.after(Duration::ZERO, move |world| world.crash(term, vacancy))
            }
            _ => self.reply(term, id, request.outcome.clone(), travel),
        }
        self.journal.requests.push(request);
    }

    fn reply(&mut self, term: u64, id: Option<JobId>, outcome: Outcome, travel: Duration) {
        let Some(id) = id else { return };
        self.after(travel, move |world| {
            let now = world.now() + world.host.skew;
            if let Some(engine) = world.host.engine.as_mut().filter(|_| world.host.term == term) {
                engine.complete(id, outcome, now);
            }
        });
    }

    /// Pools may repeat a request more often, since each Machine's change can move their status.
    fn check_for_livelock(&mut self) {
        if self.since(self.host.minute_began) >= mins(1) {
            self.host.minute_began = self.now();
            self.host.requests_before_minute = self.journal.requests.len();
            (self.host.next_livelock_check, self.host.idle_polls) = (MAX_REPEATS, 0);
        }
        let machines =
            || self.api.all(rootstock_lifecycle::Kind::Machine).count() + self.cloud.vms.len();
        let idle_polls = self.host.idle_polls;
        assert!(
            idle_polls < MAX_IDLE_POLLS_PER_MINUTE || idle_polls < 500 * machines(),
            "livelock: the host woke {idle_polls} times in a minute with nothing to do"
        );
        let recent = &self.journal.requests[self.host.requests_before_minute..];
        if recent.len() < self.host.next_livelock_check {
            return;
        }
        self.host.next_livelock_check = recent.len() * 3 / 2;
        let (limit, mut repeats) = (MAX_REPEATS + 5 * machines(), BTreeMap::new());
        for request in recent {
            let count: &mut usize =
                repeats.entry((&request.subject, request.verb, request.name())).or_default();
            *count += 1;
            assert!(*count <= limit, "livelock: {limit} times in a minute: {request}");
        }
    }

    pub fn is_api_down(&self, cluster: Cluster) -> bool {
        self.watches.down.contains(&cluster)
    }
}

fn latency(request: &Request) -> Duration {
    if request.verb.is_driver_call() { CLOUD_LATENCY } else { API_LATENCY }
}

/// What the host sees when no reply comes.
fn lost(request: &Request) -> Outcome {
    if request.verb.is_driver_call() {
        Outcome::Driver(Err(driver::Error::new(Code::DeadlineExceeded, "no reply")))
    } else {
        Outcome::Failed(refusal(0, "no reply"))
    }
}
