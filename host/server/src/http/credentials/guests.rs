//! Guests' tokens: a random id and its MAC, so that nothing is stored and any host can check one.
//!
//! A page that cannot wait for a token makes up a provisional one, which is a random secret. The guest's id is
//! its hash, so nobody can choose an id, and a write exchanges it for that id's signed token.

use constant_time_eq::constant_time_eq;
use ring::{digest, hmac};
use thumbup_store::User;

/// A guest's user id is this and 32 hexadecimal digits.
const ID_PREFIX: &str = "guest:";
const TOKEN_PREFIX: &str = "guest_";
const PROVISIONAL_PREFIX: &str = "guest_new_";
const DIGITS: usize = 32;

/// The first key issues tokens, and each of them verifies.
#[derive(Clone)]
pub(crate) struct GuestKey(Vec<hmac::Key>);

impl GuestKey {
    /// Derives keys of its own, so that no MAC that was made for a login passes for a guest's.
    pub(crate) fn new(signing_key: &str, imported: &[String]) -> Self {
        let derive = |key: &str| {
            let parent = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
            hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&parent, b"guests").as_ref())
        };
        Self(
            [signing_key]
                .into_iter()
                .chain(imported.iter().map(String::as_str))
                .map(derive)
                .collect(),
        )
    }

    pub(crate) fn issue(&self) -> Result<String, getrandom::Error> {
        Ok(self.sign(&super::secrets::random_text()?))
    }

    /// The signed token of the same guest, if `token` is a provisional one.
    pub(crate) fn exchange(&self, token: &str) -> Option<String> {
        provisional_id(token).map(|id| self.sign(&id))
    }

    fn sign(&self, id: &str) -> String {
        format!("{TOKEN_PREFIX}{id}_{}", mac(&self.0[0], id))
    }

    pub(crate) fn verify(&self, token: &str) -> Option<User> {
        if let Some(id) = provisional_id(token) {
            return [ID_PREFIX, &id].concat().parse().ok();
        }
        let (id, given) = token.strip_prefix(TOKEN_PREFIX)?.split_once('_')?;
        self.0.iter().find(|key| constant_time_eq(given.as_bytes(), mac(key, id).as_bytes()))?;
        [ID_PREFIX, id].concat().parse().ok()
    }

    /// Tells nothing of the text to anyone without the key.
    pub(crate) fn disguise(&self, text: &str) -> u64 {
        let tag = hmac::sign(&self.0[0], format!("quota {text}").as_bytes());
        u64::from_le_bytes(*tag.as_ref().first_chunk().expect("256 bits"))
    }
}

fn provisional_id(token: &str) -> Option<String> {
    let secret = token.strip_prefix(PROVISIONAL_PREFIX).filter(|it| it.len() >= DIGITS)?;
    Some(hex::encode(&digest::digest(&digest::SHA256, secret.as_bytes()).as_ref()[..DIGITS / 2]))
}

fn mac(key: &hmac::Key, id: &str) -> String {
    hex::encode(&hmac::sign(key, format!("token {id}").as_bytes()).as_ref()[..DIGITS / 2])
}

pub(crate) fn looks_like_guest_token(token: &str) -> bool {
    token.starts_with(TOKEN_PREFIX)
}

pub(crate) fn is_provisional_token(token: &str) -> bool {
    token.starts_with(PROVISIONAL_PREFIX)
}

pub(crate) fn is_guest_id(user: &User) -> bool {
    let User::Text(text) = user else { return false };
    let digits = text.strip_prefix(ID_PREFIX).filter(|digits| digits.len() == DIGITS);
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
