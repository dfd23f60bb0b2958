//! Gathers the changes to one Node into one patch.

use rootstock_api::{Machine, Node, Taint};

use crate::action::Action;
use crate::fleet::edit::Edit;
use crate::object::Kind;
use crate::plan::Facts;

/// Unless it is being deleted.
pub fn node_of<'a>(facts: Facts<'a>, machine: &Machine) -> Option<&'a Node> {
    facts.cache.node_of(machine).map(AsRef::as_ref).filter(|node| !node.metadata.is_deleting())
}

pub struct NodeEdit<'a> {
    pub node: &'a Node,
    pub edit: Edit<'a>,
    taints: Option<Vec<Taint>>,
}

impl<'a> NodeEdit<'a> {
    pub fn new(node: &'a Node) -> Self {
        Self { node, edit: Edit::new(Kind::Node, &node.metadata), taints: None }
    }

    pub fn add_taint(&mut self, key: &str, value: &str, effect: &str) {
        if !self.node.spec.taints.iter().any(|taint| taint.key == key && taint.effect == effect) {
            let (key, value, effect) = (key.to_owned(), value.to_owned(), effect.to_owned());
            self.taints_mut().push(Taint { key, value, effect, time_added: None });
        }
    }

    pub fn remove_taint(&mut self, key: &str) {
        if self.node.has_taint(key) {
            self.taints_mut().retain(|taint| taint.key != key);
        }
    }

    fn taints_mut(&mut self) -> &mut Vec<Taint> {
        self.taints.get_or_insert_with(|| self.node.spec.taints.clone())
    }

    pub fn action(mut self) -> Option<Action> {
        if let Some(taints) = self.taints {
            self.edit.set(&["spec", "taints"], taints).guard();
        }
        self.edit.action()
    }
}
