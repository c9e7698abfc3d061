//! What a URL asks of TLS and of signing in. A demand is met or refused, and never ignored.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use rustls::ClientConfig;
use rustls::version::{TLS12, TLS13};

use super::auth::Allowed;
use super::tls::{self, Check, Encryption, Files};

#[derive(Default)]
pub(super) struct Security {
    pub(super) methods: Option<Allowed>,
    mode: Option<(Encryption, Check)>,
    /// By another parameter than `sslmode`.
    demands_tls: bool,
    demands_name: bool,
    is_direct: bool,
    hides_name: bool,
    hides_certificate: bool,
    /// There, `sslcert` names the CA.
    is_prismas: bool,
    /// The digit after `TLSv1.`
    oldest_version: Option<u8>,
    newest_version: Option<u8>,
    files: Files,
}

impl Security {
    /// Returns whether the parameter is one of these.
    pub(super) fn take(&mut self, name: &str, value: &str) -> Result<bool> {
        use Encryption::{Never, Preferred, Required};

        let word = value.to_ascii_lowercase().replace('_', "-");
        match (name, word.as_str()) {
            ("sslmode", "disable") => self.mode = Some((Never, Check::Nothing)),
            // libpq's `allow` tries the same two ways, in the less safe order.
            ("sslmode", "allow" | "prefer") => self.mode = Some((Preferred, Check::Nothing)),
            ("sslmode", "require" | "no-verify") => self.mode = Some((Required, Check::Nothing)),
            ("sslmode", "verify-ca") => self.mode = Some((Required, Check::Signer)),
            ("sslmode", "verify-full") => self.mode = Some((Required, Check::SignerAndName)),
            ("ssl", "false" | "0") => _ = self.mode.get_or_insert((Never, Check::Nothing)),
            ("ssl", "true" | "1" | "require") | ("requiressl", "1") => self.demands_tls = true,
            ("sslmode" | "ssl", _) => bail!(
                "the database URL has a bad value for {name:?}; sslmode is disable, allow, prefer, \
                 require, verify-ca or verify-full"
            ),
            ("sslaccept", "strict") => (self.is_prismas, self.demands_name) = (true, true),
            ("sslaccept", "accept-invalid-certs") => self.is_prismas = true,
            ("sslrootcert", "system") => self.demands_name = true,
            ("sslrootcert", _) => self.files.ca = Some(value.into()),
            ("sslcert", _) => self.files.certificate = Some(value.into()),
            ("sslkey", _) => self.files.key = Some(value.into()),
            ("sslcertmode", "disable") => self.hides_certificate = true,
            ("sslnegotiation", "direct") => (self.is_direct, self.demands_tls) = (true, true),
            ("sslsni", _) => self.hides_name = matches!(word.as_str(), "0" | "false"),
            ("ssl_min_protocol_version", _) => self.oldest_version = version(name, &word)?,
            ("ssl_max_protocol_version", _) => self.newest_version = version(name, &word)?,
            ("require_auth", list) if !list.is_empty() => {
                self.methods = Some(Allowed::parse(list)?)
            }
            ("gssencmode", "disable" | "prefer")
            | ("requiressl", "0")
            | ("sslcertmode", "allow")
            | ("sslnegotiation", "postgres")
            | ("require_auth" | "requirepeer" | "sslcrl" | "sslcrldir", "") => {}
            ("gssencmode" | "sslcertmode", "require")
            | ("requirepeer" | "sslcrl" | "sslcrldir", _) => {
                bail!("the database URL makes a demand in {name}, which ThumbUp cannot meet")
            }
            ("gssencmode" | "requiressl" | "sslaccept" | "sslcertmode" | "sslnegotiation", _) => {
                bail!("the database URL has a bad value for {name:?}")
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// As in libpq, a CA in the URL is checked even with `require`. `flag` is `--database-ca`, which demands
    /// the host's name too, unless the URL says `verify-ca`.
    pub(super) fn resolve(mut self, flag: Option<&Path>) -> Result<(Encryption, ClientConfig)> {
        let files = &mut self.files;
        if self.is_prismas && files.key.is_none() && files.ca.is_none() {
            files.ca = files.certificate.take();
        }
        if self.hides_certificate {
            (files.certificate, files.key) = (None, None);
        }
        files.ca = flag.map(Into::into).or(files.ca.take());
        let (asked, check) = self.mode.unwrap_or((Encryption::Preferred, Check::Nothing));
        let check = match check {
            // Anyone can get a public authority's certificate for some name.
            Check::Signer if files.ca.is_none() => {
                bail!("sslmode=verify-ca needs the CA's file in sslrootcert")
            }
            _ if self.demands_name => Check::SignerAndName,
            Check::Nothing if flag.is_some() => Check::SignerAndName,
            Check::Nothing if files.ca.is_some() => Check::Signer,
            _ => check,
        };
        let needs_tls = self.demands_tls || check != Check::Nothing;
        let encryption = match asked {
            Encryption::Never if needs_tls => {
                bail!("the database URL turns TLS off, but a CA or another parameter asks for it")
            }
            _ if self.is_direct => Encryption::Direct,
            _ if needs_tls => Encryption::Required,
            // Whoever refuses an old version does not want none at all in its place.
            Encryption::Preferred if self.oldest_version.is_some() => Encryption::IfOffered,
            _ => asked,
        };
        let allowed = self.oldest_version.unwrap_or(0)..=self.newest_version.unwrap_or(u8::MAX);
        let versions = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|it| allowed.contains(&it.0));
        let versions = Vec::from_iter(versions.map(|it| it.1));
        ensure!(!versions.is_empty(), "the database URL allows neither TLSv1.2 nor TLSv1.3");
        let mut tls = tls::configure(check, files, &versions)?;
        tls.enable_sni = !self.hides_name;
        Ok((encryption, tls))
    }
}

fn version(name: &str, word: &str) -> Result<Option<u8>> {
    Ok(match word {
        "" => None,
        "tlsv1" => Some(0),
        "tlsv1.1" => Some(1),
        "tlsv1.2" => Some(2),
        "tlsv1.3" => Some(3),
        _ => bail!("the database URL has a bad value for {name:?}; write TLSv1.2 or TLSv1.3"),
    })
}
