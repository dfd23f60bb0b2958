//! `rootstock-precompile TARGET FILE.wasm...` writes each component's machine code to `FILE.cwasm`.
//!
//! A program apart from the build script that runs it, so that one build of the compiler serves
//! every profile.

#[path = "../../sandbox/src/config.rs"]
mod config;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs, process};

use wasmtime::{Engine, Result};

fn main() -> Result<()> {
    let mut arguments = env::args_os().skip(1);
    let target = arguments.next().unwrap_or_default().display().to_string();
    // Naming the target keeps the code to what every CPU of its architecture can do.
    let engine = Engine::new(config::config().target(&target)?)?;
    for path in arguments.map(PathBuf::from) {
        let (component, mut hash) = (fs::read(&path)?, DefaultHasher::new());
        (&component, engine.precompile_compatibility_hash()).hash(&mut hash);
        let (stamp, inputs) = (path.with_extension("stamp"), hash.finish().to_string());
        if !fs::read_to_string(&stamp).is_ok_and(|it| it == inputs) {
            // The build of another profile may be reading it.
            let draft = path.with_extension(process::id().to_string());
            fs::write(&draft, engine.precompile_component(&component)?)?;
            fs::write(&stamp, "")?;
            fs::rename(draft, path.with_extension("cwasm"))?;
            fs::write(stamp, inputs)?;
        }
    }
    Ok(())
}
