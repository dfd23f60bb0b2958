//! Which of a provider's routes serve a class.

use std::sync::Arc;

use crate::install::Stack;
use crate::route::{Layer, Route};
use crate::serving::{Availability, Serving, Standing};

#[derive(Clone, PartialEq)]
pub struct Choice {
    /// The driver, and then its overlay if it has one.
    pub layers: Vec<(Route, Arc<Serving>)>,
    /// Whose grants apply: a canary that sets none has the general driver's.
    pub granting: Arc<Serving>,
}

#[derive(Debug, PartialEq)]
pub enum Unserved {
    Deciding,
    /// With the cause.
    Refused(String),
}

pub fn no_driver(provider: &str) -> String {
    format!(
        "no driver is built in, and no ConfigMap has the label {}={provider}",
        Layer::Driver.label()
    )
}

/// A canary or an overlay that should serve and cannot is never passed over.
pub fn choose(provider: &str, standings: &[Standing], class: &str) -> Result<Choice, Unserved> {
    let driver = in_layer(standings, Layer::Driver, Some(class))?;
    let driver = driver.ok_or_else(|| Unserved::Refused(no_driver(provider)))?;
    let general = match driver.1.revision.settings.sets_grants() {
        true => None,
        false => in_layer(standings, Layer::Driver, None)?,
    };
    let granting = general.map_or_else(|| driver.1.clone(), |(_, serving)| serving);
    let overlay = in_layer(standings, Layer::Overlay, Some(class))?;
    Ok(Choice { layers: [driver].into_iter().chain(overlay).collect(), granting })
}

/// Without a class, the general one.
fn in_layer(
    standings: &[Standing],
    layer: Layer,
    class: Option<&str>,
) -> Result<Option<(Route, Arc<Serving>)>, Unserved> {
    let layer = standings.iter().filter(|it| it.route.layer == layer);
    let mut canaries = layer.clone().filter(|it| class.is_some() && it.route.canary.is_some());
    let has_class = |classes: &[String]| classes.iter().any(|name| Some(name.as_str()) == class);
    let is_refused = |it: &&Standing| matches!(it.availability, Availability::Refused(_));
    // Until a canary is restored, nobody knows which classes it had.
    let chosen =
        (canaries.clone().find(|it| it.serving().is_some_and(|it| has_class(it.classes()))))
            .or_else(|| canaries.clone().find(|it| it.availability == Availability::Deciding))
            .or_else(|| canaries.find(|it| is_refused(it) && has_class(&it.named)))
            .or_else(|| layer.clone().find(|it| it.route.canary.is_none()));
    let Some(chosen) = chosen else { return Ok(None) };
    match &chosen.availability {
        Availability::Deciding => Err(Unserved::Deciding),
        Availability::Refused(why) => Err(Unserved::Refused(why.clone())),
        _ => Ok(chosen.serving().map(|serving| (chosen.route.clone(), serving.clone()))),
    }
}

impl Choice {
    pub async fn stack(&self) -> Result<Stack, String> {
        let (driver, granting) = (self.layers[0].1.loaded().await?, self.granting.loaded().await?);
        let overlay = self.layers.get(1).and_then(|(_, overlay)| overlay.if_loaded());
        Stack::new(&driver, granting, overlay).map_err(|error| error.to_string())
    }

    pub fn servings(&self) -> impl Iterator<Item = &Arc<Serving>> {
        self.layers.iter().map(|(_, serving)| serving)
    }

    /// Empty for classes on the general routes alone.
    pub fn canaries(&self) -> String {
        self.layers
            .iter()
            .filter_map(|(route, _)| Some(format!("/{}", route.canary.as_ref()?)))
            .collect()
    }
}
