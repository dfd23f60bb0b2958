//! `rootstock driver promote`.

use anyhow::{Context, bail, ensure};
use rootstock_drivers::Route;
use rootstock_drivers::install::{DriverSpec, plain, settings_of};

use super::site::{SiteFlags, WaitFlags, is_about};

#[derive(clap::Args)]
pub struct Args {
    /// A provider that has one canary, or the ConfigMap of a canary
    #[arg(value_name = "PROVIDER|CANARY")]
    name: String,
    /// Let it serve the other classes without a trial on their Machines
    #[arg(long)]
    skip_trial: bool,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    site: SiteFlags,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    ensure!(!args.wait.no_wait, "--no-wait would end the canary before its successor serves");
    let (site, name) = (args.site.connect().await?, args.name.to_lowercase());
    let named =
        site.canaries().filter(|it| it.provider == name || it.canary.as_ref() == Some(&name));
    let canary = match Vec::from_iter(named)[..] {
        [canary] => canary,
        [] => bail!("there is no canary for {name:?}; `driver install --classes` makes one"),
        ref several => {
            let names = Vec::from_iter(several.iter().filter_map(|it| it.canary.as_deref()));
            bail!("{name} has several canaries; name one of {}", names.join(", "))
        }
    };
    let map = site.map(canary).context("the canary has no ConfigMap")?;
    let verdict =
        site.verdict(canary).await?.filter(|it| is_about(it, map) && it.refusal.is_none());
    let serving = verdict.and_then(|it| it.serving);
    let serving = serving
        .with_context(|| format!("{canary} does not serve as it stands; see `driver list`"))?;

    let mut spec = DriverSpec::read(map)?;
    if spec.settings.image.is_some() {
        // By its digest, as a tag may have moved since the canary began.
        let kept = site.records(canary).revisions().await.map_err(plain)?.pop();
        spec = kept.and_then(|kept| kept.spec()).context("the canary's revision is not kept")?;
    }
    let general = Route { canary: None, ..canary.clone() };
    if let Some(map) = site.map(&general).filter(|_| !spec.settings.sets_grants()) {
        spec.settings.take_grants(settings_of(map)?);
    }
    (spec.settings.classes, spec.settings.skip_trial) =
        (None, args.skip_trial.then_some(serving.digest));
    site.put(&general, &spec, &args.wait).await?;
    site.remove(canary, &args.wait).await.map(drop)
}
