//! What a class's own cloud asks of TLS.

use std::sync::Arc;

use anyhow::Context;
use reqwest::{ClientBuilder, Identity};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

#[derive(Default)]
pub(crate) struct Tls {
    /// In place of the system's, in PEM form.
    pub roots: Option<String>,
    /// A chain of certificates and its key, in PEM form.
    pub identity: Option<String>,
    pub is_insecure: bool,
}

impl Tls {
    /// Fails on a certificate or key that is damaged inside, and on a pair that does not match.
    pub fn check(&self) -> anyhow::Result<()> {
        Ok(self
            .apply(ClientBuilder::new().no_proxy().tls_certs_only([]), false)?
            .build()
            .map(drop)?)
    }

    pub(super) fn apply(
        &self,
        builder: ClientBuilder,
        http2: bool,
    ) -> anyhow::Result<ClientBuilder> {
        let identity = self.identity.as_ref().map(String::as_bytes);
        let Some(roots) = self.roots.as_ref().filter(|_| !self.is_insecure) else {
            let builder = builder.tls_danger_accept_invalid_certs(self.is_insecure);
            let identity = identity.map(Identity::from_pem).transpose()?;
            return Ok(identity.into_iter().fold(builder, ClientBuilder::identity));
        };
        let verifier = Arc::new(OwnRoots::new(certificates(roots.as_bytes())?)?);
        let config = ClientConfig::builder_with_provider(provider()?)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match identity {
            Some(pem) => config
                .with_client_auth_cert(certificates(pem)?, PrivateKeyDer::from_pem_slice(pem)?)?,
            None => config.with_no_client_auth(),
        };
        let protocols = http2.then_some("h2").into_iter().chain(["http/1.1"]);
        config.alpn_protocols = protocols.map(Vec::from).collect();
        Ok(builder.tls_backend_preconfigured(config))
    }
}

fn provider() -> anyhow::Result<Arc<CryptoProvider>> {
    CryptoProvider::get_default().cloned().context("no provider of cryptography is installed")
}

fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?)
}

/// Also accepts a server whose certificate is itself one of the roots and is marked as a CA, as
/// `openssl req -x509` makes it. Go does, so Secrets for upstream hold such certificates.
#[derive(Debug)]
struct OwnRoots {
    roots: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl OwnRoots {
    fn new(roots: Vec<CertificateDer<'static>>) -> anyhow::Result<Self> {
        let mut store = RootCertStore::empty();
        roots.iter().try_for_each(|root| store.add(root.clone()))?;
        let usual =
            WebPkiServerVerifier::builder_with_provider(store.into(), provider()?).build()?;
        Ok(Self { roots, usual })
    }
}

impl ServerCertVerifier for OwnRoots {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(leaf, chain, name, ocsp, now) {
            // Its dates have been checked by then.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if why.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.roots.contains(leaf) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn self_signed(last_year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["keystone.test".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(last_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn a_root_may_serve_under_its_own_name_until_it_expires() {
        crate::install_tls_provider();
        let [valid, expired, stranger] = [3000, 2001, 3000].map(self_signed);
        let verifier = OwnRoots::new(vec![valid.clone(), expired.clone()]).unwrap();
        let accepts = |leaf, name: &str| {
            let name = ServerName::try_from(name).unwrap();
            verifier.verify_server_cert(leaf, &[], &name, &[], UnixTime::now()).is_ok()
        };
        assert!(accepts(&valid, "keystone.test"));
        assert!(!accepts(&valid, "other.test"));
        assert!(!accepts(&expired, "keystone.test"));
        assert!(!accepts(&stranger, "keystone.test"));
    }
}
