//! Why a Machine goes, as the objects show when its deletion begins.

use rootstock_api::{OperationType, Phase, keys};

use crate::machine::{Draft, View};
use crate::policy::replacement::{Ground, NOTICE, Rules, request};
use crate::{End, EndReason, Report};

const LONGEST_DETAIL: usize = 500;

pub struct Reason {
    kind: EndReason,
    detail: String,
    is_reported: bool,
}

impl Reason {
    pub fn of(view: &View) -> Self {
        let (kind, mut detail) = stored(view).unwrap_or_else(|| find(view));
        detail.truncate(detail.floor_char_boundary(LONGEST_DETAIL));
        Self { kind, detail, is_reported: false }
    }

    /// A usual reason can be found again after a restart, and so is not worth a write.
    pub fn store(&self, view: &View, draft: &mut Draft) {
        let value = (!self.kind.is_usual()).then(|| format!("{}: {}", self.kind, self.detail));
        let change =
            view.edit().annotate(keys::END_REASON, value.as_deref().map(str::trim_end)).action();
        draft.plan.write(change, "record why it goes");
    }

    pub fn report(&mut self, view: &View, draft: &mut Draft) {
        if std::mem::replace(&mut self.is_reported, true) {
            return;
        }
        let end = End {
            machine: view.name().to_owned(),
            reason: self.kind,
            detail: self.detail.clone(),
            provider_id: view.machine.spec.provider_id.clone(),
            node: view.machine.node_name().unwrap_or_default().to_owned(),
            age: view.facts.since(view.meta().created()),
            driver: view
                .class
                .and_then(|it| it.valid())
                .map(|it| it.driver.clone())
                .unwrap_or_default(),
        };
        if !self.kind.is_usual() {
            draft.plan.note(view.target(), End::EVENT, end.to_string());
        }
        draft.plan.reports.push(Report::Ended(end));
    }
}

/// A restored Machine may bear the record of a deletion that it did not finish.
fn stored(view: &View) -> Option<(EndReason, String)> {
    let value =
        view.meta().annotation(keys::END_REASON).filter(|_| *view.phase() == Phase::Terminating)?;
    let (word, detail) = value.split_once(':')?;
    let kind = EndReason::ALL.into_iter().find(|kind| kind.to_string() == word)?;
    Some((kind, detail.trim().to_owned()))
}

fn find(view: &View) -> (EndReason, String) {
    let (cache, meta, operation) =
        (view.facts.cache, view.meta(), &view.machine.status.last_operation);
    let set = cache.set_of(meta);
    let deployment = set.and_then(|set| cache.deployment_of(set));
    let rules = deployment.map(|it| Rules::of(it, view.facts.settings)).unwrap_or_default();
    let ground = set.and_then(|set| rules.ground(view.machine, set, view.facts.now));
    let is_old = set.zip(deployment).is_some_and(|(set, deployment)| {
        let [own, newest] =
            [&set.metadata, &deployment.metadata].map(|it| it.annotation(keys::REVISION));
        deployment.spec.replicas > 0
            && (own != newest
                || set.spec.template.spec.class != deployment.spec.template.spec.class)
    });
    let is_shrinking = set.is_some_and(|set| set.status.replicas > set.spec.replicas);
    let has_had_node = !view.machine.status.conditions.is_empty();
    let kind = match view.phase() {
        Phase::Failed if operation.kind == OperationType::Create => EndReason::NeverJoined,
        Phase::Failed => EndReason::Unhealthy,
        _ if meta.controller().is_some() && set.is_none_or(|set| set.metadata.is_deleting()) => {
            EndReason::PoolDeleted
        }
        _ if meta.annotation(keys::MARKED_FOR_DELETION).is_some() => EndReason::Autoscaler,
        _ if view.has_target_cluster()
            && view.node.map_or(has_had_node && *view.phase() == Phase::Running, |it| {
                it.metadata.is_deleting()
            }) =>
        {
            EndReason::NodeDeleted
        }
        _ if is_old && is_shrinking || meta.annotation(keys::SET_ASIDE).is_some() => {
            EndReason::Rollout
        }
        _ => match ground {
            Some(Ground::Notice) => EndReason::Notice,
            Some(Ground::Request) => EndReason::Request,
            Some(Ground::Outage) => EndReason::Outage,
            Some(Ground::Drift) => EndReason::Drift,
            Some(Ground::Age) => EndReason::Age,
            None if is_shrinking => EndReason::ScaleDown,
            None => EndReason::Deleted,
        },
    };
    let detail = match kind {
        EndReason::NeverJoined | EndReason::Unhealthy => Some(&*operation.description),
        EndReason::Notice | EndReason::Request => {
            request(meta).map(|it| it.trim_start_matches(NOTICE))
        }
        EndReason::Drift => meta.annotation(keys::DRIFT),
        _ => None,
    };
    (kind, detail.unwrap_or_default().to_owned())
}
