//! A local copy of the deployments, sets and Machines, and of classes and Nodes if they may be read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use futures::future::join_all;
use rootstock_controller::Reader;
use rootstock_lifecycle::{ApiError, Cache, Kind, Object, Observation};
use tokio::sync::mpsc;

use super::connection::{Cluster, ClusterFlags, config_in, reader};

const REQUIRED: [Kind; 3] = [Kind::Deployment, Kind::Set, Kind::Machine];
const OPTIONAL: [Kind; 2] = [Kind::Class, Kind::Node];

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct FleetFlags {
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// The kubeconfig of the Nodes' cluster, if that is another
    #[arg(long, value_name = "FILE")]
    target_kubeconfig: Option<PathBuf>,
}

impl FleetFlags {
    pub async fn mirror(&self) -> Result<Mirror> {
        self.mirror_of(self.cluster.connect().await?).await
    }

    pub async fn mirror_of(&self, cluster: Cluster) -> Result<Mirror> {
        let mut target = None;
        if let Some(path) = &self.target_kubeconfig {
            let connect = async { reader(config_in(path, &Default::default()).await?, "").await };
            target = Some(connect.await.context("cannot use the target's kubeconfig")?);
        }
        let (objects, outages) = Default::default();
        let mut mirror = Mirror { cluster, target, unread: BTreeMap::new(), objects, outages };
        for kind in REQUIRED.into_iter().chain(OPTIONAL) {
            let is_named = kind == Kind::Node && mirror.target.is_some();
            match mirror.reader(kind).list(kind).await {
                Ok(listed) => mirror.replace(kind, listed),
                Err(error) if is_named || REQUIRED.contains(&kind) => return Err(error),
                Err(error) => _ = mirror.unread.insert(kind, error.to_string()),
            }
        }
        if mirror.namespaces().is_empty() && !mirror.cluster.namespace.is_empty() {
            mirror.cluster.require_namespace().await?;
        }
        Ok(mirror)
    }
}

pub struct Mirror {
    pub cluster: Cluster,
    target: Option<Reader>,
    /// The kinds that could not be listed, and why.
    pub unread: BTreeMap<Kind, String>,
    /// By kind, namespace and name.
    objects: RefCell<BTreeMap<(Kind, String, String), Object>>,
    outages: RefCell<BTreeMap<Kind, String>>,
}

impl Mirror {
    /// Keeps the copy current for ever.
    pub async fn follow(&self) {
        let (sender, mut observations) = mpsc::channel(64);
        let kinds = REQUIRED.into_iter().chain(OPTIONAL).filter(|it| !self.unread.contains_key(it));
        let watches = kinds.map(|kind| {
            let on_outage = move |error: &ApiError| {
                self.outages.borrow_mut().insert(kind, error.to_string());
            };
            self.reader(kind).watch(kind, sender.clone(), on_outage)
        });
        tokio::join!(join_all(watches), async {
            while let Some(observation) = observations.recv().await {
                match observation {
                    Observation::Listed { kind, objects, .. } => self.replace(kind, objects),
                    Observation::Applied(it) => _ = self.objects.borrow_mut().insert(key(&it), it),
                    Observation::Deleted(it) => _ = self.objects.borrow_mut().remove(&key(&it)),
                    _ => {}
                }
            }
        });
    }

    /// Why the copy may be out of date.
    pub fn outage(&self) -> Option<String> {
        self.outages.borrow().values().next().cloned()
    }

    /// Those that hold a deployment, a set or a Machine.
    pub fn namespaces(&self) -> BTreeSet<String> {
        let objects = self.objects.borrow();
        let keys = objects.keys().filter(|(kind, ..)| REQUIRED.contains(kind));
        keys.map(|(_, namespace, _)| namespace.clone()).collect()
    }

    pub fn cache(&self) -> Cache {
        self.cache_of(&self.cluster.namespace)
    }

    pub fn cache_of(&self, namespace: &str) -> Cache {
        let objects = self.objects.borrow();
        let counts = |it: &&Object| it.kind() == Kind::Node || it.meta().namespace == namespace;
        Cache::of(objects.values().filter(counts).cloned())
    }

    fn reader(&self, kind: Kind) -> &Reader {
        self.target.as_ref().filter(|_| kind == Kind::Node).unwrap_or(&self.cluster.reader)
    }

    fn replace(&self, kind: Kind, listed: Vec<Object>) {
        let mut objects = self.objects.borrow_mut();
        objects.retain(|(each, ..), _| *each != kind);
        objects.extend(listed.into_iter().map(|object| (key(&object), object)));
        self.outages.borrow_mut().remove(&kind);
    }
}

fn key(object: &Object) -> (Kind, String, String) {
    let meta = object.meta();
    (object.kind(), meta.namespace.clone(), meta.name.clone())
}
