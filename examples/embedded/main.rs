//! The controller as a library, with a driver that the program brings along.
//!
//! `cargo run --example embedded -- KUBECONFIG NAMESPACE PROVIDER DRIVER.wasm`

use anyhow::{Context, bail};
use rootstock_controller::drivers::BuiltIn;
use rootstock_controller::{Kubeconfig, Options};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Ok([kubeconfig, namespace, provider, driver]) = <[String; 4]>::try_from(arguments) else {
        bail!("usage: embedded KUBECONFIG NAMESPACE PROVIDER DRIVER.wasm");
    };
    // A real program would use `include_bytes!`.
    let component = std::fs::read(&driver).with_context(|| format!("cannot read {driver}"))?;
    tracing_subscriber::fmt().init();

    let mut options = Options::new(Kubeconfig::File(kubeconfig.into()));
    options.settings.namespace = namespace;
    options.drivers.built_ins =
        vec![BuiltIn { provider: provider.leak(), component: component.leak() }];

    let stop = async { tokio::signal::ctrl_c().await.expect("a signal handler") };
    rootstock_controller::run(options, stop).await
}
