//! `rootstock replace`.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rootstock_api::{Machine, Resource, keys};
use rootstock_lifecycle::policy::replacement::{is_reason, request};
use rootstock_lifecycle::{Cache, Kind, Object};

use super::change::{Change, ChangeFlags};
use crate::cluster::Name;
use crate::console::warn;

#[derive(clap::Args)]
pub struct Args {
    /// Machines, or their Nodes
    #[arg(required_unless_present = "pool", conflicts_with = "pool")]
    machines: Vec<Name>,
    /// Every Machine that this MachineDeployment has now
    #[arg(long)]
    pool: Option<Name>,
    /// Goes into status, the log and the Event of its end
    #[arg(long, value_name = "TEXT", default_value = "by hand")]
    reason: String,
    /// Take the request back
    #[arg(long, conflicts_with = "reason")]
    cancel: bool,
    #[command(flatten)]
    change: ChangeFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    ensure!(is_reason(&args.reason), "{:?} is no reason; see --cancel", args.reason);
    let mirror = args.change.fleet.mirror().await?;
    let (cache, namespace) = (&mirror.cache(), &mirror.cluster.namespace);
    let mut machines = Vec::new();
    for name in &args.machines {
        if let Object::Machine(machine) = name.find(cache, &[Kind::Machine], namespace)? {
            machines.push(machine);
        }
    }
    if let Some(name) = &args.pool {
        let pool = name.find_pool(cache, namespace)?;
        let sets = cache.sets_owned_by(&pool.metadata.uid);
        machines.extend(sets.flat_map(|set| cache.machines_owned_by(&set.metadata.uid)).cloned());
        ensure!(!machines.is_empty(), "pool {} has no Machines", name.name);
    }
    let changes = machines.iter().map(|machine| args.change_of(cache, machine));
    args.change.apply(&mirror.cluster, changes.collect::<Result<_>>()?).await?;
    let holds = machines.iter().filter(|_| !args.cancel).filter_map(|it| cache.hold_over(it));
    let holds: BTreeSet<_> =
        holds.map(|hold| format!("{hold}, so the replacement waits")).collect();
    holds.into_iter().for_each(warn);
    Ok(())
}

impl Args {
    fn change_of(&self, cache: &Cache, machine: &Arc<Machine>) -> Result<Change> {
        let (name, meta) = (machine.name(), &machine.metadata);
        let object = Object::Machine(Arc::clone(machine));
        let on_node = cache.node_of(machine).filter(|node| request(&node.metadata).is_some());
        Ok(match (request(meta), on_node) {
            _ if meta.is_deleting() => Change::none(object, "is being deleted already"),
            (_, Some(node)) if self.cancel => bail!(
                "the request for Machine {name} is on its Node; first run: kubectl annotate node {} {}-",
                node.name(),
                keys::REPLACE
            ),
            (None, _) if self.cancel => Change::none(object, "has no request"),
            (Some(_), _) if self.cancel => Change::annotate(object, keys::REPLACE, None, "stays"),
            (Some(earlier), _) => {
                Change::none(object, format!("is to be replaced already ({earlier})"))
            }
            _ if cache.set_of(meta).is_none() => {
                bail!("Machine {name} has no set that would make a successor; delete it instead")
            }
            _ => Change::annotate(object, keys::REPLACE, Some(&self.reason), "will be replaced"),
        })
    }
}
