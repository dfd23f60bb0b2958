//! The checks of a loaded candidate that need the cluster: its rivals, its classes and its trial.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::anyhow;
use rootstock_lifecycle::driver::Class;

use super::trial::{Fleet, Trial};
use crate::choice::{Choice, choose, no_driver};
use crate::context::DriverContext;
use crate::install::{Refusal, check_class, plain, seniority};
use crate::route::{Layer, Route};
use crate::serving::{Availability, RouteStatus, Routes, Serving, Standing};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Check<'a> {
    pub context: &'a DriverContext,
    pub routes: &'a Routes,
    pub route: &'a Route,
    pub candidate: &'a Arc<Serving>,
}

/// A class that the candidate would serve, with what would serve it and what does.
pub struct Change {
    class: Class,
    new: Choice,
    old: Choice,
}

impl Check<'_> {
    /// `present` is what the candidate would replace on its route.
    pub async fn classes(&self, present: Option<&Arc<Serving>>) -> Result<Vec<Change>, Refusal> {
        self.refuse_rival()?;
        if present.is_none() && !self.route.is_optional() {
            return Ok(Vec::new());
        }
        let (provider, others) = (&self.route.provider, self.others().await?);
        let is_driver = |it: &Standing| {
            it.route.layer == Layer::Driver && it.availability != Availability::None
        };
        if self.route.layer == Layer::Overlay && !others.iter().any(is_driver) {
            return Err(Refusal::passing(anyhow!(
                "provider {provider:?} is unknown: {}",
                no_driver(provider)
            )));
        }
        let with = |own: Option<&Arc<Serving>>, class: &Class| {
            let availability = own.cloned().map_or(Availability::None, Availability::Serving);
            let own = Standing { route: self.route.clone(), availability, named: Vec::new() };
            choose(provider, &[&others[..], &[own]].concat(), &class.name).ok()
        };
        let classes = self.context.cluster.classes(provider).await;
        let mut changes = Vec::new();
        for class in classes.map_err(unread("the classes to check it with"))? {
            let is_affected =
                |new: &Choice| new.servings().chain([&new.granting]).any(|it| it == self.candidate);
            let new = with(Some(self.candidate), &class).filter(is_affected);
            if let Some((new, old)) = new.zip(with(present, &class)) {
                let stack = new.stack().await.map_err(|why| Refusal::passing(anyhow!(why)))?;
                check_class(&stack, &class, async { old.stack().await.ok() }).await?;
                changes.push(Change { class, new, old });
            }
        }
        Ok(changes)
    }

    pub async fn try_on_fleet(&self, changes: &[Change]) -> Result<(), Refusal> {
        let machines = self.context.cluster.machines().await;
        let fleet = Fleet::of(machines.map_err(unread("the Machines to try it on"))?);
        let mut listed = Vec::new();
        for Change { class, new, old } in changes {
            if let Ok(candidate) = new.stack().await {
                Trial { context: self.context, class, candidate, serving: old }
                    .run(&fleet, &mut listed)
                    .await?;
            }
        }
        // Another canary may have been edited meanwhile.
        self.refuse_rival()
    }

    /// A class stays with the canary that serves it, or else goes to the older.
    fn refuse_rival(&self) -> Result<(), Refusal> {
        let all = self.routes.all.lock();
        let age = |status: &RouteStatus| {
            status.wanted.borrow().iter().flatten().next().map(|map| seniority(map))
        };
        let own_age = all.get(self.route).and_then(|own| age(own));
        let is_peer = |route: &Route| {
            route != self.route
                && (&route.provider, route.layer) == (&self.route.provider, self.route.layer)
        };
        for (route, status) in all.iter().filter(|(route, _)| is_peer(route)) {
            let mut taken = match &*status.availability.lock() {
                Availability::Serving(serving) => serving.classes().to_vec(),
                _ => Vec::new(),
            };
            let waits_for_this = |class: &String| serves(&all[self.route], class);
            if !status.refused.load(Ordering::Relaxed) && age(status) < own_age {
                taken.extend(status.named.lock().iter().filter(|it| !waits_for_this(it)).cloned());
            }
            if let Some((class, rival)) = self
                .candidate
                .classes()
                .iter()
                .find(|it| taken.contains(it))
                .zip(route.canary.as_ref())
            {
                return Err(Refusal::passing(anyhow!(
                    "MachineClass {class} has a canary already, in ConfigMap {rival}"
                )));
            }
        }
        Ok(())
    }

    /// The provider's other routes, once those that this one builds on are decided.
    async fn others(&self) -> Result<Vec<Standing>, Refusal> {
        let (mut known, mut changes) =
            (self.routes.known.subscribe(), self.routes.changes.subscribe());
        let is_below = |route: &Route| {
            route < self.route && (route.layer < self.route.layer || route.canary.is_none())
        };
        let decided = async {
            drop(known.wait_for(|known| known.len() == Layer::ALL.len()).await);
            loop {
                let mut all = self.routes.standings(Some(&self.route.provider));
                all.retain(|it| {
                    is_below(&it.route) || (it.route != *self.route && it.serving().is_some())
                });
                if all.iter().all(|it| it.availability != Availability::Deciding) {
                    return all;
                }
                let _ = changes.changed().await;
            }
        };
        let decided = tokio::time::timeout(PATIENCE, decided).await;
        decided
            .map_err(|_| Refusal::passing(anyhow!("the provider's driver is still being loaded")))
    }
}

fn serves(route: &RouteStatus, class: &String) -> bool {
    matches!(&*route.availability.lock(), Availability::Serving(it) if it.classes().contains(class))
}

pub fn unread(what: &str) -> impl FnOnce(kube::Error) -> Refusal {
    move |error| Refusal::passing(anyhow!("cannot read {what}: {}", plain(error)))
}
