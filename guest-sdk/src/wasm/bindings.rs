//! The interface's generated code. Each option has a world of its own, so that a component has
//! only the exports that it names and the imports that it uses.

#![allow(unsafe_code, clippy::all)]

pub use driver::rootstock::driver::types as wit;

pub mod driver {
    wit_bindgen::generate!({
        path: "wit",
        world: "driver",
        pub_export_macro: true,
        export_macro_name: "export_world",
    });
}

macro_rules! world {
    ($module:ident, $name:tt) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: ["wit", "wit/upkeep"],
                world: $name,
                with: { "rootstock:driver/types@1.0.0": crate::wasm::bindings::wit },
                generate_all,
                pub_export_macro: true,
                export_macro_name: "export_world",
            });
        }
    };
}

world!(notices, "rootstock:upkeep/with-notices");
world!(tags, "rootstock:upkeep/with-tags");
world!(below, "rootstock:upkeep/with-below");

pub mod rate_limits {
    wit_bindgen::generate!({ path: ["wit", "wit/upkeep"], world: "rootstock:upkeep/with-rate-limits" });
}
