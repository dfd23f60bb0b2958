//! What a rootstock driver written in Rust needs.
//!
//! Implement [`Driver`], name the type in [`export!`], and build the crate, whose `crate-type` is
//! `["cdylib", "rlib"]`, for `wasm32-wasip2`. A driver reaches the world only through its
//! [`Context`], so plain `cargo test` runs it against a [`testing::TestHost`].

mod answers;
mod context;
mod driver;
pub mod encoding;
mod error;
mod http;
mod inputs;
pub mod json;
mod problem;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod upkeep;
mod validation;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use answers::{
    Address, CreateStep, DeleteStep, Deletion, Description, InitializeStep, ListedMachine,
    Progress, Vm, VmState,
};
pub use context::{Context, Level};
pub use driver::Driver;
pub use error::{Code, Error, Result};
pub use http::{Method, Request, Response};
pub use inputs::{Class, Launch, Machine, Operation, Secret, StepState};
pub use problem::Problem;
pub use upkeep::{Notice, NoticeListing, Notices, Tags};
pub use validation::Validation;

/// Makes a [`Driver`] the component's export, with any of `notices` and `tags` that it implements,
/// as in `export!(MyCloud, notices, tags)`. Expands to nothing unless the target is WASM.
#[macro_export]
macro_rules! export {
    (@world $driver:ty, $world:ident) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            type ExportedDriver = $crate::wasm::Exported<$driver>;
            $crate::wasm::$world::export_world!(ExportedDriver with_types_in $crate::wasm::$world);
        };
    };
    ($driver:ty $(, $ability:ident)*) => {
        $crate::export!(@world $driver, bindings);
        $($crate::export!(@world $driver, $ability);)*
    };
}
