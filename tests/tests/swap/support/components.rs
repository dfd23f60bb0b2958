//! Components of every kind, all made from one build of the hostile driver.

use std::io::Write;
use std::sync::{LazyLock, OnceLock};

use flate2::{Compression, write::GzEncoder};
use rootstock_tests::harness::{Value, build_guest, json};

/// `persona` may set `provider`, `version` and `flaw`.
pub fn hostile(persona: Value) -> Vec<u8> {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        std::fs::read(build_guest("tests/guests/hostile", &["--locked"])).unwrap()
    });
    replace(&BUILT, &format!("PERSONA{:80}", "{}"), &format!("PERSONA{:80}", persona.to_string()))
}

/// The hostile driver with these extensions in its description.
pub fn declaring(extensions: Value) -> Vec<u8> {
    replace(
        &version("1"),
        &format!("EXTENSIONS{:1000}", "{}"),
        &format!("EXTENSIONS{:1000}", extensions.to_string()),
    )
}

/// `tests/guests/overlay` has the modes.
pub fn overlay(provider: &str, mode: &str) -> Vec<u8> {
    let build = |flags| std::fs::read(build_guest("tests/guests/overlay", flags)).unwrap();
    static BUILT: [OnceLock<Vec<u8>>; 2] = [const { OnceLock::new() }; 2];
    let built = match provider {
        "aws" => BUILT[0].get_or_init(|| build(&["--features=aws"])),
        _ => BUILT[1].get_or_init(|| build(&[])),
    };
    replace(built, "MODE:plain       ", &format!("MODE:{mode:12}"))
}

/// A sound driver for the fake cloud.
pub fn version(version: &str) -> Vec<u8> {
    hostile(json!({"version": version}))
}

/// Replaces every `old` by `new`, which is as long.
pub fn replace(component: &[u8], old: &str, new: &str) -> Vec<u8> {
    assert_eq!(old.len(), new.len());
    let mut changed = component.to_vec();
    for (at, window) in component.windows(old.len()).enumerate() {
        if window == old.as_bytes() {
            changed[at..][..old.len()].copy_from_slice(new.as_bytes());
        }
    }
    assert!(old == new || changed != component, "{old} does not occur");
    changed
}

/// Grows a component to about `size` bytes with a custom section that gzip can or cannot shrink.
pub fn padded(mut component: Vec<u8>, size: usize, compressible: bool) -> Vec<u8> {
    let mut padding = vec![0; size - component.len()];
    if !compressible {
        fastrand::Rng::with_seed(1).fill(&mut padding[1..]);
    }
    // A custom section. Its first byte is an empty name.
    component.push(0);
    component.extend(number(padding.len()));
    component.extend(padding);
    component
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Fits a ConfigMap, and would unpack to 512 MiB.
pub fn gzip_bomb() -> Vec<u8> {
    gzip(&vec![0; 1 << 20]).repeat(512)
}

/// With one more module, of `count` functions that each have `locals` locals and `blocks` blocks.
pub fn with_functions(
    mut component: Vec<u8>,
    count: usize,
    locals: usize,
    blocks: usize,
) -> Vec<u8> {
    let sized = |content: Vec<u8>| [number(content.len()).to_vec(), content].concat();
    let section = |id: u8, entry: Vec<u8>, count: usize| {
        [vec![id], sized([number(count).to_vec(), entry.repeat(count)].concat())].concat()
    };
    let body =
        [&[1][..], &number(locals), b"\x7f", &b"\x02\x40\x0b".repeat(blocks), b"\x0b"].concat();
    let module = [
        b"\0asm\x01\0\0\0".to_vec(),
        section(1, vec![0x60, 0, 0], 1),
        section(3, vec![0], count),
        section(10, sized(body), count),
    ];
    component.push(1);
    component.extend(sized(module.concat()));
    component
}

/// In four LEB128 digits.
fn number(value: usize) -> [u8; 4] {
    [0, 1, 2, 3].map(|place| (value >> (7 * place)) as u8 & 0x7f | if place < 3 { 0x80 } else { 0 })
}
