//! The annotations that steer a running fleet.

use std::sync::Arc;

use rootstock_lifecycle::policy::annotation_faults;
use rootstock_lifecycle::policy::fallback::{Chain, Skipped};
use rootstock_lifecycle::{Cache, Object, Settings};

use super::classes::ClassManifest;
use super::report::{Origin, Report};

pub fn check(object: &Object, origin: &Origin, report: &mut Report) {
    for fault in annotation_faults(object, &Settings::default()) {
        report.error(origin, "", fault);
    }
}

pub fn check_classes(classes: &[ClassManifest], report: &mut Report) {
    let object = |class: &ClassManifest| Object::Class(Arc::new(class.manifest.clone()));
    for class in classes {
        check(&object(class), &class.origin, report);
    }
    let cache = Cache::of(classes.iter().map(object));
    for ClassManifest { origin, manifest, .. } in classes {
        for skipped in Chain::of(&cache, manifest).skipped {
            match skipped {
                Skipped::Missing(name) => {
                    report.warning(
                        origin,
                        "",
                        format!("the fallback class {name:?} is not among the files"),
                    );
                }
                _ => report.error(origin, "", skipped),
            }
        }
    }
}
