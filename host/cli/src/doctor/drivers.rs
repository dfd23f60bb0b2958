//! The controller's verdict on each driver, and the same drivers loaded here.

use anyhow::{Result, anyhow, ensure};
use kube::ResourceExt;
use rootstock_drivers::install::{DriverSpec, Loaded, Loaders, Verdict, plain, settings_of};
use rootstock_drivers::{Availability, DriverOptions, Layer, Route, Serving, Standing};
use rootstock_sandbox::{Network, Sandbox};

use super::controller::Controller;
use super::report::Report;
use crate::components::{BUILT_INS, inherited_env_from, inherited_roots};
use crate::driver::{Site, is_about};

/// Gives the routes, with the reason as a refusal where one cannot be called from here.
pub async fn check(
    site: &Site,
    controller: &Controller,
    report: &mut Report,
) -> Result<Vec<Standing>> {
    // It allows no identity of a pod, so nothing asks this machine's metadata service.
    let options = DriverOptions {
        built_ins: BUILT_INS.into(),
        default_env: inherited_env_from(|name| controller.variable(name)),
        read_dirs: Vec::new(),
        ..DriverOptions::default()
    };
    let network = Network { extra_roots_pem: inherited_roots()?, proxy: None };
    let loaders = Loaders::new(Sandbox::with_network(network)?, site.cluster.clone(), options)?;
    let mut standings = Vec::new();
    for (route, map) in site.maps.keys().filter_map(|route| Some((route, site.map(route)?))) {
        let (name, verdict) = (map.name_any(), site.verdict(route).await?);
        report_verdict(&name, verdict.as_ref().filter(|it| is_about(it, map)), report);
        let has_key = controller.flag("driver-public-key").is_some();
        let availability = match load(site, &loaders, route, verdict, has_key).await {
            Ok(mut loaded) => {
                loaded.revision.config_map = Some(name);
                Availability::Serving(Serving::ready(loaded))
            }
            Err(error) => Availability::Refused(format!("ConfigMap {name}: {error:#}")),
        };
        let named = settings_of(map).ok().and_then(|it| it.classes).unwrap_or_default();
        standings.push(Standing { route: route.clone(), availability, named });
    }
    let built_in = BUILT_INS.iter().map(|it| Route::general(it.provider, Layer::Driver));
    let mut providers = Vec::new();
    for route in built_in.filter(|route| site.map(route).is_none()) {
        let loader = loaders.of(&route);
        let load = async move {
            let loaded = loader.load(&DriverSpec::default(), &[]).await;
            loaded.map(|(loaded, _)| loaded).map_err(|refusal| refusal.cause)
        };
        let availability = Availability::Serving(Serving::lazy(<_>::default(), load));
        providers.push(route.provider.clone());
        standings.push(Standing { route, availability, named: Vec::new() });
    }
    if !providers.is_empty() {
        report.ok(format!("Built in, with no ConfigMap: {}.", providers.join(", ")));
    }
    Ok(standings)
}

fn report_verdict(name: &str, verdict: Option<&Verdict>, report: &mut Report) {
    let Some(verdict) = verdict else {
        return report.warning(
            format!("No controller has judged ConfigMap {name} as it is now."),
            "See that one leads, and may list ConfigMaps and write Secrets in that namespace.",
        );
    };
    match (&verdict.refusal, &verdict.serving) {
        (Some(cause), _) => report.problem(
            format!("ConfigMap {name} is refused: {cause}"),
            "Mend the ConfigMap, or go back with rootstock driver rollback.",
        ),
        (None, serving) => {
            let version = serving.as_ref().map_or("", |it| &it.version);
            report.ok(format!("ConfigMap {name} serves version {version}."));
        }
    }
    for note in &verdict.notes {
        report.warning(format!("ConfigMap {name}: {note}"), "Change the setting or the flag.");
    }
    for other in &verdict.ignored {
        report.warning(format!("ConfigMap {other} is ignored in favour of {name}."), "Delete one.");
    }
}

/// What gets the credentials here must be no more than what the controller would trust with them.
async fn load(
    site: &Site,
    loaders: &Loaders,
    route: &Route,
    verdict: Option<Verdict>,
    has_key: bool,
) -> Result<Loaded> {
    let loader = loaders.of(route);
    let Some(verdict) = verdict else {
        ensure!(!has_key, "no controller has checked its signature");
        let spec = site.map(route).map(DriverSpec::read).transpose()?.unwrap_or_default();
        return Ok(loader.load(&spec, &[]).await?.0);
    };
    ensure!(verdict.serving.is_some(), "it is refused");
    ensure!(verdict.notes.is_empty(), "the controller has cut its settings");
    let kept = site.records(route).revisions().await.map_err(plain)?.pop();
    Ok(loader.restore(&kept.ok_or(anyhow!("no revision is kept"))?).await?.0)
}
