//! `rootstock rollout`.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rootstock_api::{MachineDeployment, Resource, StrategyType, whole_seconds};
use rootstock_lifecycle::outlook::{Revision, Scene};
use rootstock_lifecycle::{Kind, Object};
use serde_json::{Value, json};

use super::change::{Change, ChangeFlags};
use super::rollout_status;
use crate::cluster::{FleetFlags, Mirror, Name};
use crate::console::{print_table, say};

// kubectl's own.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Follow a pool's rollout or replacements to their end
    Status(rollout_status::Args),
    /// Show a pool's revisions
    History {
        pool: Name,
        /// Print this revision's template
        #[arg(long, value_name = "NUMBER")]
        revision: Option<i64>,
        #[command(flatten)]
        fleet: FleetFlags,
    },
    /// Go back to an earlier template
    Undo {
        /// A number from `rollout history`; 0 is the one before
        #[arg(long, value_name = "NUMBER", default_value_t = 0)]
        to_revision: i64,
        #[command(flatten)]
        target: Target,
    },
    /// Roll every Machine, with its template as it is
    Restart(Target),
    /// Stop rolling; the pool is still scaled and repaired
    Pause(Target),
    /// Go on rolling
    Resume(Target),
}

#[derive(clap::Args)]
pub struct Target {
    pool: Name,
    #[command(flatten)]
    change: ChangeFlags,
}

type Pool = Arc<MachineDeployment>;

pub async fn execute(command: Command) -> Result<()> {
    match command {
        Command::Status(args) => rollout_status::execute(args).await,
        Command::History { pool, revision, fleet } => {
            history(&fleet.mirror().await?, &pool, revision)
        }
        Command::Undo { to_revision, target } => {
            target.change(|mirror, pool| undo(mirror, pool, to_revision)).await
        }
        Command::Restart(target) => target.change(|_, pool| restart(pool)).await,
        Command::Pause(target) => target.change(|_, pool| Ok(pause(pool, true))).await,
        Command::Resume(target) => target.change(|_, pool| Ok(pause(pool, false))).await,
    }
}

impl Target {
    async fn change(self, decide: impl FnOnce(&Mirror, Pool) -> Result<Change>) -> Result<()> {
        let mirror = self.change.fleet.mirror().await?;
        let pool = self.pool.find_pool(&mirror.cache(), &mirror.cluster.namespace)?;
        self.change.apply(&mirror.cluster, vec![decide(&mirror, pool)?]).await
    }
}

fn history(mirror: &Mirror, name: &Name, number: Option<i64>) -> Result<()> {
    let cache = &mirror.cache();
    let pool = name.find_pool(cache, &mirror.cluster.namespace)?;
    let revisions = Scene { cache, now: Timestamp::now() }.revisions(&pool);
    if let Some(number) = number {
        say(serde_saphyr::to_string(&find(&revisions, number)?.set.spec.template)?.trim_end());
        return Ok(());
    }
    let cells = |Revision { number, set, is_current }: &Revision| {
        [
            format!("{number}{}", if *is_current { " (current)" } else { "" }),
            set.name().to_owned(),
            set.spec.template.spec.class.name.clone(),
            set.status.replicas.to_string(),
            set.metadata.created().to_string(),
            set.metadata.annotation(CHANGE_CAUSE).unwrap_or("-").to_owned(),
        ]
    };
    let head = ["REVISION", "SET", "CLASS", "MACHINES", "CREATED", "CHANGE-CAUSE"];
    print_table(head, revisions.iter().map(cells));
    Ok(())
}

fn find<'a, 'b>(revisions: &'a [Revision<'b>], number: i64) -> Result<&'a Revision<'b>> {
    if number == 0 {
        return revisions.iter().rfind(|it| !it.is_current).context("no earlier revision is kept");
    }
    let found = revisions.iter().find(|it| it.number == number);
    found.with_context(|| format!("revision {number} is not kept"))
}

fn undo(mirror: &Mirror, pool: Pool, number: i64) -> Result<Change> {
    require_resumed(&pool)?;
    let cache = &mirror.cache();
    let revisions = Scene { cache, now: Timestamp::now() }.revisions(&pool);
    let Revision { number, set, is_current } = *find(&revisions, number)?;
    let (object, class) = (Object::Deployment(pool), &set.spec.template.spec.class.name);
    if is_current {
        return Ok(Change::none(object, format!("has the template of revision {number} already")));
    }
    ensure!(
        cache.classes.get(class).is_some_and(|it| !it.metadata.is_deleting())
            || mirror.unread.contains_key(&Kind::Class),
        "revision {number} needs MachineClass {class}, which is gone or being deleted"
    );
    let patch = json!({"spec": {"rollbackTo": {"revision": number}}});
    Ok(Change::patch(object, patch, format!("rolled back to revision {number}")))
}

fn restart(pool: Pool) -> Result<Change> {
    require_resumed(&pool)?;
    ensure!(
        pool.spec.strategy.kind != StrategyType::InPlaceUpdate,
        "pool {0} is updated in place, which makes no new VM; run: rootstock replace --pool {0}",
        pool.name()
    );
    let annotations = json!({RESTARTED_AT: whole_seconds(Timestamp::now())});
    let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
    Ok(Change::patch(Object::Deployment(pool), patch, "restarted"))
}

fn pause(pool: Pool, wanted: bool) -> Change {
    let (is_paused, object) = (pool.spec.paused, Object::Deployment(pool));
    let patch = |value: Value| json!({"spec": {"paused": value}});
    match (is_paused, wanted) {
        (true, true) => Change::none(object, "is paused already"),
        (false, false) => Change::none(object, "is not paused"),
        (false, true) => Change::patch(object, patch(json!(true)), "paused"),
        (true, false) => Change::patch(object, patch(Value::Null), "resumed"),
    }
}

fn require_resumed(pool: &Pool) -> Result<()> {
    let name = pool.name();
    ensure!(!pool.spec.paused, "pool {name} is paused; first run: rootstock rollout resume {name}");
    Ok(())
}
