//! The known objects of one kind, with indexes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use rootstock_api::{Meta, Resource};

/// A way to look objects up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Index {
    Owner,
    Class,
    Node,
    Vm,
    Machine,
    Secret,
    Namespace,
    Volume,
    /// By owner and by pool label, the Machines that are on their way in or out.
    Unsettled,
    /// The Nodes that bear a hold, all under one value.
    Held,
}

pub(super) type Entries<'a> = Vec<(Index, Cow<'a, str>)>;
pub(super) type Indexer<T> = fn(&T) -> Entries<'_>;

/// The states of an object before and after a change.
pub(super) type Delta<T> = (Option<Arc<T>>, Option<Arc<T>>);

/// Objects arrive both from a watch and as replies to requests, in any order. The newest state
/// wins, so a decision always sees its own writes.
pub struct Store<T> {
    objects: HashMap<Arc<str>, Arc<T>>,
    /// A hash map's order would make decisions differ from run to run.
    keys: BTreeSet<Arc<str>>,
    indexer: Indexer<T>,
    /// Each value's keys are sorted.
    indexes: BTreeMap<Index, HashMap<String, Vec<Arc<str>>>>,
    /// UIDs of objects that a reply showed to be gone and the watch may yet show alive.
    buried: BTreeSet<String>,
    /// The version up to which the watch has reported everything.
    watched: u64,
}

impl<T: Resource> Store<T> {
    pub(super) fn new(indexer: Indexer<T>) -> Self {
        Self {
            objects: HashMap::default(),
            keys: BTreeSet::new(),
            indexer,
            indexes: BTreeMap::new(),
            buried: BTreeSet::new(),
            watched: 0,
        }
    }

    /// By name; for a namespaced kind of the target cluster, by `namespace/name`.
    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.objects.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.keys.iter().filter_map(|key| self.objects.get(key))
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub(super) fn find(
        &self,
        index: Index,
        value: &str,
    ) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        let keys = self.indexes.get(&index).and_then(|values| values.get(value));
        keys.into_iter().flatten().filter_map(|key| self.objects.get(key))
    }

    /// Takes in a state that the watch, or else a reply, has shown.
    pub(super) fn put(&mut self, key: &str, object: Arc<T>, by_watch: bool) -> Option<Delta<T>> {
        let meta = object.meta();
        let known = self.objects.get(key).map(|known| known.meta().version());
        let outdated = match known {
            Some(version) => meta.version() < version || (by_watch && meta.version() == version),
            // The watch has passed this state, and has since removed the object.
            None => !by_watch && meta.version() <= self.watched,
        };
        if by_watch {
            self.watched = self.watched.max(meta.version());
        }
        if outdated || self.buried.contains(&meta.uid) {
            return None;
        }
        let key = self.objects.get_key_value(key).map_or_else(|| key.into(), |it| it.0.clone());
        let before = self.objects.insert(Arc::clone(&key), Arc::clone(&object));
        if before.is_none() {
            self.keys.insert(Arc::clone(&key));
        }
        self.reindex(&key, before.as_deref(), Some(&object));
        Some((before, Some(object)))
    }

    /// The watch has shown the end of an object.
    pub(super) fn remove(&mut self, key: &str, meta: &Meta) -> Option<Delta<T>> {
        self.watched = self.watched.max(meta.version());
        self.buried.remove(&meta.uid);
        self.take_if(key, &meta.uid)
    }

    /// A reply has shown the end of an object.
    pub(super) fn bury(&mut self, key: &str, uid: &str) -> Option<Delta<T>> {
        let delta = self.take_if(key, uid)?;
        self.buried.insert(uid.to_owned());
        Some(delta)
    }

    /// Takes in a complete list as of `version`. What replies have shown since then stays.
    pub(super) fn replace(
        &mut self,
        listed: BTreeMap<String, Arc<T>>,
        version: u64,
    ) -> Vec<Delta<T>> {
        let uids: BTreeSet<&str> = listed.values().map(|object| &*object.meta().uid).collect();
        self.buried.retain(|uid| uids.contains(uid.as_str()));
        let is_gone = |key: &&Arc<str>| {
            !listed.contains_key(&***key) && self.objects[*key].meta().version() <= version
        };
        let gone: Vec<_> = self.keys.iter().filter(is_gone).cloned().collect();
        let mut deltas: Vec<Delta<T>> = gone.iter().map(|key| (self.take(key), None)).collect();
        deltas.extend(listed.into_iter().filter_map(|(key, object)| self.put(&key, object, true)));
        self.watched = self.watched.max(version);
        deltas
    }

    fn take_if(&mut self, key: &str, uid: &str) -> Option<Delta<T>> {
        (self.objects.get(key)?.meta().uid == uid).then(|| (self.take(key), None))
    }

    fn take(&mut self, key: &str) -> Option<Arc<T>> {
        let (key, object) = self.objects.remove_entry(key)?;
        self.keys.remove(&key);
        self.reindex(&key, Some(&object), None);
        Some(object)
    }

    fn reindex(&mut self, key: &Arc<str>, before: Option<&T>, after: Option<&T>) {
        let [old, new] = [before, after].map(|state| state.map(self.indexer).unwrap_or_default());
        for (index, value) in old.iter().filter(|entry| !new.contains(entry)) {
            let values = self.indexes.entry(*index).or_default();
            let Some(keys) = values.get_mut(&**value) else { continue };
            if let Ok(place) = keys.binary_search(key) {
                keys.remove(place);
            }
            if keys.is_empty() {
                values.remove(&**value);
            }
        }
        for (index, value) in new.into_iter().filter(|entry| !old.contains(entry)) {
            let keys = self.indexes.entry(index).or_default().entry(value.into()).or_default();
            if let Err(place) = keys.binary_search(key) {
                keys.insert(place, Arc::clone(key));
            }
        }
    }
}
