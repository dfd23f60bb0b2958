//! The HTTPS proxy that every host under test is given, so that no driver reaches a real cloud.
//!
//! It refuses every destination but the fake driver's default, which it leads to the world's fake
//! cloud. So the fake driver also works for a host that may read no ConfigMap.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use rootstock_devcluster::ServerIdentity;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

const FAKE_CLOUD: &str = "fake-cloud.invalid";

pub struct Gateway {
    address: SocketAddr,
    authority: String,
    tunnel: Arc<Tunnel>,
    _task: AbortOnDropHandle<()>,
}

struct Tunnel {
    tls: TlsAcceptor,
    cloud: SocketAddr,
    refused: Mutex<Vec<String>>,
}

impl Gateway {
    pub(super) async fn start(cloud: SocketAddr) -> Self {
        let identity = ServerIdentity::new(&[FAKE_CLOUD]).expect("a certificate");
        let tls = acceptor(&identity).expect("TLS settings");
        let tunnel = Arc::new(Tunnel { tls, cloud, refused: Mutex::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a port");
        let address = listener.local_addr().expect("an address");
        let served = tunnel.clone();
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(served.clone().serve(client));
            }
        });
        Self { address, authority: identity.authority, tunnel, _task: AbortOnDropHandle::new(task) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The certificate, as PEM, that a client must trust.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The `HOST:PORT` of each connection that was turned away.
    pub fn refused(&self) -> Vec<String> {
        self.tunnel.refused.lock().clone()
    }
}

impl Tunnel {
    async fn serve(self: Arc<Self>, client: TcpStream) -> std::io::Result<()> {
        let mut client = BufReader::new(client);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        let destination = head.split(' ').nth(1).unwrap_or_default();
        if destination.strip_suffix(":443") != Some(FAKE_CLOUD) {
            self.refused.lock().push(destination.into());
            return client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n").await;
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let mut client = self.tls.accept(client).await?;
        copy_bidirectional(&mut client, &mut TcpStream::connect(self.cloud).await?).await.map(drop)
    }
}

fn acceptor(identity: &ServerIdentity) -> anyhow::Result<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes())?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
    #[allow(deprecated, reason = "the workspace has one provider, so there is none to choose")]
    let config =
        ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key)?;
    Ok(Arc::new(config).into())
}
