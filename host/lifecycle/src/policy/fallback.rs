//! `rootstock.dev/fallback-classes`.

use rootstock_api::{MachineClass, keys};

use crate::Cache;

/// A class and those that stand in for it.
#[derive(Default)]
pub struct Chain<'a> {
    /// In the order in which they are tried. Each is followed by its own fallbacks.
    pub classes: Vec<&'a MachineClass>,
    pub skipped: Vec<Skipped<'a>>,
}

#[derive(derive_more::Display)]
#[display("annotation {}: {_variant}, and is skipped", keys::FALLBACK_CLASSES)]
pub enum Skipped<'a> {
    #[display("MachineClass {_0:?} does not exist")]
    Missing(&'a str),
    #[display("MachineClass {_0:?} is of another provider")]
    OtherProvider(&'a str),
    #[display("MachineClass {_0:?} closes a circle")]
    Circular(&'a str),
}

impl<'a> Chain<'a> {
    pub fn of(cache: &'a Cache, first: &'a MachineClass) -> Self {
        let mut chain = Self::default();
        chain.follow(cache, first, &mut Vec::new());
        chain
    }

    fn follow(&mut self, cache: &'a Cache, class: &'a MachineClass, path: &mut Vec<&'a str>) {
        self.classes.push(class);
        path.push(&class.metadata.name);
        let list = class.metadata.annotation(keys::FALLBACK_CLASSES).unwrap_or_default();
        for name in list.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match cache.classes.get(name) {
                None => self.skipped.push(Skipped::Missing(name)),
                Some(_) if path.contains(&name) => self.skipped.push(Skipped::Circular(name)),
                Some(next) if !next.provider.eq_ignore_ascii_case(&class.provider) => {
                    self.skipped.push(Skipped::OtherProvider(name));
                }
                Some(_) if self.classes.iter().any(|known| known.metadata.name == name) => {}
                Some(next) => self.follow(cache, next, path),
            }
        }
        path.pop();
    }
}
