//! Whose instance it is. To keys of another account, EC2 shows it as absent.

use rootstock_guest_sdk::{Class, Code, Error, Machine, Operation, Result};
use serde::{Deserialize, Serialize};

use crate::ec2::{Ec2, Instance, credentials};

#[derive(Deserialize, Serialize)]
pub struct Account {
    id: String,
    /// A digest of the key or role that was seen to belong to it.
    principal: String,
}

/// The part of the step state that outlasts creation.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Remembered {
    pub account: Option<Account>,
}

impl Account {
    pub fn of(instance: &Instance, class: &Class) -> Option<Self> {
        let id = Some(instance.owner.clone()).filter(|id| !id.is_empty())?;
        Some(Self { id, principal: credentials::account(class) })
    }
}

pub fn remembered(machine: &Machine) -> Remembered {
    let operations = [Operation::Create, Operation::Initialize];
    operations.into_iter().find_map(|operation| machine.state_from(operation)).unwrap_or_default()
}

/// Fails if the class is known to look elsewhere than where the Machine's instance is.
pub fn check_absence(ec2: &Ec2, class: &Class, machine: &Machine) -> Result<()> {
    ec2.check_region_of(machine)?;
    let known = remembered(machine).account;
    let may_differ = |it: &Account| {
        it.principal != credentials::account(class) || credentials::is_the_pods(class)
    };
    let Some(Account { id, .. }) = known.filter(may_differ) else {
        return Ok(());
    };
    let doing = format!("checking that the class's new credentials are of account {id}");
    let asked = ec2.account_id().map_err(|error| error.context(doing))?;
    if asked == id {
        return Ok(());
    }
    let message = format!(
        "the class's credentials are of account {asked}, but the instance is in account {id}"
    );
    Err(Error::new(Code::FailedPrecondition, message).nothing_done())
}
