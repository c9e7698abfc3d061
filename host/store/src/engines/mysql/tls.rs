//! MySQL's five TLS modes, on a driver that knows only "off", "unchecked" and "fully checked".

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use anyhow::{Context, ensure};
use mysql_async::{Conn, DriverError, Error, IoError, Opts, OptsBuilder, SslOpts};
use rustls::CertificateError;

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

/// The driver's options have no field for [`SslMode::Preferred`], so a connection attribute marks it.
const MAY_FALL_BACK: &str = "tls_is_optional";
/// A server without TLS is not asked again for so long. Each question is a broken handshake to it, and
/// after 100 with no login between them it blocks the address until an operator steps in.
const FALLBACK_MS: i64 = 300_000;

/// mysql_async 0.37 forgives a wrong host name only if rustls's message has this word, which that
/// message has since lost (the driver's issue 404). But the message quotes the name that was asked
/// for, so we ask for this one. rustls checks the name last, after the chain and the dates, and no
/// other failure quotes it. It costs the real name in SNI.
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
            options.ssl_opts(tls.with_danger_tls_hostname_override(Some(ANY_HOST)))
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
pub(super) async fn connect(options: impl Into<Opts>) -> mysql_async::Result<Conn> {
    static PLAIN_UNTIL_MS: AtomicI64 = AtomicI64::new(0);
    let options = options.into();
    let may_fall_back =
        options.connect_attributes().is_some_and(|it| it.contains_key(MAY_FALL_BACK));
    if !may_fall_back || now_unix_ms() >= PLAIN_UNTIL_MS.load(Relaxed) {
        match Conn::new(options.clone()).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if may_fall_back => {
                PLAIN_UNTIL_MS.store(now_unix_ms() + FALLBACK_MS, Relaxed);
            }
            result => return result.map_err(with_advice),
        }
    }
    Conn::new(OptsBuilder::from_opts(options).ssl_opts(None)).await
}

/// Says what to do about a refused certificate.
fn with_advice(error: Error) -> Error {
    let Error::Io(IoError::Io(cause)) = &error else { return error };
    let Some(rustls::Error::InvalidCertificate(fault)) =
        cause.get_ref().and_then(|inner| inner.downcast_ref())
    else {
        return error;
    };
    let advice = match fault {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "the certificate that MySQL generates names no host, so to check only who signed it, \
             add ssl-mode=VERIFY_CA to the URL"
        }
        CertificateError::UnknownIssuer => "name the server's CA in --database-ca",
        _ => return error,
    };
    io::Error::new(cause.kind(), format!("{cause}; {advice}")).into()
}
