//! The parameter `fields`, as in `name,tags/items,disks(source,boot)`.

use std::collections::BTreeMap;

use serde_json::Value;

/// A member with an empty selection is taken whole.
#[derive(Default)]
pub(super) struct Selection(pub BTreeMap<String, Selection>);

impl Selection {
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut selection = Self::default();
        selection.read_list(&mut text)?;
        text.is_empty().then_some(selection)
    }

    fn read_list(&mut self, text: &mut &str) -> Option<()> {
        loop {
            self.read_path(text)?;
            if !skip(text, ',') {
                return Some(());
            }
        }
    }

    fn read_path(&mut self, text: &mut &str) -> Option<()> {
        let name;
        (name, *text) = text.split_at(text.find([',', '/', '(', ')']).unwrap_or(text.len()));
        let inner =
            self.0.entry(Some(name).filter(|name| !name.is_empty())?.to_owned()).or_default();
        if skip(text, '/') {
            inner.read_path(text)
        } else if skip(text, '(') {
            inner.read_list(text).filter(|()| skip(text, ')'))
        } else {
            Some(())
        }
    }

    pub fn apply(&self, value: &mut Value) {
        match value {
            Value::Array(elements) => elements.iter_mut().for_each(|element| self.apply(element)),
            Value::Object(members) if !self.0.is_empty() => members
                .retain(|name, member| self.0.get(name).map(|inner| inner.apply(member)).is_some()),
            _ => {}
        }
    }
}

fn skip(text: &mut &str, mark: char) -> bool {
    text.strip_prefix(mark).map(|rest| *text = rest).is_some()
}
