//! `rootstock validate`: checks MachineClasses with their real driver, without a cluster.

mod documents;
pub mod manifests;
pub mod report;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rootstock_drivers::interface::Invocation;
use rootstock_lifecycle::driver::{ClassFault, Error, class_faults};
use rootstock_sandbox::{Driver, Grants, Sandbox};

use crate::components::{BUILT_INS, built_in, load_file};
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
    for each in &classes {
        match drivers.get(&each.class.provider) {
            Some(driver) => check(driver, &Grants::default(), each, &mut report).await,
            None => report.error(&each.origin, "provider", no_driver(&each.manifest.provider)),
        }
    }

    let out = &mut io::stdout().lock();
    report.print(classes.len(), out)?;
    let unchecked = classes.iter().filter(|manifest| !manifest.has_secrets).count();
    if unchecked > 0 {
        let classes = count(unchecked, "class", "classes");
        writeln!(out, "The Secrets of {classes} are not among the files, and were not checked.")?;
    }
    Ok(if report.stop_at_error().is_err() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// By provider, in lower case. A built-in driver is compiled only if a class needs it.
async fn load_drivers(
    files: &[PathBuf],
    classes: &[ClassManifest],
) -> Result<BTreeMap<String, Driver>> {
    let sandbox = Sandbox::new()?;
    let mut drivers = BTreeMap::new();
    for file in files {
        let (driver, _) = load_file(&sandbox, file).await.context("--driver")?;
        drivers.insert(driver.description().provider.to_lowercase(), driver);
    }
    for provider in classes.iter().map(|manifest| &manifest.class.provider) {
        if let Some(component) = built_in(provider).filter(|_| !drivers.contains_key(provider)) {
            drivers.insert(provider.clone(), sandbox.load(component).await?);
        }
    }
    Ok(drivers)
}

/// Judges the class as the controller would, apart from Secrets that are not among the files.
pub async fn check(driver: &Driver, grants: &Grants, subject: &ClassManifest, report: &mut Report) {
    let ClassManifest { origin, manifest, class, has_secrets } = subject;
    let validation = Invocation::new(driver, grants, class).validate().await.map_err(Error::from);
    let counts = |problem: &&String| {
        *has_secrets || !(problem.starts_with("secret:") || problem.starts_with("secret."))
    };
    for fault in class_faults(manifest, class, &validation) {
        match fault {
            ClassFault::Rejected(errors) => {
                errors.iter().filter(counts).for_each(|error| report.error(origin, "", error));
            }
            ClassFault::DriverFailed(_) => report.error(origin, "the driver failed", fault),
            ClassFault::NoUserData if !has_secrets => {}
            _ => report.error(origin, "", fault),
        }
    }
    for warning in validation.iter().flat_map(|it| &it.warnings).filter(counts) {
        report.warning(origin, "", warning);
    }
}

fn no_driver(provider: &str) -> String {
    if provider.is_empty() {
        return "is required".into();
    }
    let built_in: Vec<_> = BUILT_INS.iter().map(|driver| driver.provider).collect();
    let built_in = built_in.join(", ");
    format!("no driver for \"{provider}\": give one with --driver, or use one of {built_in}")
}
