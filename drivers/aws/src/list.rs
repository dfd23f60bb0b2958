//! The cluster's instances, for the orphan sweep.

use rootstock_guest_sdk::{Class, Context, ListedMachine, Result};

use crate::{
    ec2::{Ec2, Instance},
    identity::{MARK_TAG, Ownership},
};

/// An instance without a name was not made for a Machine, and is left out.
pub fn all(context: &Context, class: &Class) -> Result<Vec<ListedMachine>> {
    let ec2 = Ec2::new(context, class)?;
    let entry = |instance: &Instance| {
        let entry =
            ListedMachine::new(ec2.provider_id(&instance.id), instance.name()?, instance.state);
        Some(entry.with_created_at(instance.started_at).with_cluster_mark(instance.tag(MARK_TAG)))
    };
    Ok(Ownership::of(class)?.all(&ec2)?.iter().filter_map(entry).collect())
}
