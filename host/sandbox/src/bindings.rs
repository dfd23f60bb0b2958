//! The host's side of `wit/`.

wasmtime::component::bindgen!({
    path: ["../../wit", "../../wit/upkeep"],
    world: "rootstock:upkeep/full-driver",
    imports: { "rootstock:driver/machines": async | trappable, default: trappable },
    exports: { default: async },
    additional_derives: [PartialEq],
});

pub use self::exports::rootstock::driver::machines;
pub use self::exports::rootstock::upkeep::{notices, tags};
pub use self::rootstock::driver::{host, machines as below, types};
pub use self::rootstock::upkeep::rate_limits;

// bindgen derives a trait for every type or for none, and the variants have no default.
macro_rules! default_by_field {
    ($record:ident: $($field:ident),*) => {
        impl Default for types::$record {
            fn default() -> Self {
                Self { $($field: Default::default()),* }
            }
        }
    };
}

default_by_field!(Class: name, provider_spec, secret, extensions);
default_by_field!(Launch: user_data, known_absent, extensions);
default_by_field!(
    Machine: name, uid, idempotency_key, provider_id, labels, annotations, node_template, state,
    extensions
);
