//! The checks of a server's certificate that libpq's `sslmode` stands for.
//!
//! A certificate can be checked only if it is X.509 version 3, and its name only if it has a `subjectAltName`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    SupportedProtocolVersion,
};
use x509_cert::der::{Decode, Encode};

use crate::engines::certificate::is_wrong_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encryption {
    Never,
    /// If the server offers it. If it then fails, or the server refuses it, a host tries without.
    Preferred,
    IfOffered,
    Required,
    /// Required, and begun without asking the server first.
    Direct,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Nothing,
    /// A trusted CA has signed it, for any host.
    Signer,
    SignerAndName,
}

#[derive(Default)]
pub(super) struct Files {
    /// Without one, the system's authorities are trusted.
    pub(super) ca: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

pub(super) fn configure(
    check: Check,
    files: &Files,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ClientConfig> {
    let trusted = match &files.ca {
        Some(file) => certificates(file)?,
        None if check == Check::Nothing => Vec::new(),
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    #[expect(deprecated, reason = "ring has nothing post-quantum, but needs no CMake to build")]
    let provider = crypto::ring::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider.into());
    let builder = builder
        .with_protocol_versions(versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { check, trusted, roots, algorithms }));
    let mut config = match (&files.certificate, &files.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let read = PrivateKeyDer::from_pem_file(key);
            let key = read.with_context(|| format!("cannot read a key from {}", key.display()))?;
            builder.with_client_auth_cert(certificates(certificate)?, key)?
        }
        _ => bail!("the database URL needs both sslcert and sslkey, or neither"),
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

/// What to do about a refused certificate.
pub(super) fn advice(error: &rustls::Error) -> Option<&'static str> {
    let rustls::Error::InvalidCertificate(fault) = error else { return None };
    match fault {
        _ if is_wrong_name(fault) => Some("to check only who signed it, use sslmode=verify-ca"),
        CertificateError::UnknownIssuer => Some("name the server's CA in sslrootcert"),
        _ => None,
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let all = all.with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(!all.is_empty(), "{} has no certificate in PEM form", file.display());
    Ok(all)
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Whatever the check, the server must prove that the certificate is its own. Channel binding relies on that.
impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check != Check::Nothing {
            let parsed = ParsedCertificate::try_from(own)?;
            // A self-signed one is its own CA, which rustls does not allow in a chain.
            if !self.trusted.contains(own) {
                let (roots, all) = (&self.roots, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, all)?;
            }
            if self.check == Check::SignerAndName {
                verify_server_name(&parsed, host)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    /// By the key alone, since rustls cannot parse the X.509 version 1 that `openssl x509 -req` long made.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = x509_cert::Certificate::from_der(own)
            .and_then(|it| it.tbs_certificate.subject_public_key_info.to_der())
            .map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.into(),
            signature,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
