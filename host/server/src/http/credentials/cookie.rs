//! What the login cookie holds, and the MAC that shows a forged one without any I/O.
//!
//! A cookie is `<user>.[dev-]<nonce>-<key id>-<MAC>`, with 32, 4 and 20 hexadecimal digits, and the
//! user escaped. Browsers may also hold cookies that end after the nonce. The MAC only saves a lookup:
//! it is the stored hash that lets anybody in.

use std::fmt;

use constant_time_eq::constant_time_eq;
use ring::hmac;
use thumbup_store::User;

const DEV: &str = "dev-";
const MAX_SECRET_BYTES: usize = 64;
const NONCE_DIGITS: usize = 32;
const KEY_ID_DIGITS: usize = 4;
const MAC_DIGITS: usize = 20;

/// What a cookie holds: `<user>.<secret>`.
pub(crate) struct Login {
    pub(crate) user: User,
    secret: String,
}

impl Login {
    /// Whether it was given without a password. Its MAC and its hash cover the mark.
    pub(crate) fn is_dev(&self) -> bool {
        self.secret.starts_with(DEV)
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (user, secret) = text.rsplit_once('.').filter(|it| it.1.len() <= MAX_SECRET_BYTES)?;
        Some(Self { user: User::unescape(user)?, secret: secret.into() })
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.user.escaped(), self.secret)
    }
}

pub(super) enum Signature {
    Valid,
    /// The cookie has no MAC, or one by another key.
    Unknown,
    Forged,
}

pub(super) struct Signer {
    key: hmac::Key,
    key_id: String,
}

impl Signer {
    pub(super) fn new(key: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
        Self {
            key_id: hex::encode(&hmac::sign(&key, b"key id").as_ref()[..KEY_ID_DIGITS / 2]),
            key,
        }
    }

    pub(super) fn issue(&self, user: &User, is_dev: bool) -> Result<Login, getrandom::Error> {
        let mark = if is_dev { DEV } else { "" };
        let signed = format!("{mark}{}-{}", super::secrets::random_text()?, self.key_id);
        Ok(Login { user: user.clone(), secret: format!("{signed}-{}", self.mac(user, &signed)) })
    }

    pub(super) fn verify(&self, Login { user, secret }: &Login) -> Signature {
        let mut parts = secret.strip_prefix(DEV).unwrap_or(secret).split('-');
        match std::array::from_fn(|_| parts.next()) {
            [Some(nonce), None, None, None] if is_hex(nonce, NONCE_DIGITS) => Signature::Unknown,
            [Some(nonce), Some(key_id), Some(mac), None]
                if is_hex(nonce, NONCE_DIGITS)
                    && is_hex(key_id, KEY_ID_DIGITS)
                    && is_hex(mac, MAC_DIGITS) =>
            {
                let signed = &secret[..secret.len() - "-".len() - MAC_DIGITS];
                if key_id != self.key_id {
                    Signature::Unknown
                } else if constant_time_eq(mac.as_bytes(), self.mac(user, signed).as_bytes()) {
                    Signature::Valid
                } else {
                    Signature::Forged
                }
            }
            _ => Signature::Forged,
        }
    }

    fn mac(&self, user: &User, signed: &str) -> String {
        let tag = hmac::sign(&self.key, format!("{user}.{signed}").as_bytes());
        hex::encode(&tag.as_ref()[..MAC_DIGITS / 2])
    }
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
