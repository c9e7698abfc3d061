//! libpq's `require_auth`: the ways in which a server may ask a host to sign in.
//!
//! The driver answers whatever it is asked. So the server's first message is checked on its way to the
//! driver, before any password is sent.

use std::io;

use anyhow::{Result, bail, ensure};

/// A message's type, its length, and the number of the method.
pub(super) const REQUEST_BYTES: usize = 9;

/// Each method's number in a request. OAuth shares SCRAM's, and the driver cannot do it.
const METHODS: [(&str, Option<u32>); 7] = [
    ("none", Some(0)),
    ("password", Some(3)),
    ("md5", Some(5)),
    ("gss", Some(7)),
    ("sspi", Some(9)),
    ("scram-sha-256", Some(10)),
    ("oauth", None),
];

/// Whether each of [`METHODS`] is allowed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowed([bool; METHODS.len()]);

impl Allowed {
    /// Takes those that are allowed, as in `md5,none`, or those that are not, as in `!md5,!none`.
    pub(super) fn parse(list: &str) -> Result<Self> {
        let is_negated = list.starts_with('!');
        let mut allowed = [is_negated; METHODS.len()];
        for item in list.split(',') {
            let name = item.strip_prefix('!').unwrap_or(item);
            ensure!(
                (name != item) == is_negated,
                "require_auth must have a ! before every method, or before none"
            );
            let Some(index) = METHODS.iter().position(|(it, _)| *it == name) else {
                bail!("require_auth takes {}", METHODS.map(|(name, _)| name).join(", "));
            };
            allowed[index] = !is_negated;
        }
        Ok(Self(allowed))
    }

    pub(super) fn check(self, request: [u8; REQUEST_BYTES]) -> io::Result<()> {
        let [kind, _, _, _, _, number @ ..] = request;
        let method = METHODS.iter().position(|(_, it)| *it == Some(u32::from_be_bytes(number)));
        let name = match (kind, method) {
            // An error, which the driver reports.
            (b'E', _) => return Ok(()),
            (b'R', Some(index)) if self.0[index] => return Ok(()),
            (b'R', Some(index)) => METHODS[index].0,
            _ => "unknown",
        };
        Err(io::Error::other(format!("require_auth does not allow the server's method, {name}")))
    }
}
