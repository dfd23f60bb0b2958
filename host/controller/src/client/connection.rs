//! The way to one API server: its address, credentials and pooled connections.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};
use parking_lot::Mutex;

use crate::options::Kubeconfig;

const TOKEN_REREAD_PERIOD: Duration = Duration::from_secs(30);
const MIN_POOL_LIFE: Duration = Duration::from_secs(1);
const LARGEST_KUBECONFIG: u64 = 16 << 20;

pub(super) struct Connection {
    config: Config,
    pool: Mutex<(Client, Instant)>,
    token: Option<TokenFile>,
}

impl Connection {
    /// Checks the configuration, and sends nothing.
    pub async fn open(mut config: Config) -> anyhow::Result<Self> {
        let url = &config.cluster_url;
        let is_http = matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
        ensure!(is_http, "the server {url} is not an http or https URL");
        let agent = concat!("rootstock/", env!("CARGO_PKG_VERSION"));
        config.headers.push((USER_AGENT, HeaderValue::from_static(agent)));
        let token = config.auth_info.token_file.take().map(TokenFile::open).transpose()?;
        if token.is_some() {
            config.auth_info.token = None;
        }
        // kube would panic on it.
        if let Some(token) = serde_json::to_value(&config.auth_info)?["token"].as_str() {
            header_for(token).context("its bearer token")?;
        }
        // It may run a credential plugin.
        let copy = config.clone();
        let client = tokio::task::spawn_blocking(|| Client::try_from(copy)).await??;
        Ok(Self { config, pool: Mutex::new((client, Instant::now())), token })
    }

    pub fn host(&self) -> String {
        let url = &self.config.cluster_url;
        let host = url.host().unwrap_or_default();
        url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
    }

    /// Its CA, since many clusters have the same address from inside. Without one, the address.
    pub fn identity(&self) -> Vec<u8> {
        let authority = self.config.root_cert.iter().flatten().next().cloned();
        authority.unwrap_or_else(|| self.host().into_bytes())
    }

    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        if let Some(token) = &self.token {
            request.headers_mut().insert(AUTHORIZATION, token.header());
        }
        let client = self.pool.lock().0.clone();
        let response = client.send(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            match &self.token {
                Some(token) => token.reread(),
                // A new pool reads its certificate, or runs its credential plugin, anew.
                None => self.replace_pool(),
            }
        }
        Ok(response)
    }

    /// When one connection has gone silent, the idle ones beside it are likely to be dead too.
    pub fn replace_pool(self: &Arc<Self>) {
        let made = &mut self.pool.lock().1;
        if made.elapsed() < MIN_POOL_LIFE {
            return;
        }
        *made = Instant::now();
        let this = Arc::clone(self);
        tokio::task::spawn_blocking(move || match Client::try_from(this.config.clone()) {
            Ok(client) => *this.pool.lock() = (client, Instant::now()),
            Err(error) => tracing::warn!("cannot renew the client of {}: {error}", this.host()),
        });
    }
}

pub(crate) async fn config_of(kubeconfig: &Kubeconfig) -> anyhow::Result<Config> {
    let mut config = match kubeconfig {
        Kubeconfig::InCluster => Config::incluster()?,
        Kubeconfig::File(path) => read(path).await?,
    };
    // Whether to repeat a request is a decision, and so the engine's.
    config.default_retry = false;
    Ok(config)
}

async fn read(path: &Path) -> anyhow::Result<Config> {
    let file = std::fs::metadata(path)?;
    ensure!(!file.file_type().is_char_device(), "it is a device");
    ensure!(file.len() <= LARGEST_KUBECONFIG, "it is larger than 16 MiB");
    let kubeconfig = match kube::config::Kubeconfig::read_from(path) {
        Ok(kubeconfig) => kubeconfig,
        Err(KubeconfigError::ReadConfig(error, _)) => return Err(error.into()),
        // The parser's message quotes the file, and so perhaps a credential.
        Err(KubeconfigError::Parse(error)) => match error.location() {
            Some(location) => bail!("line {} is not valid in a kubeconfig", location.line()),
            None => bail!("it is not a kubeconfig"),
        },
        Err(error) => return Err(error.into()),
    };
    Ok(Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?)
}

/// Unlike kube's own, this allows a final newline and can be read again as soon as it is refused.
struct TokenFile {
    path: PathBuf,
    latest: Mutex<(HeaderValue, Instant)>,
}

impl TokenFile {
    fn open(path: String) -> anyhow::Result<Self> {
        let header = bearer(path.as_ref()).with_context(|| format!("token file {path}"))?;
        Ok(Self { path: path.into(), latest: Mutex::new((header, Instant::now())) })
    }

    fn header(&self) -> HeaderValue {
        if self.latest.lock().1.elapsed() > TOKEN_REREAD_PERIOD {
            self.reread();
        }
        self.latest.lock().0.clone()
    }

    /// A file that is just being replaced leaves the last token in use.
    fn reread(&self) {
        let header = bearer(&self.path);
        let mut latest = self.latest.lock();
        latest.1 = Instant::now();
        match header {
            Ok(header) => latest.0 = header,
            Err(error) => tracing::warn!("token file {}: {error}", self.path.display()),
        }
    }
}

fn bearer(path: &Path) -> anyhow::Result<HeaderValue> {
    let token = std::fs::read_to_string(path)?;
    ensure!(!token.trim().is_empty(), "it is empty");
    header_for(token.trim())
}

fn header_for(token: &str) -> anyhow::Result<HeaderValue> {
    let header = HeaderValue::try_from(format!("Bearer {token}"));
    let mut header = header.map_err(|_| anyhow!("it has characters that no token has"))?;
    header.set_sensitive(true);
    Ok(header)
}
