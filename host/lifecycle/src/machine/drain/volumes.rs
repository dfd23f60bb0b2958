//! Pods with volumes leave one at a time, each after the volumes of the last have moved.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rootstock_api::{Node, Pod};

use super::Setting;
use super::eviction::Tenant;
use crate::action::{Action, Finished, Outcome, Target};
use crate::driver::{Answer, Request};
use crate::object::{Kind, Object};
use crate::plan::Plan;

/// A claim's namespace and name.
type ClaimName = (String, String);

#[derive(Default)]
pub(super) struct Volumes {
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
        setting: &Setting,
        tenants: &mut BTreeMap<String, Tenant>,
        plan: &mut Plan,
    ) -> Option<String> {
        if !self.are_looked_up(setting, tenants, plan) {
            return None;
        }
        let now = setting.facts.now;
        let mut queue: Vec<&mut Tenant> =
            tenants.values_mut().filter(|tenant| !tenant.volumes_settled).collect();
        queue
            .sort_by_key(|tenant| (Reverse(tenant.pod.spec.priority.unwrap_or(0)), tenant.label()));
        let mut waiting = None;
        for tenant in &mut queue {
            tenant.notice_exit(now);
            waiting = waiting.or(self.follow(setting, tenant, plan));
        }
        if waiting.is_none()
            && let Some(next) = queue.iter_mut().find(|tenant| tenant.is_due(now, plan))
        {
            next.evict_if_due(setting, plan);
        }
        waiting
    }

    fn are_looked_up(
        &mut self,
        setting: &Setting,
        tenants: &BTreeMap<String, Tenant>,
        plan: &mut Plan,
    ) -> bool {
        let mut users = BTreeMap::<ClaimName, usize>::new();
        for claim in tenants.values().flat_map(|tenant| claims_of(&tenant.pod)) {
            *users.entry(claim).or_default() += 1;
        }
        for (claim, users) in users {
            // A shared volume stays attached until its last pod has gone.
            self.claims.entry(claim).or_insert(if users > 1 {
                Lookup::Untracked
            } else {
                Lookup::Claim
            });
        }
        let before = plan.steps.len();
        let mut specs = Vec::new();
        for ((namespace, claim), lookup) in &self.claims {
            let target = match lookup {
                Lookup::Claim => Target::named(Kind::Claim, namespace, claim),
                Lookup::Volume { name } => Target::named(Kind::Volume, "", name),
                Lookup::Id { spec, .. } => {
                    specs.push(spec.clone());
                    continue;
                }
                Lookup::Tracked { .. } | Lookup::Untracked => continue,
            };
            plan.act(Action::Read(target), "a pod on a draining Node uses it");
        }
        if !specs.is_empty() {
            match setting.class.map(|class| class.call(Request::VolumeIds(specs))) {
                Some(Some(action)) => plan.act(action, "their detachment will be awaited"),
                // The class wakes its Machines once it is validated.
                Some(None) => return false,
                None => self.identify(&[], &[]),
            }
        }
        plan.steps.len() == before
    }

    /// Takes in an outcome, if it belongs to a lookup.
    pub fn absorb(&mut self, step: &Finished) -> bool {
        match (&step.action, &step.outcome) {
            (Action::Read(target), outcome) if target.kind == Kind::Claim => {
                let lookup = match outcome {
                    Outcome::Object(Object::Claim(claim)) if !claim.spec.volume_name.is_empty() => {
                        Lookup::Volume { name: claim.spec.volume_name.clone() }
                    }
                    _ => Lookup::Untracked,
                };
                self.claims.insert((target.namespace.clone(), target.name.clone()), lookup);
            }
            (Action::Read(target), outcome) if target.kind == Kind::Volume => {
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
            (Action::Driver(call), outcome) => match (&call.request, outcome) {
                (Request::VolumeIds(specs), Outcome::Driver(Ok(Answer::VolumeIds(ids)))) => {
                    self.identify(specs, ids)
                }
                (Request::VolumeIds(specs), _) => self.identify(specs, &[]),
                _ => return false,
            },
            _ => return false,
        }
        true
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
    fn follow(&self, setting: &Setting, tenant: &mut Tenant, plan: &mut Plan) -> Option<String> {
        let (facts, node) = (setting.facts, setting.node);
        let pod = tenant.pod.clone();
        let mut tracked = claims_of(&pod).filter_map(|claim| match self.claims.get(&claim)? {
            Lookup::Tracked { name, id } => Some((name, id)),
            _ => None,
        });
        let detach_by =
            tenant.leaving_since? + tenant.grace_period() + facts.settings.pv_detach_timeout;
        let is_attached =
            |id: &str| node.status.volumes_attached.iter().any(|volume| volume.name.contains(id));
        let (cause, deadline) = if tenant.detached_at.is_some() {
            let has_moved = |name: &str| {
                let mut attachments = facts.cache.attachments_of(name);
                attachments.any(|attachment| {
                    attachment.status.attached && attachment.spec.node_name != node.metadata.name
                })
            };
            let unmoved = tracked
                .find(|(name, _)| !has_moved(name))
                .filter(|_| can_have_successor(setting, &pod));
            let cause = unmoved.map(|(name, _)| {
                format!("waiting for volume {name} of pod {} to attach elsewhere", tenant.label())
            });
            (cause, tenant.detached_at? + facts.settings.pv_reattach_timeout)
        } else if let Some((name, _)) = tracked.find(|(_, id)| is_attached(id)) {
            (
                Some(format!("waiting for volume {name} of pod {} to detach", tenant.label())),
                detach_by,
            )
        } else if tenant.is_present() {
            (Some(format!("waiting for pod {} to end", tenant.label())), detach_by)
        } else {
            tenant.detached_at = Some(facts.now);
            return self.follow(setting, tenant, plan);
        };
        tenant.volumes_settled = cause.is_none() || facts.now >= deadline;
        if tenant.volumes_settled {
            return None;
        }
        plan.wake_at(deadline);
        cause
    }
}

/// Whether anything could take the pod's volumes up again.
fn can_have_successor(setting: &Setting, pod: &Pod) -> bool {
    let takes_pods = |node: &Node| {
        node.metadata.name != setting.node.metadata.name
            && node.is_ready()
            && !node.spec.unschedulable
    };
    pod.metadata.controller().is_some()
        && pod.spec.volumes.iter().any(|volume| volume.persistent_volume_claim.is_some())
        && setting.facts.cache.nodes.iter().any(|node| takes_pods(node))
}
