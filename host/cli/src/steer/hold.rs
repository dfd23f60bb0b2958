//! `rootstock hold` and `rootstock release`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rootstock_api::keys;
use rootstock_lifecycle::{Cache, Kind, Object};

use super::change::{Change, ChangeFlags};
use crate::cluster::{Mirror, Name, everything, spell};
use crate::console::{say, warn};

const KINDS: [Kind; 4] = [Kind::Machine, Kind::Deployment, Kind::Set, Kind::Class];

#[derive(clap::Args)]
pub struct HoldArgs {
    /// Tells others why
    #[arg(long, value_name = "TEXT", default_value = "by hand")]
    reason: String,
    #[command(flatten)]
    what: Args,
}

#[derive(clap::Args)]
#[group(id = "what")]
pub struct Args {
    /// Machines, Nodes, pools or classes, as NAME or KIND/NAME
    #[arg(required_unless_present = "all", conflicts_with = "all")]
    names: Vec<Name>,
    /// Everything in the namespace
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn hold(HoldArgs { reason, what }: HoldArgs) -> Result<()> {
    let mirror = what.change.fleet.mirror().await?;
    let cache = &mirror.cache();
    let has_owner = |object: &Object| match object {
        Object::Machine(machine) => cache.set_of(&machine.metadata).is_some(),
        Object::Set(set) => cache.deployment_of(set).is_some(),
        _ => false,
    };
    let mut changes = Vec::new();
    for object in what.objects(&mirror, cache)? {
        match object.meta().annotation(keys::HOLD).map(str::to_owned) {
            _ if what.all && has_owner(&object) => {}
            _ if object.kind() == Kind::Set && has_owner(&object) => {
                bail!("{} belongs to a pool; hold that", spell(&object))
            }
            Some(earlier) => {
                changes.push(Change::none(object, format!("is held already ({earlier})")))
            }
            None => changes.push(Change::annotate(object, keys::HOLD, Some(&reason), "held")),
        }
    }
    if changes.is_empty() {
        bail!("namespace {} has nothing to hold", mirror.cluster.namespace);
    }
    what.change.apply(&mirror.cluster, changes).await?;
    what.require_classes(&mirror)
}

pub async fn release(what: Args) -> Result<()> {
    let mirror = what.change.fleet.mirror().await?;
    let cache = &mirror.cache();
    let objects = what.objects(&mirror, cache)?;
    let mut changes = Vec::new();
    for object in objects.iter().cloned() {
        match object.meta().annotation(keys::HOLD).map(|it| format!("released; it was held ({it})"))
        {
            Some(outcome) => changes.push(Change::annotate(object, keys::HOLD, None, outcome)),
            None if what.all => {}
            None => changes.push(Change::none(object, "has no hold of its own")),
        }
    }
    if changes.is_empty() {
        say("No pool, class or Machine is held.");
    }
    what.change.apply(&mirror.cluster, changes).await?;
    holds_that_remain(cache, &objects).into_iter().for_each(warn);
    what.require_classes(&mirror)
}

/// Over the Machines of the released objects.
fn holds_that_remain(cache: &Cache, released: &[Object]) -> BTreeSet<String> {
    let released: BTreeSet<_> = released.iter().map(|it| it.meta().uid.as_str()).collect();
    let is_released = |uid: &str| released.contains(uid);
    let machines = cache.machines.iter().filter(|machine| {
        let set = cache.set_of(&machine.metadata);
        let above = [
            set.map(|set| &set.metadata),
            set.and_then(|set| cache.deployment_of(set)).map(|pool| &pool.metadata),
            cache.classes.get(&machine.spec.class.name).map(|class| &class.metadata),
        ];
        above.into_iter().flatten().chain([&machine.metadata]).any(|meta| is_released(&meta.uid))
    });
    let after = Cache::of(
        everything(cache).chain(cache.nodes.iter().cloned().map(Object::Node)).map(|mut it| {
            if is_released(&it.meta().uid) {
                it.meta_mut().annotations.remove(keys::HOLD);
            }
            it
        }),
    );
    let holds = machines.filter_map(|it| after.hold_over(after.machines.get(&it.metadata.name)?));
    holds.map(|hold| format!("{hold}, which remains")).collect()
}

impl Args {
    fn objects(&self, mirror: &Mirror, cache: &Cache) -> Result<Vec<Object>> {
        if self.all {
            return Ok(everything(cache).collect());
        }
        self.names.iter().map(|name| name.find(cache, &KINDS, &mirror.cluster.namespace)).collect()
    }

    /// It is a class's hold that stops the sweep.
    fn require_classes(&self, mirror: &Mirror) -> Result<()> {
        match mirror.unread.get(&Kind::Class).filter(|_| self.all) {
            Some(error) => bail!("the classes are left as they were: {error}"),
            None => Ok(()),
        }
    }
}
