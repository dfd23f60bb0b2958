//! Which classes share a driver.

/// The classes that one driver serves: all those of a provider. Each route has a swap of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    /// In lower case.
    pub provider: String,
}

impl Route {
    pub fn of(provider: &str) -> Self {
        Self { provider: provider.to_lowercase() }
    }
}
