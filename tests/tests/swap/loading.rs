//! What is not a sound driver is refused, with the cause.

use rootstock_sandbox::{Sandbox, digest};

use crate::support::*;

#[tokio::test]
async fn each_unsound_component_is_refused_with_its_cause() {
    let (sandbox, sound) = (Sandbox::new().unwrap(), version("1"));
    for (component, cause) in [
        (Vec::new(), "not a WebAssembly component"),
        (b"\0asm\x01\0\0\0".to_vec(), "wasm32-wasip2"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "does not fit the interface"),
        (sound[..sound.len() / 2].to_vec(), "does not compile"),
        (gzip(&sound)[..1000].to_vec(), "gzip data is damaged"),
        (gzip(&gzip(&sound)), "not a WebAssembly component"),
        (gzip_bomb(), "larger than 64 MiB"),
        (vec![0; 65 << 20], "larger than 64 MiB"),
        (with_functions(sound.clone(), 200_000, 1, 0), "150000 functions"),
        (with_functions(sound.clone(), 1, 1, 300_000), "bytes in one function"),
        (with_functions(sound.clone(), 60, 1, 100_000), "bytes of code"),
        (with_functions(sound.clone(), 1, 40_000, 10_000), "locals times blocks in one"),
        (with_functions(sound.clone(), 100, 4000, 4000), "200000000 locals times blocks"),
        (replace(&sound, "rootstock:driver/host@", "rootstock:driver/hose@"), "driver/hose"),
        (replace(&sound, "max-batch", "max-botch"), "does not fit the interface"),
        (hostile(json!({"flaw": "describe"})), "no description today"),
        (hostile(json!({"version": "1\n2"})), "its version must be"),
    ] {
        assert_has(&sandbox.load(component).await.unwrap_err().to_string(), cause);
    }
}

#[tokio::test]
async fn a_gzipped_component_has_the_digest_of_the_raw_one() {
    let driver = Sandbox::new().unwrap().load(gzip(&version("7"))).await.unwrap();
    assert_eq!((driver.digest(), &*driver.description().version), (&*digest(&version("7")), "7"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_built_in_driver_runs_from_the_binarys_own_pages() {
    let world = World::new().await;
    let host = world.start_host().await;
    world.fake_class("small", json!({})).await;
    world.machine("m", "small").await;
    world.until_running(1).await;
    let has_compiled = || {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", host.id())).unwrap();
        let mut fields = maps.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        fields.any(|it| it[1] == "r-xp" && it.len() == 5)
    };
    assert!(!has_compiled());
    install(&world, &manifests::new_edition(&component_bytes("fake"), 2), &[]).await.success();
    assert!(has_compiled());
}
