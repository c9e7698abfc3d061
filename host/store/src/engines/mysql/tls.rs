//! MySQL's five TLS modes, on a driver that knows only "off", "unchecked" and "fully checked".
//!
//! With `VERIFY_CA` and a certificate for another host, the handshake asks for a made-up name. So a proxy that
//! routes by that name (SNI) needs a certificate for the real one. Client certificates are not supported.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use anyhow::{Context, ensure};
use mysql_async::{Conn, DriverError, Error, IoError, Opts, OptsBuilder, SslOpts};
use rustls::CertificateError;

use crate::engines::certificate::is_wrong_name;
use crate::model::now_unix_ms;

/// The values of `ssl-mode`, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disabled,
    /// Encrypted if the server can, with any certificate.
    Preferred,
    /// Encrypted, with any certificate.
    Required,
    /// The certificate must come from the CA, and may be for any host.
    VerifyCa,
    VerifyIdentity,
}

/// The driver's options have no field for a mode with a second way to connect, so a connection attribute
/// marks it.
const MAY_FALL_BACK: &str = "tls_may_fall_back";
/// A way of connecting that has failed is not tried again for so long. Each try is a broken handshake to
/// the server, and after 100 with no login between them it blocks the address until an operator steps in.
const FALLBACK_MS: i64 = 300_000;

/// The name to ask for once the real one has shown that the certificate is for another host.
///
/// mysql_async takes no verifier of ours, and up to 0.37.1 its own forgives a wrong name only if rustls's
/// message has this word. That message quotes the name that was asked for. rustls checks the name last,
/// after the chain and the dates, and no other failure quotes it. With a driver that forgives the real
/// name, this is never used.
const ANY_HOST: &str = "NotValidForName";

/// Sets a mode. With a `ca`, only its certificates are trusted; without, the public authorities'.
pub(super) fn configure(
    options: OptsBuilder,
    mode: SslMode,
    ca: Option<&Path>,
) -> anyhow::Result<OptsBuilder> {
    let tls = trusting(SslOpts::default(), ca)?;
    Ok(match mode {
        SslMode::Disabled => options.ssl_opts(None),
        SslMode::Preferred => {
            configure(options, SslMode::Required, ca)?.connect_attribute(MAY_FALL_BACK, "1")
        }
        SslMode::Required => options.ssl_opts(tls.with_danger_accept_invalid_certs(true)),
        SslMode::VerifyCa => {
            // Anyone can get a public authority's certificate for some name.
            ensure!(ca.is_some(), "ssl-mode=VERIFY_CA needs the CA's file in --database-ca");
            let tls = tls.with_danger_skip_domain_validation(true);
            options.ssl_opts(tls).connect_attribute(MAY_FALL_BACK, "1")
        }
        SslMode::VerifyIdentity => options.ssl_opts(tls),
    })
}

pub(super) fn trusting(tls: SslOpts, ca: Option<&Path>) -> anyhow::Result<SslOpts> {
    let Some(ca) = ca else { return Ok(tls) };
    let pem = std::fs::read(ca).with_context(|| format!("cannot read {}", ca.display()))?;
    Ok(tls.with_disable_built_in_roots(true).with_root_certs(vec![pem.into()]))
}

/// Connects in the mode that [`configure`] set.
pub(super) struct Connector {
    pub(super) options: Opts,
    /// Without TLS for `PREFERRED`, and with [`ANY_HOST`] for `VERIFY_CA`.
    fallback: Option<Opts>,
    fallback_until_ms: AtomicI64,
}

impl Connector {
    pub(super) fn new(options: Opts) -> Self {
        let may_fall_back =
            options.connect_attributes().is_some_and(|it| it.contains_key(MAY_FALL_BACK));
        let fallback = may_fall_back.then(|| {
            let checked = options.ssl_opts().filter(|it| !it.accept_invalid_certs()).cloned();
            let tls = checked.map(|it| it.with_danger_tls_hostname_override(Some(ANY_HOST)));
            OptsBuilder::from_opts(options.clone()).ssl_opts(tls).into()
        });
        Self { options, fallback, fallback_until_ms: AtomicI64::new(0) }
    }

    /// For the same server, with what has been learnt of it.
    pub(super) fn with_options(&self, options: Opts) -> Self {
        Self {
            fallback_until_ms: self.fallback_until_ms.load(Relaxed).into(),
            ..Self::new(options)
        }
    }

    pub(super) async fn connect(&self) -> mysql_async::Result<Conn> {
        let Some(fallback) = &self.fallback else {
            return Conn::new(self.options.clone()).await.map_err(with_advice);
        };
        let helps = |error: &Error| match fallback.ssl_opts() {
            Some(_) => certificate_fault(error).is_some_and(is_wrong_name),
            None => matches!(error, Error::Driver(DriverError::NoClientSslFlagFromServer)),
        };
        if now_unix_ms() >= self.fallback_until_ms.load(Relaxed) {
            match Conn::new(self.options.clone()).await {
                Err(error) if helps(&error) => {
                    self.fallback_until_ms.store(now_unix_ms() + FALLBACK_MS, Relaxed);
                }
                result => return result.map_err(with_advice),
            }
        }
        Conn::new(fallback.clone()).await.map_err(with_advice)
    }
}

fn certificate_fault(error: &Error) -> Option<&CertificateError> {
    let Error::Io(IoError::Io(cause)) = error else { return None };
    match cause.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(fault) => Some(fault),
        _ => None,
    }
}

/// Says what to do about a refused certificate.
fn with_advice(error: Error) -> Error {
    let Error::Io(IoError::Io(cause)) = &error else { return error };
    let advice = match certificate_fault(&error) {
        Some(fault) if is_wrong_name(fault) => {
            "the certificate that MySQL generates names no host, so to check only who signed it, \
             add ssl-mode=VERIFY_CA to the URL"
        }
        Some(CertificateError::UnknownIssuer) => "name the server's CA in --database-ca",
        _ => return error,
    };
    io::Error::new(cause.kind(), format!("{cause}; {advice}")).into()
}
