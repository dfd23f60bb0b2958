//! Pods with volumes leave one at a time, each after the volumes of the last have moved.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rootstock_api::{Node, Pod};

use super::pod::DrainedPod;
use super::view::DrainView;
use crate::driver::{Answer, Request};
use crate::{Action, DrainCause, DrainStep, Kind, Object, Outcome, Plan, Target};

/// A claim's namespace and name.
type ClaimName = (String, String);

#[derive(Default)]
pub struct Volumes {
    claims: BTreeMap<ClaimName, Lookup>,
}

/// From a claim to the ID by which its Node knows the volume. Any failure ends in `Untracked`.
#[derive(PartialEq)]
enum Lookup {
    Claim,
    Volume { name: String },
    Id { name: String, spec: String },
    Tracked { name: String, id: String },
    Untracked,
}

fn claims_of(pod: &Pod) -> impl Iterator<Item = ClaimName> {
    pod.spec.volumes.iter().map(|volume| {
        let name = match &volume.persistent_volume_claim {
            Some(claim) => claim.claim_name.clone(),
            None => format!("{}-{}", pod.metadata.name, volume.name),
        };
        (pod.metadata.namespace.clone(), name)
    })
}

impl Volumes {
    /// Returns what is being waited for.
    pub fn advance(
        &mut self,
        view: &DrainView,
        pods: &mut BTreeMap<String, DrainedPod>,
        plan: &mut Plan,
    ) -> Option<DrainCause> {
        if !self.look_up(view, pods, plan) {
            return None;
        }
        let now = view.facts.now;
        let mut queue: Vec<&mut DrainedPod> =
            pods.values_mut().filter(|pod| !pod.volumes_settled).collect();
        queue.sort_by_key(|pod| (Reverse(pod.object.spec.priority.unwrap_or(0)), pod.label()));
        queue.iter_mut().for_each(|pod| pod.notice_exit(now));
        // A shared volume stays attached until its last pod has gone, so only that one waits for it.
        let staying = queue.iter().filter(|pod| pod.leaving_since.is_none());
        let in_use: Vec<ClaimName> = staying.flat_map(|pod| claims_of(&pod.object)).collect();
        let mut waiting = None;
        for pod in &mut queue {
            waiting = waiting.or(self.follow(view, pod, &in_use, plan));
        }
        if waiting.is_none() {
            queue.iter_mut().any(|pod| pod.evict_if_due(view, plan));
        }
        waiting
    }

    /// Returns whether all are known.
    fn look_up(
        &mut self,
        view: &DrainView,
        pods: &BTreeMap<String, DrainedPod>,
        plan: &mut Plan,
    ) -> bool {
        for claim in pods.values().flat_map(|pod| claims_of(&pod.object)) {
            self.claims.entry(claim).or_insert(Lookup::Claim);
        }
        let before = plan.steps().len();
        let mut specs = Vec::new();
        for ((namespace, claim), lookup) in &self.claims {
            let (step, target) = match lookup {
                Lookup::Claim => {
                    (DrainStep::ReadClaim, Target::named(Kind::Claim, namespace, claim))
                }
                Lookup::Volume { name } => {
                    (DrainStep::ReadVolume, Target::named(Kind::Volume, "", name))
                }
                Lookup::Id { spec, .. } => {
                    specs.push(spec.clone());
                    continue;
                }
                Lookup::Tracked { .. } | Lookup::Untracked => continue,
            };
            plan.act(view.purpose(step), Action::Read(target), "a pod on a draining Node uses it");
        }
        match view.class.map(|class| class.driver()) {
            _ if specs.is_empty() => {}
            Some(Some(driver)) => {
                let purpose = view.purpose(DrainStep::IdentifyVolumes(specs.clone()));
                let reason = "their detachment will be awaited";
                plan.act(purpose, driver.call(Request::VolumeIds(specs)), reason);
            }
            // The class wakes its Machines once it is validated.
            Some(None) => return false,
            None => self.identify(&[], &[]),
        }
        plan.steps().len() == before
    }

