//! What happens in the fake cloud without a driver. Each can be posted as JSON to `/happen`.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;

use super::account::Account;
use crate::simulator::Change;

/// A `vm` is anything that [`Account::index_of`] takes.
#[derive(Debug, Deserialize)]
#[serde(tag = "what", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Happening {
    /// With `seconds`, the VM ends after so many.
    Announce {
        vm: String,
        seconds: Option<u32>,
    },
    Resize {
        vm: String,
        size: String,
    },
    Kill {
        vm: String,
    },
    /// All other sizes are to be had again.
    RunOut {
        sizes: Vec<String>,
    },
}

impl Account {
    pub fn undergo(&mut self, happening: Happening) -> Result<(), String> {
        let find = |account: &Self, vm: &str| {
            account.index_of(vm).ok_or_else(|| format!("there is no VM for {vm}"))
        };
        match happening {
            Happening::Announce { vm, seconds } => {
                let (index, lead) =
                    (find(self, &vm)?, seconds.map(|it| Duration::from_secs(it.into())));
                let vm = &mut self.vms[index];
                vm.notice = Some((
                    "its host is to be retired".into(),
                    lead.map(|it| Timestamp::now() + it),
                ));
                vm.dies_at = lead.map(|it| Instant::now() + it).or(vm.dies_at);
            }
            Happening::Resize { vm, size } => {
                let index = find(self, &vm)?;
                self.vms[index].size = size;
            }
            Happening::Kill { vm } => {
                self.end(find(self, &vm)?, Change::Died, "terminated by its owner")
            }
            Happening::RunOut { sizes } => self.exhausted = sizes,
        }
        Ok(())
    }
}
