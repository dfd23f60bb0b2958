//! Components that were compiled with the program. They cost nothing at the start, and on Linux
//! their code runs where it lies in the program's file, which processes share.

#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use wasmtime::component::Component;
use wasmtime::{Config, CustomCodeMemory, Engine, Result};

use crate::config::config;

static ALL: OnceLock<Vec<Precompiled>> = OnceLock::new();

#[doc(hidden)]
pub struct Precompiled {
    pub component: &'static [u8],
    pub code: &'static PageAligned<[u8]>,
}

/// For the largest pages that Linux uses.
#[doc(hidden)]
#[repr(C, align(65536))]
pub struct PageAligned<T: ?Sized>(pub T);

/// For the binary's `main`.
///
/// # Safety
///
/// Each `code` must be empty, or what this version of wasmtime has made of its component.
#[doc(hidden)]
pub unsafe fn use_precompiled(all: Vec<Precompiled>) {
    ALL.get_or_init(|| all);
}

impl Precompiled {
    pub(crate) fn of(component: &[u8]) -> Option<&'static Self> {
        ALL.get()?.iter().find(|it| it.component == component && !it.code.0.is_empty())
    }

    pub(crate) fn config() -> Config {
        let mut config = config();
        config.with_custom_code_memory(cfg!(target_os = "linux").then(|| Arc::new(InPlace) as _));
        config
    }

    /// `engine` has [`Self::config`].
    pub(crate) fn open(&self, engine: &Engine) -> Result<Component> {
        // SAFETY: the caller of `use_precompiled` vouches for the code, which never changes or moves.
        unsafe {
            if cfg!(target_os = "linux") {
                Component::deserialize_raw(engine, (&self.code.0).into())
            } else {
                Component::deserialize(engine, &self.code.0)
            }
        }
    }
}

struct InPlace;

impl CustomCodeMemory for InPlace {
    fn required_alignment(&self) -> usize {
        // SAFETY: it only reads a constant of the system.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn publish_executable(&self, code: *const u8, length: usize) -> Result<()> {
        // SAFETY: these are whole pages of a constant, and they stay readable.
        match unsafe { libc::mprotect(code as _, length, libc::PROT_READ | libc::PROT_EXEC) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error().into()),
        }
    }

    /// Another sandbox of this process may be running it.
    fn unpublish_executable(&self, _: *const u8, _: usize) -> Result<()> {
        Ok(())
    }
}