    pub fn absorb(&mut self, step: &DrainStep, target: Option<&Target>, outcome: &Outcome) {
        match (step, target, outcome) {
            (DrainStep::ReadClaim, Some(target), _) => {
                let lookup = match outcome {
                    Outcome::Object(Object::Claim(claim)) if !claim.spec.volume_name.is_empty() => {
                        Lookup::Volume { name: claim.spec.volume_name.clone() }
                    }
                    _ => Lookup::Untracked,
                };
                self.claims.insert((target.namespace.clone(), target.name.clone()), lookup);
            }
            (DrainStep::ReadVolume, Some(target), _) => {
                let asked = Lookup::Volume { name: target.name.clone() };
                for lookup in self.claims.values_mut().filter(|lookup| **lookup == asked) {
                    *lookup = match outcome {
                        Outcome::Object(Object::Volume(volume)) => {
                            Lookup::Id { name: target.name.clone(), spec: volume.spec.to_string() }
                        }
                        _ => Lookup::Untracked,
                    };
                }
            }
            (DrainStep::IdentifyVolumes(specs), _, Outcome::Driver(Ok(Answer::VolumeIds(ids)))) => {
                self.identify(specs, ids)
            }
            (DrainStep::IdentifyVolumes(specs), ..) => self.identify(specs, &[]),
            _ => {}
        }
    }

    /// With no `specs`, gives up on every volume that awaits its ID.
    fn identify(&mut self, specs: &[String], ids: &[Option<String>]) {
        for lookup in self.claims.values_mut() {
            let Lookup::Id { name, spec } = lookup else { continue };
            let position = specs.iter().position(|asked| asked == spec);
            match position
                .and_then(|position| ids.get(position)?.clone())
                .filter(|id| !id.is_empty())
            {
                Some(id) => *lookup = Lookup::Tracked { name: name.clone(), id },
                None if position.is_some() || specs.is_empty() => *lookup = Lookup::Untracked,
                None => {}
            }
        }
    }

    pub fn tracks(&self, volume: &str) -> bool {
        self.claims
            .values()
            .any(|lookup| matches!(lookup, Lookup::Tracked { name, .. } if name == volume))
    }

    /// Waits, for a pod that is leaving, first for its volumes to detach and then to reattach.
    fn follow(
        &self,
        view: &DrainView,
        pod: &mut DrainedPod,
        in_use: &[ClaimName],
        plan: &mut Plan,
    ) -> Option<DrainCause> {
        let (facts, node) = (view.facts, view.node);
        let object = pod.object.clone();
        let mut tracked = claims_of(&object).filter_map(|claim| match self.claims.get(&claim)? {
            Lookup::Tracked { name, id } if !in_use.contains(&claim) => Some((name, id)),
            _ => None,
        });
        let detach_by = pod.leaving_since? + pod.grace_period() + facts.settings.pv_detach_timeout;
        let is_attached =
            |id: &str| node.status.volumes_attached.iter().any(|volume| volume.name.contains(id));
        let (cause, deadline) = if pod.detached_at.is_some() {
            let has_moved = |name: &str| {
                let mut attachments = facts.cache.attachments_of(name);
                attachments.any(|attachment| {
                    attachment.status.attached && attachment.spec.node_name != node.metadata.name
                })
            };
            let unmoved = tracked
                .find(|(name, _)| !has_moved(name))
                .filter(|_| can_have_successor(view, &object));
            let cause = unmoved.map(|(name, _)| DrainCause::Reattachment {
                volume: name.clone(),
                pod: pod.label(),
            });
            (cause, pod.detached_at? + facts.settings.pv_reattach_timeout)
        } else if let Some((name, _)) = tracked.find(|(_, id)| is_attached(id)) {
            (Some(DrainCause::Detachment { volume: name.clone(), pod: pod.label() }), detach_by)
        } else if pod.is_present() {
            (Some(DrainCause::Exit { pod: pod.label() }), detach_by)
        } else {
            pod.detached_at = Some(facts.now);
            return self.follow(view, pod, in_use, plan);
        };
        pod.volumes_settled = cause.is_none() || facts.now >= deadline;
        if pod.volumes_settled {
            return None;
        }
        plan.wake_at(deadline);
        cause
    }
}

/// Whether anything could take the pod's volumes up again.
fn can_have_successor(view: &DrainView, pod: &Pod) -> bool {
    let takes_pods = |node: &Node| {
        node.metadata.name != view.node.metadata.name && node.is_ready() && !node.spec.unschedulable
    };
    pod.metadata.controller().is_some()
        && pod.spec.volumes.iter().any(|volume| volume.persistent_volume_claim.is_some())
        && view.facts.cache.nodes.iter().any(|node| takes_pods(node))
}
