//! What a driver says of itself and of a class, within the host's bounds.

use std::time::Duration;

use rootstock_lifecycle::driver::Validation;
use rootstock_sandbox::{Driver, digest, types};

use super::answer::extension;

const MAX_BATCH: usize = 1000;
const MAX_ABSENCE_WINDOW: Duration = Duration::from_hours(24);
const MAX_DELETION_WINDOW: Duration = Duration::from_hours(1);

pub fn validated(driver: &Driver, class: &str, validation: types::Validation) -> Validation {
    let description = driver.description();
    let lines = |problems: Vec<types::Problem>| {
        let line = |problem: types::Problem| match problem.path.as_str() {
            "" => problem.message,
            path => format!("{path}: {}", problem.message),
        };
        problems.into_iter().map(line).collect()
    };
    // Hashed, to bound their size and to keep providers apart.
    let scope = |scope: &str| match scope {
        "" => String::new(),
        _ => digest(format!("{}\n{scope}", description.provider.to_lowercase()).as_bytes()),
    };
    let notice_scope =
        extension(&validation.extensions, "notice-scope").filter(|it| !it.is_empty());
    let said = |key| extension(&description.extensions, key);
    let reads = said("reads-per-second").and_then(|rate| rate.parse::<u32>().ok());
    Validation {
        errors: lines(validation.errors),
        warnings: lines(validation.warnings),
        throttle_scope: scope(&validation.throttle_scope),
        list_scope: scope(&validation.list_scope),
        absence_window: Duration::from_millis(description.absence_window).min(MAX_ABSENCE_WINDOW),
        deletion_window: Duration::from_millis(description.deletion_window)
            .min(MAX_DELETION_WINDOW),
        repeatable_launch: has_repeatable_launch(description),
        driver: format!("{} {}", description.provider, description.version),
        max_batch: largest_batch(driver),
        read_gap: Duration::from_secs(1) / reads.unwrap_or(1).max(1),
        notice_scope: driver.lists_notices().then(|| notice_scope.map_or(class.to_owned(), scope)),
        tags_field: driver.sets_tags().then(|| said("tags-field").unwrap_or("tags").to_owned()),
    }
}

pub fn has_repeatable_launch(description: &types::Description) -> bool {
    extension(&description.extensions, "repeatable-launch") == Some("true")
}

pub fn largest_batch(driver: &Driver) -> usize {
    (driver.description().max_batch as usize).clamp(1, MAX_BATCH)
}
