//! `rootstock driver rollback`.

use anyhow::{Context, ensure};
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use rootstock_drivers::install::{KeptRevision, Revision, fingerprint, plain};

use super::site::{Site, SiteFlags, WaitFlags};

#[derive(clap::Args)]
pub struct Args {
    provider: String,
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
    let provider = &args.provider.to_lowercase();
    let is_label = provider.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_label, "{provider:?} is not the name of a provider");
    let site = args.site.connect().await?;
    let history = site.records(provider).revisions().await.map_err(plain)?;
    let present = site.map(provider).map(fingerprint).unwrap_or_default();
    let kept = choose(&history, args.to, &present)
        .with_context(|| format!("cannot roll back {provider}"))?;
    let number = kept.number;
    let (revision, spec) = (kept.revision.as_ref().zip(kept.spec()))
        .with_context(|| format!("the Secret of revision {number} is damaged; try --to"))?;
    ensure!(
        revision.component.is_none() || spec.component.is_some() || spec.settings.image.is_some(),
        "the component of revision {number} did not fit its Secret; install it again"
    );
    println!("Going back to revision {number} ({})", revision.source());
    if *revision == Revision::default() {
        remove_config_map(&site, provider, &args.wait).await
    } else {
        site.put(provider, &spec, &args.wait).await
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

async fn remove_config_map(site: &Site, provider: &str, wait: &WaitFlags) -> anyhow::Result<()> {
    let maps = site.maps.get(provider).map_or(&[][..], Vec::as_slice);
    ensure!(maps.len() < 2, "{provider} has several ConfigMaps, and the next would take over");
    if let Some(map) = maps.first() {
        let unchanged = Preconditions { uid: map.uid(), resource_version: map.resource_version() };
        let options = DeleteParams::default().preconditions(unchanged);
        site.cluster.config_maps().delete(&map.name_any(), &options).await.map_err(plain)?;
        println!("ConfigMap {} is deleted", map.name_any());
    }
    if site.wait(provider, wait, |verdict| verdict.is_none().then_some(())).await?.is_some() {
        println!("{provider} is back to its built-in driver, if it has one");
    }
    Ok(())
}
