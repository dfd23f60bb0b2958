//! What a rootstock driver or overlay written in Rust needs.
//!
//! Implement [`Driver`] for a new cloud, or [`Overlay`] to change single functions of a driver. Name
//! the type in [`export!`], and build the crate, whose `crate-type` is `["cdylib", "rlib"]`, for
//! `wasm32-wasip2`. Either reaches the world only through its [`Context`], so plain `cargo test` runs
//! it against a [`testing::TestHost`]:
//!
//! ```
//! use rootstock_guest_sdk::testing::TestHost;
//! use rootstock_guest_sdk::*;
//!
//! struct Registered;
//!
//! export!(overlay Registered);
//!
//! impl Overlay for Registered {
//!     const PROVIDER: &str = "aws";
//!     const VERSION: &str = "1.0.0";
//!
//!     fn initialize(context: &Context, class: &Class, machine: &Machine) -> Result<InitializeStep> {
//!         let step = below::initialize(context, class, machine)?;
//!         let url = format!("https://inventory.example/{}", encoding::escape(&machine.name));
//!         context.send(&Request::put(url))?.error_for_status()?;
//!         Ok(step)
//!     }
//! }
//!
//! let host = TestHost::new();
//! host.expect(Method::Put, "/worker-1", Response::new(204, ""));
//! let step = Registered::initialize(&host.context(), &Class::default(), &Machine::new("worker-1"));
//! assert_eq!(step, Ok(InitializeStep::done()));
//! ```

mod access;
mod answers;
pub mod below;
pub mod clouds;
mod context;
mod driver;
pub mod encoding;
mod error;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod exports;
mod http;
mod inputs;
pub mod json;
mod overlay;
mod paging;
mod problem;
mod rate_limit;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod upkeep;
mod validation;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasm;

pub use access::{Access, Api, Role, Scheme};
pub use answers::{
    Address, CreateStep, DeleteStep, Deletion, Description, InitializeStep, ListedMachine,
    Progress, Vm, VmState,
};
pub use context::{Context, Level};
pub use driver::Driver;
pub use error::{Code, Error, Result};
pub use http::{Method, Request, Response};
pub use inputs::{Class, Launch, Machine, Operation, Secret, StepState};
pub use overlay::Overlay;
pub use paging::all_pages;
pub use problem::Problem;
pub use rate_limit::report_rate_limit;
pub use upkeep::{Notice, NoticeListing, Notices, Tags};
pub use validation::Validation;

/// Makes a [`Driver`] the component's export, with any of `notices` and `tags` that it implements,
/// as in `export!(MyCloud, notices, tags)`. An [`Overlay`] is named as in `export!(overlay Mine)`.
/// Expands to nothing unless the target is WASM.
#[macro_export]
macro_rules! export {
    (@world $wrapper:ident, $driver:ty, $world:ident) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            type ExportedDriver = $crate::exports::$wrapper<$driver>;
            $crate::wasm::bindings::$world::export_world!(
                ExportedDriver with_types_in $crate::wasm::bindings::$world
            );
        };
    };
    (overlay $overlay:ident $(, $ability:ident)*) => {
        $crate::export!(@world Overlaid, $overlay, driver);
        $($crate::export!(@world Exported, $overlay, $ability);)*
    };
    ($driver:ty $(, $ability:ident)*) => {
        $crate::export!(@world Exported, $driver, driver);
        $($crate::export!(@world Exported, $driver, $ability);)*
    };
}
