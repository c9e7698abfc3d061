//! Certificates and keys, from their files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

#[derive(clap::Args, Clone, Default, PartialEq)]
pub struct TlsFiles {
    /// Trust only the certificates in this PEM file for rediss
    #[arg(long, value_name = "FILE")]
    redis_ca: Option<PathBuf>,
    /// Show Redis the client certificate in this PEM file
    #[arg(long, value_name = "FILE")]
    redis_cert: Option<PathBuf>,
    /// The private key of --redis-cert
    #[arg(long, value_name = "FILE")]
    redis_key: Option<PathBuf>,
}

/// What those files hold.
#[derive(Clone)]
pub(crate) struct Pem {
    pub(crate) ca: Option<Vec<u8>>,
    /// A certificate and its key.
    pub(crate) client: Option<(Vec<u8>, Vec<u8>)>,
}

impl TlsFiles {
    /// For where the files may be meant for another Redis.
    pub fn only_if(self, is_tls: bool) -> Self {
        if is_tls { self } else { Self::default() }
    }

    pub(crate) fn read(&self, is_tls: bool) -> anyhow::Result<Pem> {
        ensure!(is_tls || self.redis_ca.is_none(), "--redis-ca needs a rediss URL");
        ensure!(is_tls || self.redis_cert.is_none(), "--redis-cert needs a rediss URL");
        let client = match (&self.redis_cert, &self.redis_key) {
            (Some(chain), Some(key)) => Some((read(chain)?, read(key)?)),
            (None, None) => None,
            _ => bail!("--redis-cert and --redis-key must be given together"),
        };
        let pem = Pem { ca: self.redis_ca.as_deref().map(read).transpose()?, client };
        if pem.client.is_some() {
            pem.config()?;
        }
        Ok(pem)
    }
}

impl Pem {
    pub(crate) fn config(&self) -> anyhow::Result<ClientConfig> {
        let trusted = match &self.ca {
            Some(pem) => certificates(pem).context("--redis-ca")?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let roots = roots(trusted).context("name a PEM file in --redis-ca")?;
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
        let Some((chain, private)) = &self.client else { return Ok(builder.with_no_client_auth()) };
        let (chain, private) =
            (certificates(chain).context("--redis-cert")?, key(private).context("--redis-key")?);
        builder
            .with_client_auth_cert(chain, private)
            .context("--redis-key is not that of --redis-cert")
    }
}

pub fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

pub fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = Result::from_iter(CertificateDer::pem_slice_iter(pem))?;
    ensure!(!all.is_empty(), "the file has no certificate in PEM form");
    Ok(all)
}

/// The parser's own error could quote the key.
pub fn key(pem: &[u8]) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem)
        .ok()
        .context("the file has no unencrypted private key in PEM form")
}

pub fn roots(trusted: Vec<CertificateDer<'static>>) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    ensure!(!roots.is_empty(), "no certificate is trusted");
    Ok(roots)
}

#[expect(deprecated, reason = "ring has nothing post-quantum, but needs no CMake to build")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
