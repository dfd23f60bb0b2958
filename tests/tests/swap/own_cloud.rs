//! A class's own endpoint, CA and client certificate, and HTTP/2.

use axum::http::Version;
use rcgen::generate_simple_self_signed;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use crate::support::*;

async fn driver(http2: bool) -> Curious {
    let keys = json!({"Token": ["token"], "Endpoint": ["url"], "Ca": ["ca"], "ClientCert": ["cert"], "ClientKey": ["key"], "Insecure": ["insecure"]});
    let access = json!({"scheme": {"Header": {"name": "x-key", "prefix": "key "}}, "keys": keys});
    Curious::declaring(json!({"access": access, "http2": http2}), &[]).await
}

/// With its CA. It offers HTTP/2, and demands this client's certificate if there is one.
async fn cloud(client: Option<&CertificateDer<'static>>) -> (Scripted, String) {
    rootstock_sandbox::install_tls_provider();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap();
    let identity = ServerIdentity::new(&["127.0.0.1"]).unwrap();
    let verifier = client.map_or_else(WebPkiClientVerifier::no_client_auth, |client| {
        let mut roots = RootCertStore::empty();
        roots.add(client.clone()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    (Scripted::with_tls(config).await, identity.authority)
}

#[tokio::test]
async fn an_endpoint_and_its_trust_are_that_classs_alone() {
    let ((own, ca), (other, _), mut driver) =
        (cloud(None).await, cloud(None).await, driver(false).await);
    let with = |more| [("token", "hush-token"), ("url", &*own.url), more];
    assert_has(
        &driver.hold(&with(("ca", ""))).dump(&own.url, None).await,
        "invalid peer certificate",
    );
    assert_has(&driver.hold(&[("token", "t")]).dump(&own.url, None).await, "allowHosts");

    let saved = format!("\u{feff}{}", ca.replace('\n', "\r\n"));
    for trust in [("ca", &*ca), ("ca", &saved), ("insecure", "true")] {
        assert_has(&driver.hold(&with(trust)).dump(&own.url, None).await, "200 ");
        assert_eq!(
            (own.last().header("x-key"), own.last().version),
            ("key hush-token", Version::HTTP_11)
        );
    }
    driver.grants.hosts.push(other.url.parse().unwrap());
    assert_has(&driver.dump(&other.url, None).await, "invalid peer certificate");

    let first = own.last().peer;
    driver.name = "another";
    driver.dump(&own.url, None).await;
    assert_ne!(own.last().peer, first);
}

#[tokio::test]
async fn a_client_certificate_is_shown_over_http2_and_a_malformed_one_is_named() {
    let [client, stranger] =
        [(); 2].map(|()| generate_simple_self_signed(["client".into()]).unwrap());
    let (cert, key) = (client.cert.pem(), client.signing_key.serialize_pem());
    let ((own, ca), mut driver) = (cloud(Some(client.cert.der())).await, driver(true).await);
    let good = [
        ("token", "hush-token"),
        ("url", &*own.url),
        ("ca", &ca),
        ("cert", &cert),
        ("key", &key),
        ("insecure", "false"),
    ];

    assert!(!driver.hold(&good[..3]).dump(&own.url, None).await.starts_with("200 "));
    let seen = driver.hold(&good).dump(&own.url, None).await;
    assert!(seen.starts_with("200 ") && !seen.contains("PRIVATE"), "{seen}");
    assert_eq!(own.last().version, Version::HTTP_2);

    let hollow = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    for (name, value, problem) in [
        ("url", "cloud.test", "is not a URL"),
        ("ca", "garbage", "is not a certificate"),
        ("ca", hollow, "is not a certificate"),
        ("ca", &ca[..200], "is not a certificate"),
        ("cert", &key, "is not a certificate"),
        ("key", "", "is required"),
        ("key", &cert, "is not an unencrypted private key"),
        ("key", &stranger.signing_key.serialize_pem(), "is not the key of cert"),
        ("insecure", "yes", "must be true or false"),
    ] {
        let secret = good.map(|(other, usual)| (other, if other == name { value } else { usual }));
        let (expected, before) = (format!("secret.{name}: {problem}"), own.seen().len());
        assert_has(&driver.hold(&secret).problems().await.join("; "), &expected);
        let error = driver.ask(&own.url, None).await;
        assert!(
            error.code == 3 && error.message.contains(&expected) && own.seen().len() == before,
            "{error:?}"
        );
    }
}
