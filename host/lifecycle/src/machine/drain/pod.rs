//! One pod's way off a draining Node.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rootstock_api::{Budget, Pod};

use super::view::DrainView;
use crate::gate::{self, Refusals};
use crate::{
    Action, ApiError, DrainCause, DrainStep, Facts, Kind, Outcome, Plan, Target, doubling,
};

const ROUND: Duration = Duration::from_secs(20);
/// A pod that is gone sooner is not worth a status write.
const QUICK_EXIT: Duration = Duration::from_secs(10);

pub struct DrainedPod {
    pub object: Arc<Pod>,
    /// When it was told to go.
    pub leaving_since: Option<Timestamp>,
    is_gone: bool,
    /// Its volumes have moved on, or are no longer waited for.
    pub volumes_settled: bool,
    pub detached_at: Option<Timestamp>,
    next_try: Timestamp,
    /// Rounds in which a budget refused it, and the end of the last. A try within a round is free.
    refused_rounds: u32,
    round_ends: Timestamp,
    last_error: Option<ApiError>,
    errors: u32,
}

impl DrainedPod {
    pub fn new(pod: &Arc<Pod>) -> Self {
        Self {
            object: Arc::clone(pod),
            leaving_since: None,
            is_gone: false,
            volumes_settled: pod.spec.volumes.is_empty(),
            detached_at: None,
            next_try: Timestamp::default(),
            refused_rounds: 0,
            round_ends: Timestamp::default(),
            last_error: None,
            errors: 0,
        }
    }

    pub fn has_claims(&self) -> bool {
        !self.object.spec.volumes.is_empty()
    }

    pub fn is_present(&self) -> bool {
        !self.is_gone
    }

