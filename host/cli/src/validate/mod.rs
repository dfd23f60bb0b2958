//! `rootstock validate`: judges manifests as the controller would, without a cluster.

mod annotations;
pub mod classes;
mod documents;
mod drivers;
mod fields;
pub mod objects;
mod pools;
pub mod report;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rootstock_drivers::interface::Invocation;
use rootstock_lifecycle::driver::{
    ClassFault, Error, Validation, class_faults, misspelt_placeholders,
};
use rootstock_sandbox::{Driver, Grants, Pod};

use crate::components::BUILT_INS;
use classes::ClassManifest;
use drivers::{Choice, Drivers};
use report::{Report, count};

#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if there is an error, or with --strict a warning.")]
pub struct Args {
    /// YAML or JSON manifests: files, folders, or - for standard input. A class's credentials and
    /// user data are checked only if its Secrets are among them
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// A driver to use for its provider in place of a built-in one, or an overlay. May be repeated
    #[arg(long = "driver", value_name = "FILE")]
    drivers: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub async fn execute(args: Args) -> Result<ExitCode> {
    let mut report = Report::default();
    let objects = objects::read(&args.files, &mut report);
    let classes = classes::read(&objects, &mut report);
    annotations::check_classes(&classes, &mut report);
    let (mut drivers, mut others) = (Drivers::load(&args.drivers).await?, 0);
    for object in objects.iter().filter(|it| !["MachineClass", "Secret"].contains(&it.kind())) {
        if pools::check(object, &classes, &mut report) || drivers.check(object, &mut report).await {
            others += 1;
        } else {
            report.skip(format!("objects of kind {}", object.kind()));
        }
    }
    let grants = Grants { pod: Pod::imagined(), ..Grants::default() };
    for each in &classes {
        match drivers.of(&each.class).await? {
            Choice::Driver(driver) => check(&driver, &grants, each, &mut report).await,
            Choice::InRegistry => {
                report.skip(format!(
                    "providerSpec of MachineClass {}; give its driver with --driver",
                    each.class.name
                ));
                judge(each, &Ok(Validation::default()), &mut report);
            }
            Choice::None => {
                report.error(&each.origin, "provider", no_driver(&each.manifest.provider))
            }
        }
    }

    let out = &mut io::stdout().lock();
    report.print(classes.len(), others, out)?;
    let unchecked = classes.iter().filter(|manifest| !manifest.has_secrets).count();
    if unchecked > 0 {
        let classes = count(unchecked, "class", "classes");
        writeln!(out, "The Secrets of {classes} are not among the files, and were not checked.")?;
    }
    Ok(if report.stop_at_error().is_err() || (args.strict && !report.is_clean()) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

/// Judges the class as the controller would, apart from Secrets that are not among the files.
pub async fn check(driver: &Driver, grants: &Grants, subject: &ClassManifest, report: &mut Report) {
    let validation = Invocation::new(driver, grants, &subject.class).validate().await;
    judge(subject, &validation.map_err(Error::from), report);
}

fn judge(subject: &ClassManifest, validation: &Result<Validation, Error>, report: &mut Report) {
    let ClassManifest { origin, manifest, class, has_secrets } = subject;
    misspelt_placeholders(class).iter().for_each(|fault| report.error(origin, "", fault));
    let counts = |problem: &&String| {
        *has_secrets || !(problem.starts_with("secret:") || problem.starts_with("secret."))
    };
    for fault in class_faults(manifest, class, validation) {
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
