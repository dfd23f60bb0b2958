//! One ordered stream of changes per kind, which can lag, fall silent, break or start afresh.

use std::time::Duration;

use rootstock_lifecycle::{Cluster, Engine, Kind, Observation};

use super::state::{Delivery, Watch, World};
use crate::api::{Change, Stored, usual_namespace};

const USUAL_LAG: Duration = Duration::from_millis(3);

impl World {
    /// Changes of this kind reach the host so much later, from now on. Replies and lists do not lag.
    pub fn lag_watch(&mut self, kind: Kind, lag: Duration) {
        self.note(format!("the watch on {kind:?} lags by {lag:?}"));
        self.watches.lags.insert(kind, lag);
    }

    /// Holds changes back, and the host does not know.
    pub fn silence_watch(&mut self, kind: Kind) {
        self.note(format!("the watch on {kind:?} falls silent"));
        if let Some(watch) = self.watches.open.get_mut(&kind) {
            watch.held = true;
        }
    }

    /// Holds changes back, and the host knows.
    pub fn break_watch(&mut self, kind: Kind) {
        self.note(format!("the watch on {kind:?} breaks"));
        self.break_quietly(kind);
    }

    /// Goes on where a silent or broken watch left off.
    pub fn resume_watch(&mut self, kind: Kind) {
        self.note(format!("the watch on {kind:?} resumes"));
        self.resume_quietly(kind);
    }

    /// Drops what the watch has yet to deliver, and gives the host a fresh list.
    pub fn relist(&mut self, kind: Kind) {
        self.note(format!("{kind:?} is listed afresh"));
        self.list(kind);
    }

    /// The host's requests to this API server fail and its watches break. Others still reach it.
    pub fn stop_api(&mut self, cluster: Cluster) {
        self.note(format!("the {cluster:?} API server goes down"));
        self.watches.down.insert(cluster);
        for kind in self.watched_in(cluster) {
            self.break_quietly(kind);
        }
    }

    pub fn start_api(&mut self, cluster: Cluster) {
        self.note(format!("the {cluster:?} API server is back"));
        self.watches.down.remove(&cluster);
        for kind in self.watched_in(cluster) {
            self.resume_quietly(kind);
        }
    }

    pub(crate) fn open_watches(&mut self, kinds: &[Kind]) {
        for &kind in kinds {
            self.watches.open.insert(kind, Watch::default());
            self.list(kind);
        }
    }

    pub(crate) fn announce(&mut self, change: &Change) {
        let kind = change.after.kind();
        let due = self.now() + *self.watches.lags.get(&kind).unwrap_or(&USUAL_LAG);
        let watch = self.watches.open.get_mut(&kind).filter(|watch| watch.listed);
        let Some(watch) = watch.filter(|_| is_in_sight(&change.after)) else { return };
        let object = change.after.object.clone();
        let observation = if change.removed {
            Observation::Deleted(object)
        } else {
            Observation::Applied(object)
        };
        watch.queue.push_back(Delivery { happened: change.at, due, observation });
        self.at(due, move |world| world.deliver(kind));
    }

    fn deliver(&mut self, kind: Kind) {
        let now = self.now();
        while let Some(watch) = self.watches.open.get_mut(&kind).filter(|watch| !watch.held)
            && let Some(next) = watch.queue.pop_front_if(|next| next.due <= now)
        {
            self.tell_host(next.observation);
        }
    }

    fn list(&mut self, kind: Kind) {
        self.settle();
        if self.is_api_down(kind.cluster()) || !self.watches.open.contains_key(&kind) {
            return;
        }
        self.watches.open.insert(kind, Watch { listed: true, ..Watch::default() });
        let listed =
            self.api.all(kind).filter(|stored| Engine::needs_list(kind) && is_in_sight(stored));
        let objects = listed.map(|stored| stored.object.clone()).collect();
        self.tell_host(Observation::Listed { kind, objects, version: self.api.version });
    }

    fn break_quietly(&mut self, kind: Kind) {
        if let Some(watch) = self.watches.open.get_mut(&kind) {
            (watch.held, watch.known_broken) = (true, true);
            self.tell_host(Observation::Stale(kind));
        }
    }

    fn resume_quietly(&mut self, kind: Kind) {
        let is_down = self.is_api_down(kind.cluster());
        let Some(watch) = self.watches.open.get_mut(&kind).filter(|_| !is_down) else { return };
        if !watch.listed {
            return self.list(kind);
        }
        watch.held = false;
        let was_known = std::mem::take(&mut watch.known_broken);
        self.deliver(kind);
        if was_known {
            self.tell_host(Observation::Resumed(kind));
        }
    }

    fn watched_in(&self, cluster: Cluster) -> Vec<Kind> {
        self.watches.open.keys().copied().filter(|kind| kind.cluster() == cluster).collect()
    }
}

/// The control cluster is watched in one namespace.
fn is_in_sight(stored: &Stored) -> bool {
    stored.kind().cluster() == Cluster::Target
        || stored.meta().namespace == usual_namespace(stored.kind())
}
