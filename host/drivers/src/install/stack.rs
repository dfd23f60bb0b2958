//! What serves one class: a driver, its grants, and perhaps an overlay.

use std::sync::Arc;

use rootstock_sandbox::{Driver, Grants};

use super::Loaded;

#[derive(Clone)]
pub struct Stack {
    pub driver: Driver,
    granting: Arc<Loaded>,
}

impl Stack {
    /// Under the grants of `granting`, which is the driver itself unless that is a canary without any.
    pub fn new(
        driver: &Loaded,
        granting: Arc<Loaded>,
        overlay: Option<&Loaded>,
    ) -> anyhow::Result<Self> {
        let driver = overlay
            .map_or_else(|| Ok(driver.driver.clone()), |it| driver.driver.under(&it.driver))?;
        Ok(Self { driver, granting })
    }

    pub fn grants(&self) -> &Grants {
        &self.granting.grants
    }
}
