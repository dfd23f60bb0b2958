//! Throw-away certificates.

use anyhow::{Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// A server's certificate and key, and the authority that signed it, all as PEM.
#[derive(Clone)]
pub struct ServerIdentity {
    pub authority: String,
    pub(crate) authority_key: String,
    pub certificate: String,
    pub key: String,
}

impl ServerIdentity {
    /// `names` are host names or IP addresses.
    pub fn new(names: &[&str]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "rootstock local authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let mut server = CertificateParams::new(names)?;
        server.distinguished_name.push(DnType::CommonName, "rootstock local server");
        server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        server.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = server.signed_by(&key, &authority)?.pem();
        let authority_key = authority.key().serialize_pem();
        Ok(Self {
            authority: authority.pem(),
            authority_key,
            certificate,
            key: key.serialize_pem(),
        })
    }
}

pub(crate) fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}
