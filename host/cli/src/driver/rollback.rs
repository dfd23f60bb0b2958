//! `rootstock driver rollback`.

use anyhow::{Context, bail, ensure};
use rootstock_drivers::install::{KeptRevision, Revision, fingerprint, plain};
use rootstock_drivers::{Layer, Route};

use super::site::{Site, SiteFlags, WaitFlags, is_about};

#[derive(clap::Args)]
pub struct Args {
    /// A provider, or the ConfigMap of a canary
    #[arg(value_name = "PROVIDER|CANARY")]
    name: String,
    /// Roll back the provider's overlay, and not its driver
    #[arg(long)]
    overlay: bool,
    /// A number from `driver list --history` [default: the serving revision if the ConfigMap asks
    /// for something else, else the one before]
    #[arg(long, value_name = "REVISION")]
    to: Option<u64>,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    site: SiteFlags,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let name = &args.name.to_lowercase();
    let is_label = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_label, "{name:?} is not the name of a provider");
    let site = args.site.connect().await?;
    let general = Route::general(name, if args.overlay { Layer::Overlay } else { Layer::Driver });
    let route = site.canaries().find(|it| it.canary.as_ref() == Some(name)).unwrap_or(&general);
    let (history, map) = (site.records(route).revisions().await.map_err(plain)?, site.map(route));
    let verdict = site.verdict(route).await?.filter(|it| map.is_some_and(|map| is_about(it, map)));
    let never_served = history.is_empty() && verdict.is_some_and(|it| it.refusal.is_some());
    let kept = match choose(&history, args.to, &map.map(fingerprint).unwrap_or_default()) {
        Ok(kept) => kept,
        Err(_) if args.to.is_none() && map.is_some() && (never_served || route.is_optional()) => {
            return remove(&site, route, &args.wait).await;
        }
        Err(error) => {
            let others = site
                .maps
                .keys()
                .filter(|it| it.provider == *name && it.is_optional() && *it != route);
            let hint = |it: &Route| {
                format!(
                    "; for its {}, give {}",
                    it.layer,
                    it.canary.as_deref().unwrap_or("--overlay")
                )
            };
            bail!("cannot roll back {route}: {error}{}", String::from_iter(others.map(hint)));
        }
    };
    let number = kept.number;
    let (revision, spec) = (kept.revision.as_ref().zip(kept.spec()))
        .with_context(|| format!("the Secret of revision {number} is damaged; try --to"))?;
    ensure!(
        revision.component.is_none() || spec.component.is_some() || spec.settings.image.is_some(),
        "the component of revision {number} did not fit its Secret; install it again"
    );
    println!("Going back to revision {number} ({})", revision.source());
    if *revision == Revision::default() {
        remove(&site, route, &args.wait).await
    } else {
        site.put(route, &spec, &args.wait).await
    }
}

/// `present` is the fingerprint of the ConfigMap.
fn choose<'a>(
    history: &'a [KeptRevision],
    to: Option<u64>,
    present: &str,
) -> anyhow::Result<&'a KeptRevision> {
    if let Some(number) = to {
        let found = history.iter().find(|kept| kept.number == number);
        return found.with_context(|| format!("revision {number} is not kept"));
    }
    let (newest, earlier) = history.split_last().context("no revision is kept")?;
    match &newest.revision {
        Some(revision) if revision.fingerprint != present => Ok(newest),
        _ => earlier.last().context(
            "no earlier revision is kept; deleting its ConfigMap returns to the built-in driver",
        ),
    }
}

async fn remove(site: &Site, route: &Route, wait: &WaitFlags) -> anyhow::Result<()> {
    match site.remove(route, wait).await? {
        true if route.is_optional() => println!("{route} serves no more"),
        true => println!("{route} is back to its built-in driver, if it has one"),
        false => {}
    }
    Ok(())
}
