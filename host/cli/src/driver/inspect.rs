//! `rootstock driver inspect`.

use std::path::PathBuf;
use std::time::Duration;

use rootstock_api::duration;
use rootstock_drivers::install::pack;
use rootstock_sandbox::Sandbox;
use serde_json::json;

use crate::components::load_named;
use crate::console::Format;

#[derive(clap::Args)]
pub struct Args {
    /// The component, raw or gzipped, or the name of a built-in driver
    file: PathBuf,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

pub async fn execute(args: Args) -> anyhow::Result<()> {
    let (driver, raw) = load_named(&Sandbox::new()?, &args.file).await?;
    let description = driver.description();
    let hosts: Vec<String> = driver.wanted_hosts().iter().map(ToString::to_string).collect();
    let packed_size = pack(&raw).map(|packed| packed.len());
    let window = |milliseconds| duration::format(Duration::from_millis(milliseconds));
    let abilities = [("notices", driver.lists_notices()), ("tags", driver.sets_tags())];
    let abilities: Vec<_> =
        abilities.iter().filter(|(_, has)| *has).map(|(name, _)| *name).collect();
    let layer = if driver.is_overlay() { "overlay" } else { "driver" };
    if args.output == Format::Json {
        let facts = json!({
            "provider": description.provider,
            "layer": layer,
            "version": description.version,
            "scheme": driver.scheme(),
            "digest": driver.digest(),
            "size": raw.len(),
            "fitsConfigMap": packed_size.is_some(),
            "maxBatch": description.max_batch,
            "absenceWindow": window(description.absence_window),
            "deletionWindow": window(description.deletion_window),
            "abilities": abilities,
            "hosts": hosts,
            "imports": driver.imports(),
        });
        println!("{facts:#}");
        return Ok(());
    }
    let packed = match packed_size {
        Some(size) => format!("{} kB gzipped", size.div_ceil(1000)),
        None => "too large for a ConfigMap, so it needs a registry".into(),
    };
    show("Provider", &[&description.provider]);
    show("Version", &[&description.version]);
    show("Digest", &[driver.digest()]);
    show("Size", &[format!("{} kB, {packed}", raw.len().div_ceil(1000))]);
    if driver.is_overlay() {
        show("Kind", &["an overlay, which runs under its driver's grants and sees no credential"]);
        show("Replaces", &abilities);
        show("Imports", &driver.imports());
        return Ok(());
    }
    let held = driver.scheme().map(|scheme| format!("held by the host ({scheme})"));
    show("Credentials", &[held.as_deref().unwrap_or("the driver gets the whole Secret")]);
    show("Largest batch", &[description.max_batch.to_string()]);
    show("Absence window", &[window(description.absence_window)]);
    show("Deletion window", &[window(description.deletion_window)]);
    show("Also does", &abilities);
    show("Asks for", &hosts);
    show("Imports", &driver.imports());
    Ok(())
}

fn show(name: &str, values: &[impl AsRef<str>]) {
    println!("{:17}{}", format!("{name}:"), values.first().map_or("nothing", AsRef::as_ref));
    values.iter().skip(1).for_each(|value| println!("{:17}{}", "", value.as_ref()));
}
