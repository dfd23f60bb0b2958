//! What an operator writes to install a driver.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use rootstock_drivers::install::{Credentials, DriverSettings, parse_reference};
use rootstock_sandbox::{HostPattern, unpack};
use serde_json::json;

use crate::dice::*;

#[test]
fn a_host_pattern_covers_exactly_the_origins_that_fit_label_by_label() {
    let origin = |random: &mut Rng| {
        let labels: Vec<_> =
            (0..random.usize(2..4)).map(|_| pick(random, &["a", "ab", "*"])).collect();
        let scheme = pick(random, &["https", "https", "https", "http"]);
        let port = pick(random, &["", "", "", ":8443"]);
        let text = format!("{scheme}://{}.test{port}", labels.join("."));
        (in_any_case(random, &text).parse::<HostPattern>().unwrap(), labels, (scheme, port))
    };
    cases_accepting(3000, |random| {
        let ((wide, wanted, wide_rest), (narrow, labels, rest)) = (origin(random), origin(random));
        let fits = (wanted.len(), wide_rest) == (labels.len(), rest)
            && wanted.iter().zip(&labels).all(|(want, label)| *want == "*" || want == label);
        assert_eq!(wide.covers(&narrow), fits, "{wide} {narrow}");
        fits
    });
}

#[test]
fn a_damaged_host_pattern_is_refused_or_is_a_bare_origin_that_reads_back() {
    cases_accepting(5000, |random| {
        let sound =
            pick(random, &["https://ec2.*.cloud.test", "http://[::1]:80", "http://127.0.0.1:9"]);
        let Ok(pattern) = damage_text(random, sound).parse::<HostPattern>() else { return false };
        let printed = pattern.to_string();
        assert!(!printed.split_once("://").unwrap().1.contains(['/', '@', '?', '#']), "{printed}");
        assert_eq!(printed.parse::<HostPattern>().unwrap(), pattern);
        assert!(pattern.covers(&pattern), "{printed}");
        true
    });
}

#[test]
fn damaged_settings_are_refused_or_survive_being_stored() {
    const SOUND: &str = "image: registry.test/aws:1\npullSecret: pull\n\
        allowHosts: [\"http://127.0.0.1:9\"]\nenv: {A: b}\nlimits:\n  memory: 64Mi\n  timeout: 1m\n";
    cases_accepting(2000, |random| {
        let Ok(settings) = DriverSettings::parse(&damage_text(random, SOUND)) else { return false };
        let stored = serde_saphyr::to_string(&settings).unwrap();
        assert_eq!(DriverSettings::parse(&stored).unwrap(), settings, "{stored}");
        true
    });
}

#[test]
fn a_damaged_image_reference_means_the_same_with_and_without_its_scheme() {
    let pinned = format!("registry.test/aws@sha256:{}", "a".repeat(64));
    cases_accepting(2000, |random| {
        let sound = pick(random, &["registry.test:5000/drivers/aws:1.0", &pinned]);
        let text = damage_text(random, sound);
        let reference = parse_reference(&text).ok();
        assert_eq!(parse_reference(&format!("oci://{text}")).ok(), reference, "{text:?}");
        reference.is_some()
    });
}

#[test]
fn registry_credentials_come_whole_and_only_from_their_own_entry() {
    cases(2000, |random| {
        let password = text(random);
        let (before, after) = pick(random, &[("", ""), ("https://", "/v1/"), ("http://", "")]);
        let own = format!("{before}{}{after}", in_any_case(random, "registry.test"));
        let other = pick(
            random,
            &["registry.test.b", "a.registry.test", "registry.test:1", "a/registry.test"],
        );
        let mut config = json!({"auths": {other: {"username": "other", "password": "theirs"}}});
        let read = |json: &[u8]| Credentials::from_docker_config(json, "registry.test");
        assert!(read(config.to_string().as_bytes()).unwrap().is_none());

        config["auths"][own] = json!({"auth": BASE64_STANDARD.encode(format!("me:{password}"))});
        let found = read(config.to_string().as_bytes()).unwrap().unwrap();
        assert_eq!((found.username.as_str(), &found.password), ("me", &password));

        damage_value(random, &mut config);
        let found = read(config.to_string().as_bytes()).unwrap();
        assert!(found.is_none_or(|it| it.password != "theirs"), "{config}");
    });
}

#[test]
fn a_damaged_archive_is_refused_or_gives_the_very_component() {
    cases(300, |random| {
        let component = [b"\0asm\x0d\0\x01\0", text(random).repeat(20).as_bytes()].concat();
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&component).unwrap();
        let packed = packer.finish().unwrap();
        assert_eq!(unpack(packed.clone().into()).unwrap(), component);
        assert!(unpack(packed[..random.usize(..packed.len())].to_vec().into()).is_err());
        if let Ok(unpacked) = unpack(damage_bytes(random, &packed).into()) {
            assert_eq!(unpacked, component);
        }
    });
}
