//! Which classes share a driver or an overlay.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum Layer {
    Driver,
    Overlay,
}

impl Layer {
    pub const ALL: [Self; 2] = [Self::Driver, Self::Overlay];

    /// Of its ConfigMaps. The value is the provider.
    pub fn label(self) -> &'static str {
        match self {
            Self::Driver => "rootstock.dev/driver",
            Self::Overlay => "rootstock.dev/overlay",
        }
    }
}

/// One place in which a component can serve. Each has a swap and revisions of its own, and builds
/// only on routes that sort before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    /// In lower case.
    pub provider: String,
    pub layer: Layer,
    /// The ConfigMap that names its classes. None serves all that no canary of its layer does.
    pub canary: Option<String>,
}

impl Route {
    pub fn general(provider: &str, layer: Layer) -> Self {
        Self { provider: provider.to_lowercase(), layer, canary: None }
    }

    /// Without a ConfigMap it steps aside, where a provider's general driver is the built-in one.
    pub fn is_optional(&self) -> bool {
        self.layer == Layer::Overlay || self.canary.is_some()
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.provider)?;
        if self.layer == Layer::Overlay {
            write!(out, " overlay")?;
        }
        self.canary.iter().try_for_each(|name| write!(out, " canary {name}"))
    }
}
