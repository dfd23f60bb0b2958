//! Builds each crate in `drivers/` as a WASM component and compiles that to machine code, for
//! `src/components.rs` to embed. Also lists the SDK's files for `rootstock driver new`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const WASM: &str = "wasm32-wasip2";

/// What the outer build passes down. Without it, check, clippy, debug and release builds all ask
/// for the same components, which are then built once.
const OUTER_SETTINGS: [&str; 10] = [
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_CFG_",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_FEATURE_",
    "CARGO_PROFILE_",
    "CLIPPY_",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTC_WRAPPER",
    "RUSTFLAGS",
];

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let workspace = variable("CARGO_MANIFEST_DIR")?.join("../..");
    let out = variable("OUT_DIR")?;
    let drivers = names_in(&workspace.join("drivers"))?;
    watch_sources(&workspace, &drivers);
    ensure_wasm_target()?;
    let guests = target_folder(&out)?.join("guests");
    let mut build = cargo("build", &workspace, &guests)?;
    build.args(["--profile=guest", "--target", WASM]);
    run(build.args(drivers.iter().map(|name| format!("--package=rootstock-driver-{name}"))))?;
    let built = |name| guests.join(format!("{WASM}/guest/rootstock_driver_{name}.wasm"));
    // Cranelift is built for this machine's architecture alone. A binary for another compiles its
    // drivers when it runs.
    let (host, target) = (env::var("HOST")?, env::var("TARGET")?);
    let can_precompile = host.split('-').next() == target.split('-').next();
    if can_precompile {
        let mut precompile = cargo("run", &workspace, &guests)?;
        precompile.args(["--package=rootstock-precompile", "--target", &host, "--", &target]);
        run(precompile.args(drivers.iter().map(built)))?;
    }
    let mut table = Vec::new();
    for name in &drivers {
        let [component, code] = ["wasm", "cwasm"].map(|it| out.join(name).with_extension(it));
        fs::copy(built(name), &component)?;
        let compiled = can_precompile.then(|| fs::read(built(name).with_extension("cwasm")));
        fs::write(&code, compiled.transpose()?.unwrap_or_default())?;
        table.push(format!("{name:?}: {component:?} {code:?}"));
    }
    fs::write(out.join("built_ins.rs"), format!("built_ins!({});", table.join(",")))?;
    let mut list = String::from("&[\n");
    for path in ["Cargo.toml", "src", "wit"] {
        list_files(&workspace.join("guest-sdk"), path.as_ref(), &mut list)?;
    }
    Ok(fs::write(out.join("guest_sdk.rs"), list + "]")?)
}

/// Adds each file at or below `path` as a pair of its path and its text.
fn list_files(root: &Path, path: &Path, list: &mut String) -> Result<()> {
    let whole = root.join(path);
    if !whole.is_dir() {
        *list += &format!("({path:?}, include_str!({whole:?})),\n");
        return Ok(());
    }
    names_in(&whole)?.iter().try_for_each(|name| list_files(root, &path.join(name), list))
}

/// Sorted, and without hidden files.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|it| Ok(it?.file_name().display().to_string()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

fn variable(name: &str) -> Result<PathBuf> {
    Ok(env::var_os(name).ok_or_else(|| format!("{name} is not set"))?.into())
}

fn watch_sources(workspace: &Path, drivers: &[String]) {
    let crates = drivers
        .iter()
        .map(|name| format!("drivers/{name}"))
        .chain(["guest-sdk", "host/precompile"].map(String::from));
    let sources = crates.flat_map(|name| [format!("{name}/src"), format!("{name}/Cargo.toml")]);
    let shared = ["Cargo.toml", "Cargo.lock", "host/sandbox/src/config.rs", "wit"];
    for path in sources.chain(shared.map(String::from)) {
        println!("cargo::rerun-if-changed={}", workspace.join(path).display());
    }
}

fn ensure_wasm_target() -> Result<()> {
    let mut rustc = Command::new(variable("RUSTC")?);
    let folder = rustc.args(["--print", "target-libdir", "--target", WASM]).output()?.stdout;
    if Path::new(String::from_utf8(folder)?.trim()).is_dir() {
        return Ok(());
    }
    let advice = format!("Add it with: rustup target add {WASM}");
    Err(format!("rootstock's drivers need the Rust target {WASM}. {advice}").into())
}

/// `OUT_DIR` is `TARGET_FOLDER/[TRIPLE/]PROFILE/build/PACKAGE/out`.
fn target_folder(out: &Path) -> Result<&Path> {
    let build = out.ancestors().find(|folder| folder.ends_with("build"));
    let Some(folder) = build.and_then(|build| build.ancestors().nth(2)) else { return Ok(out) };
    let is_cross_build = folder.ends_with(variable("TARGET")?);
    Ok(folder.parent().filter(|_| is_cross_build).unwrap_or(folder))
}

/// `guests` is a target folder of its own, since the outer build has locked the usual one.
fn cargo(verb: &str, workspace: &Path, guests: &Path) -> Result<Command> {
    let mut cargo = Command::new(variable("CARGO")?);
    cargo.current_dir(workspace).args([verb, "--target-dir"]).arg(guests).stdout(io::stderr());
    for (name, _) in env::vars_os() {
        if OUTER_SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    Ok(cargo)
}

fn run(cargo: &mut Command) -> Result<()> {
    if cargo.status()?.success() { Ok(()) } else { Err("the drivers did not build".into()) }
}
