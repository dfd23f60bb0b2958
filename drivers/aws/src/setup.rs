//! What a launched instance still lacks of its class.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::ec2::{Instance, Interface};

/// After this long, EC2 shows all that an instance has.
const SETTLING_TIME: Duration = Duration::from_mins(5);

/// The part of a class that initialize applies.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setup {
    src_and_dst_checks_enabled: Option<bool>,
    network_interfaces: Vec<InterfaceSetup>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InterfaceSetup {
    device_index: Option<i32>,
    network_card_index: i32,
    ipv6_prefix_count: i32,
}

pub enum Task<'a> {
    DisableCheck(&'a str),
    AssignPrefixes(&'a str, usize),
}

impl Setup {
    /// The one test that both status and initialize use, so that they cannot disagree.
    pub fn is_complete(&self, instance: &Instance, now: SystemTime) -> bool {
        let tasks = self.tasks(&instance.interfaces, has_settled(instance, now));
        tasks.is_some_and(|tasks| tasks.is_empty())
    }

    pub fn disables_checks(&self) -> bool {
        self.src_and_dst_checks_enabled == Some(false)
    }

    pub fn wants_prefixes(&self) -> bool {
        self.network_interfaces.iter().any(|interface| interface.ipv6_prefix_count > 0)
    }

    /// `None` while an interface that needs work is not visible. One that a settled instance lacks
    /// was added to the class after the launch, and will never come.
    pub fn tasks<'a>(&self, interfaces: &'a [Interface], settled: bool) -> Option<Vec<Task<'a>>> {
        let mut tasks = Vec::new();
        for (position, wanted) in (0..).zip(&self.network_interfaces) {
            let prefixes = usize::try_from(wanted.ipv6_prefix_count).unwrap_or(0);
            let place = (wanted.network_card_index, wanted.device_index.unwrap_or(position));
            let Some(actual) = interfaces.iter().find(|each| (each.card, each.device) == place)
            else {
                if !settled && (self.disables_checks() || prefixes > 0) {
                    return None;
                }
                continue;
            };
            if self.disables_checks() && actual.checked {
                tasks.push(Task::DisableCheck(&actual.id));
            }
            if prefixes > actual.ipv6_prefixes {
                tasks.push(Task::AssignPrefixes(&actual.id, prefixes - actual.ipv6_prefixes));
            }
        }
        Some(tasks)
    }
}

pub fn has_settled(instance: &Instance, now: SystemTime) -> bool {
    let age = instance.started_at.and_then(|at| now.duration_since(at).ok());
    !instance.interfaces.is_empty() && age.is_some_and(|age| age > SETTLING_TIME)
}
