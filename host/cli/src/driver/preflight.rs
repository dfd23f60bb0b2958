//! The controller's checks of a candidate, before its ConfigMap is written. The signature and the
//! trial are left to the controller, which alone has the key and reaches the cloud.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use rootstock_drivers::choice::no_driver;
use rootstock_drivers::install::{
    DriverSpec, Loaded, Loaders, Stack, check_class, plain, settings_of,
};
use rootstock_drivers::{DriverOptions, Layer, Route};
use rootstock_sandbox::{Pod, Sandbox};

use super::site::Site;
use crate::components::{BUILT_INS, built_in};

/// Gives the loaded candidate.
pub async fn check(
    site: &Site,
    sandbox: Sandbox,
    route: &Route,
    spec: &DriverSpec,
) -> Result<Arc<Loaded>> {
    let options =
        DriverOptions { built_ins: BUILT_INS.into(), pod: Pod::imagined(), ..<_>::default() };
    let loaders = Loaders::new(sandbox, site.cluster.clone(), options)?;
    let candidate = Arc::new(loaders.of(route).load(spec, &[]).await?.0);
    let (provider, general) = (&route.provider, Route::general(&route.provider, Layer::Driver));
    let driver = serving(site, &loaders, &general).boxed_local().shared();
    let stack = match route.layer {
        Layer::Driver => Some(Stack::new(&candidate, candidate.clone(), None)?),
        Layer::Overlay => {
            let has_driver =
                site.maps.keys().any(|it| it.provider == *provider && it.layer == Layer::Driver);
            ensure!(
                has_driver || built_in(provider).is_some(),
                "provider {provider:?} is unknown: {}",
                no_driver(provider)
            );
            driver
                .clone()
                .await
                .map(|it| Stack::new(&it, it.clone(), Some(&candidate)))
                .transpose()?
        }
    };
    let (classes, named) =
        (site.cluster.classes(provider).await.map_err(plain)?, &spec.settings.classes);
    for name in named.iter().flatten() {
        let known = classes.iter().find(|class| class.name == *name);
        known.with_context(|| format!("there is no MachineClass {name} of provider {provider}"))?;
    }
    let canaries = site.canaries().filter(|it| it.provider == *provider && *it != route);
    let elsewhere = Vec::from_iter(
        canaries.filter_map(|it| settings_of(site.map(it)?).ok()?.classes).flatten(),
    );
    let is_its_own = |name: &String| {
        named.as_ref().is_none_or(|it| it.contains(name)) && !elsewhere.contains(name)
    };
    for (stack, class) in
        stack.iter().cycle().zip(&classes).filter(|(_, class)| is_its_own(&class.name))
    {
        let present =
            driver.clone().map(|it| it.and_then(|it| Stack::new(&it, it.clone(), None).ok()));
        check_class(stack, class, present).await?;
    }
    Ok(candidate)
}

async fn serving(site: &Site, loaders: &Loaders, route: &Route) -> Option<Arc<Loaded>> {
    let loader = loaders.of(route);
    let loaded = match site.map(route) {
        None => loader.load(&DriverSpec::default(), &[]).await,
        Some(_) => loader.restore(site.records(route).revisions().await.ok()?.last()?).await,
    };
    loaded.ok().map(|(loaded, _)| loaded.into())
}
