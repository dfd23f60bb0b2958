//! What is special about a pool or a Machine, whether it waits or not. Also part of `-o json`.

use std::sync::Arc;

use jiff::Timestamp;
use rootstock_api::{Machine, MachineDeployment, keys};
use serde::Serialize;

use super::scene::Scene;
use crate::policy::hold::Hold;
use crate::policy::replacement::{deadline, request};
use crate::policy::window::{State, Window};
use crate::policy::{annotation_faults, hooks};
use crate::{Kind, Object, Settings};

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineMarks {
    /// On itself or its Node.
    pub hold: Option<String>,
    /// The reason of a request or a notice.
    pub replace: Option<String>,
    pub replace_by: Option<Timestamp>,
    pub drift: Vec<String>,
    pub preserved_until: Option<Timestamp>,
    pub cordoned: bool,
    /// The class that had no capacity for it.
    pub first_class: Option<String>,
    pub hooks: Vec<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolMarks {
    /// On itself, or on a class that it uses.
    pub hold: Option<String>,
    pub window: Option<WindowMark>,
    pub max_age: Option<String>,
    pub on_drift: Option<String>,
    pub annotation_faults: Vec<String>,
}

#[derive(PartialEq, Serialize)]
pub struct WindowMark {
    pub text: String,
    pub open: bool,
    /// `None` if it cannot be read.
    pub until: Option<Timestamp>,
}

impl MachineMarks {
    pub fn of(Scene { cache, .. }: Scene, machine: &Machine) -> Self {
        let meta = &machine.metadata;
        let drift = meta.annotation(keys::DRIFT).into_iter().flat_map(|it| it.split(", "));
        let hooks =
            [keys::PRE_DRAIN_HOOK, keys::PRE_TERMINATE_HOOK].map(|it| hooks::limits(meta, it));
        Self {
            hold: cache.own_hold(machine).map(|hold| hold.to_string()),
            replace: request(meta).map(str::to_owned),
            replace_by: deadline(meta),
            drift: drift.map(str::to_owned).collect(),
            preserved_until: machine.status.current_status.preserve_expiry_time,
            cordoned: cache.node_of(machine).is_some_and(|node| node.spec.unschedulable),
            first_class: meta.annotation(keys::FIRST_CLASS).map(str::to_owned),
            hooks: hooks.into_iter().flatten().map(|(key, _)| key.to_owned()).collect(),
        }
    }

    /// Those that a wait does not tell.
    pub fn lines(&self) -> Vec<String> {
        let drift = Some(self.drift.join(", ")).filter(|fields| !fields.is_empty());
        let lines = [
            self.hold.clone(),
            drift.map(|fields| format!("Differs from its class in {fields}")),
            self.preserved_until.map(|time| format!("Preserved until {time}")),
            self.cordoned.then(|| "Its Node is cordoned".to_owned()),
            self.first_class
                .as_ref()
                .map(|it| format!("A fallback, as class {it} had no capacity")),
        ];
        lines.into_iter().flatten().collect()
    }
}

impl PoolMarks {
    pub fn of(Scene { cache, now }: Scene, deployment: &Arc<MachineDeployment>) -> Self {
        let meta = &deployment.metadata;
        let mut in_use = cache.sets_owned_by(&meta.uid).filter(|set| set.status.replicas > 0);
        let hold = (Hold::on(Kind::Deployment, meta))
            .or_else(|| in_use.find_map(|set| cache.hold_over_set(set)));
        let window = |text: &str| {
            let (open, until) = match text.parse::<Window>().map(|window| window.state(now)) {
                Ok(State::Open { until }) => (true, Some(until)),
                Ok(State::Closed { until }) => (false, Some(until)),
                Err(_) => (false, None),
            };
            WindowMark { text: text.to_owned(), open, until }
        };
        let object = Object::Deployment(Arc::clone(deployment));
        Self {
            hold: hold.map(|hold| hold.to_string()),
            window: meta.annotation(keys::WINDOW).map(window),
            max_age: meta.annotation(keys::MAX_AGE).map(str::to_owned),
            on_drift: meta.annotation(keys::ON_DRIFT).map(str::to_owned),
            annotation_faults: annotation_faults(&object, &Settings::default()),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let window = |WindowMark { text, open, until }: &WindowMark| {
            let until = until.map(|time| format!(" until {time}")).unwrap_or_default();
            format!("Window {text}: {}{until}", if *open { "open" } else { "closed" })
        };
        let lines = [
            self.hold.clone(),
            self.window.as_ref().map(window),
            self.max_age.as_ref().map(|age| format!("Maximum age {age}")),
            self.on_drift.as_ref().map(|word| format!("On drift: {word}")),
        ];
        let faults = self.annotation_faults.iter().map(|fault| format!("Wrong {fault}"));
        lines.into_iter().flatten().chain(faults).collect()
    }
}
