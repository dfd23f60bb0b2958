//! A local copy of a namespace's deployments, sets and Machines.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::join_all;
use rootstock_lifecycle::{ApiError, Kind, Object, Observation};
use tokio::sync::mpsc;

use super::cluster::Cluster;
use super::report::Report;

const KINDS: [Kind; 3] = [Kind::Deployment, Kind::Set, Kind::Machine];

pub struct Mirror {
    cluster: Cluster,
    objects: RefCell<BTreeMap<(Kind, String), Object>>,
    outages: RefCell<BTreeMap<Kind, String>>,
}

impl Mirror {
    pub async fn fill(cluster: Cluster) -> Result<Self> {
        let mirror = Self { cluster, objects: RefCell::default(), outages: RefCell::default() };
        for kind in KINDS {
            mirror.replace(kind, mirror.cluster.reader.list(kind).await?);
        }
        Ok(mirror)
    }

    /// Keeps the copy current for ever.
    pub async fn follow(&self) {
        let (sender, mut observations) = mpsc::channel(64);
        let watches = KINDS.map(|kind| {
            let on_outage = move |error: &ApiError| {
                self.outages.borrow_mut().insert(kind, error.to_string());
            };
            self.cluster.reader.watch(kind, sender.clone(), on_outage)
        });
        tokio::join!(join_all(watches), async {
            while let Some(observation) = observations.recv().await {
                match observation {
                    Observation::Listed { kind, objects, .. } => self.replace(kind, objects),
                    Observation::Applied(it) => {
                        drop(self.objects.borrow_mut().insert(key(&it), it))
                    }
                    Observation::Deleted(it) => drop(self.objects.borrow_mut().remove(&key(&it))),
                    _ => {}
                }
            }
        });
    }

    /// Why the copy may be out of date.
    pub fn outage(&self) -> Option<String> {
        self.outages.borrow().values().next().cloned()
    }

    pub fn report(&self) -> Report {
        let objects = self.objects.borrow();
        let (mut deployments, mut sets, mut machines) = (Vec::new(), Vec::new(), Vec::new());
        for object in objects.values() {
            match object {
                Object::Deployment(deployment) => deployments.push(&**deployment),
                Object::Set(set) => sets.push(&**set),
                Object::Machine(machine) => machines.push(&**machine),
                _ => {}
            }
        }
        Report::new(
            &self.cluster.namespace,
            deployments.into_iter(),
            sets.into_iter(),
            machines.into_iter(),
        )
    }

    fn replace(&self, kind: Kind, listed: Vec<Object>) {
        let mut objects = self.objects.borrow_mut();
        objects.retain(|(each, _), _| *each != kind);
        objects.extend(listed.into_iter().map(|object| (key(&object), object)));
        self.outages.borrow_mut().remove(&kind);
    }
}

fn key(object: &Object) -> (Kind, String) {
    (object.kind(), object.meta().name.clone())
}
