//! The drivers that are built into the binary. `build.rs` compiles them.

use rootstock_controller::drivers::BuiltIn;

macro_rules! built_in {
    ($provider:literal) => {
        BuiltIn {
            provider: $provider,
            component: include_bytes!(concat!(env!("OUT_DIR"), "/", $provider, ".wasm")),
        }
    };
}

pub const FAKE: BuiltIn = built_in!("fake");

pub fn all() -> Vec<BuiltIn> {
    vec![built_in!("aws"), built_in!("azure"), FAKE]
}
