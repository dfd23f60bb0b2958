//! What a new project holds, by path.

type Files = &'static [(&'static str, &'static str)];

/// The manifest ends in `.in` here, so that no tool takes the template for a package.
pub const COMMON: Files = &[
    (".gitignore", "/target\n"),
    ("Cargo.toml", include_str!("template/Cargo.toml.in")),
    ("rustfmt.toml", include_str!("../../../../rustfmt.toml")),
    ("vendor/LICENSE", include_str!("../../../../LICENSE")),
];

pub const DRIVER: Files = &[
    ("README.md", include_str!("template/README.md")),
    ("class.yaml", include_str!("template/class.yaml")),
    ("practice_cloud.py", include_str!("template/practice_cloud.py")),
    ("src/lib.rs", include_str!("template/lib.rs")),
    ("src/tests.rs", include_str!("template/tests.rs")),
];

pub const OVERLAY: Files = &[
    ("README.md", include_str!("template/overlay/README.md")),
    ("src/lib.rs", include_str!("template/overlay/lib.rs")),
];

/// Each project gets a copy, in `vendor/guest-sdk`.
pub const SDK: Files = include!(concat!(env!("OUT_DIR"), "/guest_sdk.rs"));
