//! Showing in which fields a Machine differs from its class.

use std::collections::BTreeSet;
use std::sync::Arc;

use rootstock_api::keys;

use crate::machine::class::Blueprint;
use crate::machine::survey::Finding;
use crate::machine::{Draft, View};

const MOST_SHOWN: usize = 20;

#[derive(Default)]
pub struct Drift {
    /// Its class as this process first saw it. That stands in for the records of a Machine that has
    /// none, so that a takeover writes nothing.
    pub first_seen: Option<Arc<Blueprint>>,
}

impl Drift {
    pub fn advance(&mut self, view: &View, finding: Option<&Finding>, draft: &mut Draft) {
        let Some(class) = view.blueprint() else { return };
        // A new driver may know more about the same spec.
        self.first_seen.take_if(|first| first.hash == class.hash);
        let first = self.first_seen.get_or_insert_with(|| Arc::clone(class));
        let (mut edit, is_edited) = (view.edit(), first.hash != class.hash);
        let record = view.meta().annotation(keys::LAUNCH_FIELDS).unwrap_or(&first.fields);
        let mut fields = class.drift_from(record);
        if !fields.is_empty() {
            edit.annotate(keys::LAUNCH_FIELDS, Some(record));
        }
        match finding.filter(|finding| finding.spec == class.hash) {
            Some(finding) => fields.extend(finding.drift.iter().cloned()),
            None if is_edited || finding.is_some() => {}
            // Until the cloud has been asked, what a predecessor found stands.
            None => fields.extend(shown(view)),
        }
        let fields = Vec::from_iter(fields.into_iter().take(MOST_SHOWN)).join(", ");
        edit.annotate(keys::DRIFT, Some(&*fields).filter(|fields| !fields.is_empty()));
        draft.plan.write(edit.action(), "show how it differs from its class");
    }
}

fn shown(view: &View) -> BTreeSet<String> {
    let fields = view.meta().annotation(keys::DRIFT).into_iter().flat_map(|it| it.split(", "));
    fields.map(str::to_owned).collect()
}