    pub fn has_left(&self) -> bool {
        self.is_gone && self.volumes_settled
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.object.metadata.namespace, self.object.metadata.name)
    }

    pub fn grace_period(&self) -> Duration {
        let seconds = self.object.spec.termination_grace_period_seconds.unwrap_or(30);
        Duration::from_secs(seconds.clamp(0, i64::from(i32::MAX)).unsigned_abs())
    }

    pub fn update(&mut self, pod: &Arc<Pod>) {
        if pod.metadata.version() > self.object.metadata.version() {
            self.object = Arc::clone(pod);
        }
    }

    pub fn vanished(&mut self) {
        self.is_gone = true;
    }

    pub fn removed(&mut self, now: Timestamp) {
        self.leaving_since.get_or_insert(now);
        self.vanished();
    }

    /// Counts a pod that someone else has removed as leaving too.
    pub fn notice_exit(&mut self, now: Timestamp) {
        if self.is_gone || self.object.metadata.is_deleting() {
            self.leaving_since.get_or_insert(now);
        }
    }

    /// Returns whether it was due.
    pub fn evict_if_due(&mut self, view: &DrainView, plan: &mut Plan) -> bool {
        let (facts, now) = (view.facts, view.facts.now);
        self.notice_exit(now);
        if self.leaving_since.is_some() || plan.defer_until(self.next_try, now) {
            return false;
        }
        let refusals = Refusals {
            rounds: self.refused_rounds,
            allowed_rounds: view.evict_retries,
            round_ends: self.round_ends,
            budget_is_misconfigured: self.misconfigured_budget(facts).is_some(),
        };
        let meta = &self.object.metadata;
        match gate::force_pod(facts, &refusals) {
            Ok(permit) => plan.destroy(
                view.purpose(DrainStep::Evict),
                permit.pod(meta),
                "its eviction retries are spent",
            ),
            Err(_) => {
                let eviction = Action::Evict(Target::of(Kind::Pod, meta));
                plan.act(view.purpose(DrainStep::Evict), eviction, "its Node is being drained")
            }
        };
        true
    }

    pub fn eviction_ended(&mut self, facts: Facts, outcome: &Outcome) {
        let now = facts.now;
        self.last_error = None;
        match outcome {
            Outcome::Withheld => {}
            Outcome::Failed(error) if error.is_not_found() => self.vanished(),
            Outcome::Failed(error) if is_budgets_refusal(error) => {
                if now >= self.round_ends {
                    self.refused_rounds += u32::from(self.misconfigured_budget(facts).is_none());
                    self.round_ends = now + ROUND;
                }
                self.next_try = self.round_ends.max(now + error.retry_after.unwrap_or_default());
                self.last_error = Some(error.clone());
            }
            Outcome::Failed(error) => {
                let backoff = doubling(Duration::from_secs(2), self.errors, ROUND);
                self.next_try = now + backoff.max(error.retry_after.unwrap_or_default());
                self.errors += 1;
                self.last_error = Some(error.clone());
            }
            _ => self.leaving_since = Some(now),
        }
    }

    pub fn budget_eased(&mut self, budget: &Budget) -> bool {
        let may_pass_now =
            |error: &ApiError| is_budgets_refusal(error) || error.retry_after.is_none();
        let was_refused = self.open_error().is_some_and(may_pass_now) && self.is_under(budget);
        if was_refused {
            self.next_try = Timestamp::default();
        }
        was_refused
    }

    fn is_under(&self, budget: &Budget) -> bool {
        let meta = &self.object.metadata;
        budget.metadata.namespace == meta.namespace
            && budget.spec.selector.as_ref().is_some_and(|selector| selector.matches(&meta.labels))
    }

    fn budgets<'a>(&'a self, facts: Facts<'a>) -> impl Iterator<Item = &'a Arc<Budget>> {
        facts
            .cache
            .budgets_in(&self.object.metadata.namespace)
            .filter(|budget| self.is_under(budget))
    }

    /// A budget that allows no eviction although all its pods are healthy, once it has refused one.
    fn misconfigured_budget<'a>(&'a self, facts: Facts<'a>) -> Option<&'a Arc<Budget>> {
        self.budgets(facts).next().filter(|budget| {
            let status = &budget.status;
            self.round_ends > Timestamp::default()
                && status.observed_generation == budget.metadata.generation
                && status.expected_pods > 0
                && status.current_healthy >= status.expected_pods
                && status.disrupted_pods.is_empty()
                && status.disruptions_allowed == 0
        })
    }

    fn open_error(&self) -> Option<&ApiError> {
        self.last_error.as_ref().filter(|_| self.leaving_since.is_none() && !self.is_gone)
    }

    fn budget_names(&self, facts: Facts) -> Vec<String> {
        self.budgets(facts)
            .map(|budget| format!("{}/{}", budget.metadata.namespace, budget.metadata.name))
            .collect()
    }

    /// What will not mend by waiting.
    pub fn fault(&self, facts: Facts) -> Option<String> {
        let error = self.open_error()?;
        let budgets = self.budget_names(facts);
        let cause = if budgets.len() > 1 {
            format!("it is under several pod disruption budgets: {}", budgets.join(", "))
        } else if is_budgets_refusal(error) {
            self.misconfigured_budget(facts)?;
            format!(
                "pod disruption budget {} is misconfigured and requires zero voluntary evictions",
                budgets.concat()
            )
        } else {
            (self.errors > 1 && error.status != 429).then(|| error.to_string())?
        };
        Some(format!("error while evicting pod {:?}: {cause}", self.object.metadata.name))
    }

    pub fn refusal(&self, facts: Facts) -> Option<DrainCause> {
        let (error, pod) = (self.open_error()?, self.label());
        Some(
            match self.budget_names(facts).into_iter().next().filter(|_| is_budgets_refusal(error))
            {
                Some(budget) => DrainCause::Budget { budget, pod },
                None => DrainCause::Eviction { pod },
            },
        )
    }

    pub fn await_exit(&self, now: Timestamp, plan: &mut Plan) -> Option<DrainCause> {
        let slow_from = self.leaving_since.filter(|_| !self.is_gone)? + QUICK_EXIT;
        (!plan.defer_until(slow_from, now)).then(|| DrainCause::Exit { pod: self.label() })
    }
}

/// Any other 429 is the API server's own throttling, and must not use up retries.
fn is_budgets_refusal(error: &ApiError) -> bool {
    error.status == 429 && error.message.contains("disruption budget")
}
