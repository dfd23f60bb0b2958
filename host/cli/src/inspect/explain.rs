//! `rootstock explain`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, MachineSet, Resource};
use rootstock_lifecycle::outlook::Scene;
use rootstock_lifecycle::{Cache, Kind, Object};
use serde::Serialize;

use super::gone::Gone;
use super::history::mentions;
use super::page;
use super::story::{Dossier, PoolStory, Story};
use super::text::Pen;
use crate::cluster::{Cluster, FleetFlags, Name, lease_warning};
use crate::console::{Format, say_in_one_line};

const KINDS: [Kind; 2] = [Kind::Machine, Kind::Deployment];

#[derive(clap::Args)]
pub struct Args {
    /// A Machine, also one that is gone, its Node, or a pool
    name: Name,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    fleet: FleetFlags,
}

pub async fn execute(args: Args) -> Result<()> {
    let (name, cluster) = (&args.name, args.fleet.cluster.connect().await?);
    let cache = &match args.fleet.mirror_of(cluster.within(&cluster.namespace)).await {
        Ok(mirror) => mirror.cache(),
        Err(error) => match cluster.reader.get(Kind::Machine, &name.name).await {
            Ok(Some(machine)) => Cache::of([Object::Machine(Arc::new(machine))]),
            _ => return Err(error),
        },
    };
    let scene = Scene { cache, now: Timestamp::now() };
    let page = match name.look_up(cache, &KINDS)? {
        Some(Object::Machine(machine)) => {
            let dossier = gather(&cluster, Arc::unwrap_or_clone(machine)).await;
            args.render(&Story::new(scene, &dossier), page::of_machine)
        }
        Some(Object::Deployment(pool)) => {
            args.render(&tell(&cluster, scene, &pool).await, page::of_pool)
        }
        _ => match Gone::find(&cluster, &name.name).await {
            Ok(Some(gone)) if name.kind != Some(Kind::Deployment) => {
                args.render(&gone, page::of_gone)
            }
            _ => return Err(name.not_found(cache, &KINDS, &cluster.namespace)),
        },
    }?;
    if let (Format::Text, Ok(Some(warning))) = (args.output, lease_warning(&cluster).await) {
        say_in_one_line(warning);
    }
    Ok(std::io::stdout().write_all(page.as_bytes())?)
}

impl Args {
    fn render<T: Serialize>(&self, story: &T, draw: fn(&T, Pen) -> String) -> Result<String> {
        Ok(match self.output {
            Format::Text => draw(story, Pen::for_stdout()),
            Format::Json => serde_json::to_string_pretty(story)? + "\n",
        })
    }
}

async fn tell(cluster: &Cluster, scene: Scene<'_>, pool: &Arc<MachineDeployment>) -> PoolStory {
    let mut gaps = Vec::new();
    let mut events = or_gap(cluster.events_about(&pool.metadata).await, "its Events", &mut gaps);
    for revision in scene.revisions(pool) {
        events.extend(cluster.events_about(&revision.set.metadata).await.unwrap_or_default());
    }
    PoolStory::new(scene, pool, &events, gaps)
}

/// Whoever may read only the Machine still gets what it tells.
async fn gather(cluster: &Cluster, machine: Machine) -> Dossier {
    let mut gaps = Vec::new();
    let class = or_gap(
        cluster.reader.get(Kind::Class, &machine.spec.class.name).await,
        "its class",
        &mut gaps,
    );
    let mut events = or_gap(cluster.events_about(&machine.metadata).await, "its Events", &mut gaps);
    let mut set: Option<MachineSet> = None;
    if let Some(owner) =
        machine.metadata.controller().filter(|owner| owner.kind == Kind::Set.name())
    {
        set = or_gap(cluster.reader.get(Kind::Set, &owner.name).await, "its set", &mut gaps);
        // The reference alone says who will replace the Machine.
        let set = set.get_or_insert_default();
        (set.metadata.name, set.metadata.uid) = (owner.name.clone(), owner.uid.clone());
        let of_set = cluster.events_about(&set.metadata).await.unwrap_or_default();
        events.extend(of_set.into_iter().filter(|event| mentions(event, machine.name())));
    }
    Dossier { machine, set, class, events, gaps }
}

fn or_gap<T: Default>(result: Result<T>, what: &str, gaps: &mut Vec<String>) -> T {
    result.unwrap_or_else(|error| {
        gaps.push(format!("Cannot read {what}: {error:#}"));
        T::default()
    })
}
