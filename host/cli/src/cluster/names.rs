//! `NAME` or `KIND/NAME` on the command line, and the object that it means.

use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use rootstock_api::MachineDeployment;
use rootstock_lifecycle::{Cache, Kind, Object};

use super::connection::is_name;

/// Any further, and a deleted Machine's siblings would pass for its misspelt name.
const MOST_SLIPS: usize = 2;

/// Beside each kind's own name and plural. The first is the one that is printed.
const WORDS: [(Kind, &[&str]); 5] = [
    (Kind::Machine, &["machine", "mc"]),
    (Kind::Node, &["node", "no"]),
    (Kind::Deployment, &["pool", "mcd", "deployment"]),
    (Kind::Set, &["set", "mcs"]),
    (Kind::Class, &["class", "mcc"]),
];

#[derive(Clone)]
pub struct Name {
    pub kind: Option<Kind>,
    pub name: String,
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = match text.split_once('/') {
            Some((word, name)) => (kind_called(word), name),
            None => (None, text),
        };
        if !is_name(name) || (kind.is_none() && name != text) {
            return Err(
                "it is not a NAME, or machine/, node/, pool/, set/ or class/ and one".into()
            );
        }
        Ok(Self { kind, name: name.to_owned() })
    }
}

/// Also as `kubectl get -o name` prints it.
fn kind_called(word: &str) -> Option<Kind> {
    let word = word.to_lowercase();
    let word = word.strip_suffix(&format!(".{}", rootstock_api::GROUP)).unwrap_or(&word);
    let is_it = |(kind, words): &(Kind, &[&str])| {
        words.contains(&word) || kind.plural() == word || kind.name().eq_ignore_ascii_case(word)
    };
    WORDS.into_iter().find(is_it).map(|(kind, _)| kind)
}

/// As commands take it.
pub fn spell(object: &Object) -> String {
    let words = WORDS.iter().find(|(kind, _)| *kind == object.kind());
    format!("{}/{}", words.map_or("", |(_, words)| words[0]), object.meta().name)
}

impl Name {
    /// The one object among `kinds`. A Node's name stands for its Machine.
    pub fn find(&self, cache: &Cache, kinds: &[Kind], namespace: &str) -> Result<Object> {
        self.look_up(cache, kinds)?.ok_or_else(|| self.not_found(cache, kinds, namespace))
    }

    pub fn find_pool(&self, cache: &Cache, namespace: &str) -> Result<Arc<MachineDeployment>> {
        match self.find(cache, &[Kind::Deployment], namespace)? {
            Object::Deployment(pool) => Ok(pool),
            other => bail!("{} is not a pool", spell(&other)),
        }
    }

    pub fn look_up(&self, cache: &Cache, kinds: &[Kind]) -> Result<Option<Object>> {
        let mut found = self.candidates(cache, kinds)?;
        found.retain(|it| it.meta().name == self.name && self.kind != Some(Kind::Node));
        let may_be_node = self.kind.is_none_or(|kind| kind == Kind::Node);
        if found.is_empty() && may_be_node && kinds.contains(&Kind::Machine) {
            let machines = cache.machines.iter().filter(|it| it.node_name() == Some(&self.name));
            found.extend(machines.cloned().map(Object::Machine));
        }
        if found.len() > 1 {
            let meanings: Vec<_> = found.iter().map(spell).collect();
            bail!("{} has more than one meaning; write {}", self.name, meanings.join(" or "));
        }
        Ok(found.pop())
    }

    pub fn not_found(&self, cache: &Cache, kinds: &[Kind], namespace: &str) -> anyhow::Error {
        let candidates = self.candidates(cache, kinds).unwrap_or_default();
        let names = candidates.iter().map(|it| &it.meta().name);
        let slips = names.map(|name| (strsim::damerau_levenshtein(name, &self.name), name));
        let closest = slips.min().filter(|(slips, _)| (1..=MOST_SLIPS).contains(slips));
        let hint = closest.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default();
        let what = match self.kind {
            Some(Kind::Node) => "Machine with the Node".to_owned(),
            Some(kind) => kind.name().to_owned(),
            None => either(kinds),
        };
        anyhow!("namespace {namespace} has no {what} {}{hint}", self.name)
    }

    fn candidates(&self, cache: &Cache, kinds: &[Kind]) -> Result<Vec<Object>> {
        let named = self.kind.map(|kind| if kind == Kind::Node { Kind::Machine } else { kind });
        if let Some(kind) = named.filter(|kind| !kinds.contains(kind)) {
            bail!("this takes a {}, not a {}", either(kinds), kind.name());
        }
        Ok(everything(cache)
            .filter(|it| named.map_or(kinds.contains(&it.kind()), |kind| kind == it.kind()))
            .collect())
    }
}

fn either(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(" or ")
}

/// All that can be named, the pools first.
pub fn everything(cache: &Cache) -> impl Iterator<Item = Object> {
    (cache.deployments.iter().cloned().map(Object::Deployment))
        .chain(cache.classes.iter().cloned().map(Object::Class))
        .chain(cache.sets.iter().cloned().map(Object::Set))
        .chain(cache.machines.iter().cloned().map(Object::Machine))
}
