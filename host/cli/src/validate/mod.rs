//! `rootstock validate`: checks MachineClasses with their real driver, without a cluster.

mod documents;
pub mod manifests;
mod report;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rootstock_sandbox::{Driver, Grants, Sandbox, read_component};

use crate::builtin;
use manifests::ClassManifest;
use report::{Report, count};

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if there is an error; warnings alone leave the status at 0.")]
pub struct Args {
    /// YAML or JSON manifests: files, folders, or - for standard input. A class's credentials and
    /// user data are checked only if its Secrets are among them
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A driver component to use for its provider, in place of a built-in one. May be repeated
    #[arg(long = "driver", value_name = "FILE")]
    drivers: Vec<PathBuf>,
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let mut report = Report::default();
    let classes = manifests::read(&args.files, &mut report);
    let drivers = load_drivers(&args.drivers, &classes).await?;
    for manifest in &classes {
        match drivers.get(&manifest.provider.to_lowercase()) {
            Some(driver) => check(driver, manifest, &mut report).await,
            None => report.error(&manifest.origin, "provider", no_driver(&manifest.provider)),
        }
    }

    let out = &mut io::stdout().lock();
    report.print(classes.len(), out)?;
    let unchecked = classes.iter().filter(|manifest| !manifest.has_secrets).count();
    if unchecked > 0 {
        let classes = count(unchecked, "class", "classes");
        writeln!(out, "The Secrets of {classes} are not among the files, and were not checked.")?;
    }
    Ok(if report.first_error().is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// By provider, in lower case. A built-in driver is compiled only if a class needs it.
async fn load_drivers(
    files: &[PathBuf],
    classes: &[ClassManifest],
) -> Result<BTreeMap<String, Driver>> {
    let sandbox = Sandbox::new()?;
    let mut drivers = BTreeMap::new();
    for file in files {
        let load = async { sandbox.load(read_component(file)?).await };
        let driver = load.await.with_context(|| format!("--driver {}", file.display()))?;
        drivers.insert(driver.description().provider.to_lowercase(), driver);
    }
    for built_in in builtin::all() {
        let provider = built_in.provider.to_lowercase();
        let is_needed = classes.iter().any(|each| each.provider.to_lowercase() == provider);
        if is_needed && !drivers.contains_key(&provider) {
            drivers.insert(provider, sandbox.load(built_in.component).await?);
        }
    }
    Ok(drivers)
}

async fn check(driver: &Driver, manifest: &ClassManifest, report: &mut Report) {
    let origin = &manifest.origin;
    let validation = match driver.call(&Grants::default()).validate_class(&manifest.class).await {
        Ok(validation) => validation,
        Err(error) => return report.error(origin, "", format!("the driver failed: {error}")),
    };
    let counts =
        |path: &str| manifest.has_secrets || !(path == "secret" || path.starts_with("secret."));
    for problem in validation.errors.iter().filter(|problem| counts(&problem.path)) {
        report.error(origin, &problem.path, &problem.message);
    }
    for problem in validation.warnings.iter().filter(|problem| counts(&problem.path)) {
        report.warning(origin, &problem.path, &problem.message);
    }
}

fn no_driver(provider: &str) -> String {
    if provider.is_empty() {
        return "is required".into();
    }
    let built_in: Vec<_> = builtin::all().iter().map(|driver| driver.provider).collect();
    let built_in = built_in.join(", ");
    format!("no driver for \"{provider}\": give one with --driver, or use one of {built_in}")
}
