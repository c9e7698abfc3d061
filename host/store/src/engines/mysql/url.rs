//! MySQL URLs as providers print them, which is in the dialect of whichever client they expect.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use mysql_async::{Opts, OptsBuilder, UrlError};
use url::Url;

use super::tls::{self, SslMode};

const ENCODE: &str = "percent-encode any / ? # or @ in the password";

/// Other clients' parameters, [`folded`], for what a host decides itself: the character set, the
/// time zone, pooling, timeouts and reconnecting.
const IGNORED: [&str; 21] = [
    "allowpublickeyretrieval",
    "autoreconnect",
    "characterencoding",
    "charactersetresults",
    "charset",
    "collation",
    "connectionlimit",
    "connectiontimezone",
    "connecttimeout",
    "encoding",
    "loc",
    "parsetime",
    "pool",
    "pooltimeout",
    "reconnect",
    "servertimezone",
    "sockettimeout",
    "timeout",
    "timezone",
    "useunicode",
    "zerodatetimebehavior",
];

/// `ca` is `--database-ca`. No error quotes the URL or a value in it.
pub(super) fn options(url: &str, ca: Option<&Path>) -> Result<Opts> {
    let mut url =
        Url::parse(url).map_err(|cause| anyhow!("bad database URL ({cause}); {ENCODE}"))?;
    let tls = take_foreign_parameters(&mut url)?;
    let options = Opts::from_url(url.as_str()).map_err(|error| match error {
        UrlError::InvalidParamValue { param, .. } => bad_value(&param),
        other => anyhow!("bad database URL: {other}"),
    })?;
    ensure!(
        options.db_name().is_some_and(|name| !name.is_empty()),
        "the database URL names no database; write mysql://user:password@host:3306/name"
    );
    Ok(tls.apply(options, ca)?.prefer_socket(false).into())
}

/// Leaves only the driver's own parameters in the URL.
fn take_foreign_parameters(url: &mut Url) -> Result<Tls> {
    // Then what looks like a parameter's name may be a piece of the password.
    let may_hold_password = url.query().is_some_and(|query| query.contains('@'))
        || url.fragment().is_some_and(|fragment| fragment.contains('@'));
    let parameters: Vec<_> = url.query_pairs().into_owned().collect();
    url.set_query(None);
    let mut tls = Tls::default();
    for (name, value) in parameters {
        let lower = name.to_ascii_lowercase();
        if is_the_drivers(&lower) {
            let value = if lower == "socket" { value } else { value.to_ascii_lowercase() };
            url.query_pairs_mut().append_pair(&lower, &value);
        } else if !tls.take(&name, &value)? && !IGNORED.contains(&folded(&name).as_str()) {
            ensure!(!may_hold_password, "bad database URL; {ENCODE}");
            bail!(
                "the database URL has the unknown parameter {name:?}; remove it, \
                 or for TLS use ssl-mode and --database-ca"
            );
        }
    }
    Ok(tls)
}

/// The driver has no list of its parameters, so this tries one on it.
fn is_the_drivers(name: &str) -> bool {
    let trial = Url::parse_with_params("mysql://host", [(name, "")]).expect("a fixed URL");
    !matches!(Opts::from_url(trial.as_str()), Err(UrlError::UnknownParameter { .. }))
}

/// Only the letters and digits, in lower case: `ssl-mode`, `ssl_mode` and `sslMode` are one name.
fn folded(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn bad_value(name: &str) -> anyhow::Error {
    let modes = "ssl-mode is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
    match ["ssl", "tls"].iter().any(|word| folded(name).contains(word)) {
        true => anyhow!("the database URL has a bad value for {name:?}; {modes}"),
        false => anyhow!("the database URL has a bad value for {name:?}"),
    }
}

/// What a URL asks of TLS in other clients' words.
#[derive(Default)]
struct Tls {
    modes: Vec<SslMode>,
    ca: Option<PathBuf>,
}

impl Tls {
    /// Returns whether the parameter is about TLS.
    fn take(&mut self, name: &str, value: &str) -> Result<bool> {
        use SslMode::{Disabled, Preferred, Required, VerifyCa, VerifyIdentity};

        let mode = match (folded(name).as_str(), folded(value).as_str()) {
            ("sslca", _) => {
                self.ca = Some(value.into());
                return Ok(true);
            }
            // MySQL's own clients. Some providers print PostgreSQL's words for the same modes.
            ("sslmode", "disabled" | "disable") => Disabled,
            ("sslmode", "preferred" | "prefer") => Preferred,
            ("sslmode", "required" | "require") => Required,
            ("sslmode", "verifyca") => VerifyCa,
            ("sslmode", "verifyidentity" | "verifyfull") => VerifyIdentity,
            // Prisma
            ("sslaccept", "acceptinvalidcerts") => Required,
            ("sslaccept", "strict") => VerifyIdentity,
            // Go has `tls`; Node has `ssl`, which may be JSON: `{"rejectUnauthorized":true}`.
            ("tls" | "ssl", "false" | "0") => Disabled,
            ("tls", "preferred") => Preferred,
            ("tls", "skipverify") | ("ssl", "rejectunauthorizedfalse") => Required,
            ("tls" | "ssl", "true" | "1") | ("ssl", "" | "rejectunauthorizedtrue") => {
                VerifyIdentity
            }
            // JDBC. There, `useSSL=true` alone would go on without TLS in silence.
            ("usessl", "false") => Disabled,
            ("usessl" | "requiressl", "true") => Required,
            ("verifyservercertificate", "true") => VerifyIdentity,
            ("requiressl" | "verifyservercertificate", "false") => return Ok(true),
            (
                "sslmode"
                | "sslaccept"
                | "tls"
                | "ssl"
                | "usessl"
                | "requiressl"
                | "verifyservercertificate",
                _,
            ) => return Err(bad_value(name)),
            _ => return Ok(false),
        };
        self.modes.push(mode);
        Ok(true)
    }

    /// The strictest demand holds. `--database-ca` and the driver's `require_ssl` demand the host's
    /// name too, and only an explicit `ssl-mode=VERIFY_CA` waives that.
    fn apply(mut self, options: Opts, flag: Option<&Path>) -> Result<OptsBuilder> {
        let ca = flag.or(self.ca.as_deref());
        let drivers = options.ssl_opts().cloned();
        // The driver cannot encrypt a Unix socket, and need not.
        let usual = if options.socket().is_some() { SslMode::Disabled } else { SslMode::Preferred };
        let options = OptsBuilder::from_opts(options);
        if self.modes.is_empty() && (drivers.is_some() || flag.is_some()) {
            return Ok(options.ssl_opts(tls::trusting(drivers.unwrap_or_default(), ca)?));
        }
        let is_off = self.modes.contains(&SslMode::Disabled);
        let waives_name = self.modes.contains(&SslMode::VerifyCa);
        self.modes.extend(ca.map(|_| SslMode::VerifyCa));
        self.modes.extend(flag.map(|_| SslMode::VerifyIdentity));
        self.modes.extend(drivers.map(|tls| match tls.accept_invalid_certs() {
            true => SslMode::Required,
            false => SslMode::VerifyIdentity,
        }));
        let strictest = self.modes.into_iter().max().unwrap_or(usual);
        ensure!(
            !is_off || strictest == SslMode::Disabled,
            "the database URL turns TLS off, but a CA or another parameter asks for it"
        );
        tls::configure(options, if waives_name { SslMode::VerifyCa } else { strictest }, ca)
    }
}
