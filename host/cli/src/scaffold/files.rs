//! What a new project holds, by path.

/// Manifests end in `.in` here, so that no tool takes the template for a package.
pub const TEMPLATE: &[(&str, &str)] = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("README.md", include_str!("template/README.md")),
    ("class.yaml", include_str!("template/class.yaml")),
    ("practice_cloud.py", include_str!("template/practice_cloud.py")),
    ("rustfmt.toml", include_str!("../../../../rustfmt.toml")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    ("src/tests.rs", include_str!("template/tests.rs")),
    ("vendor/guest-sdk/Cargo.toml", include_str!("template/guest-sdk.toml.in")),
];

macro_rules! vendored {
    ($($path:literal,)*) => {
        &[$((concat!("vendor/", $path), include_str!(concat!("../../../../", $path)))),*]
    };
}

/// The SDK is on no registry, so each project gets a copy.
pub const VENDORED: &[(&str, &str)] = vendored![
    "LICENSE",
    "wit/driver.wit",
    "wit/upkeep/upkeep.wit",
    "guest-sdk/src/answers.rs",
    "guest-sdk/src/context.rs",
    "guest-sdk/src/driver.rs",
    "guest-sdk/src/encoding.rs",
    "guest-sdk/src/error.rs",
    "guest-sdk/src/http.rs",
    "guest-sdk/src/inputs.rs",
    "guest-sdk/src/json/deserializer.rs",
    "guest-sdk/src/json/mod.rs",
    "guest-sdk/src/json/notes.rs",
    "guest-sdk/src/lib.rs",
    "guest-sdk/src/problem.rs",
    "guest-sdk/src/testing.rs",
    "guest-sdk/src/upkeep.rs",
    "guest-sdk/src/validation.rs",
    "guest-sdk/src/wasm/convert.rs",
    "guest-sdk/src/wasm/host.rs",
    "guest-sdk/src/wasm/mod.rs",
    "guest-sdk/src/wasm/transport.rs",
    "guest-sdk/src/wasm/upkeep.rs",
];
