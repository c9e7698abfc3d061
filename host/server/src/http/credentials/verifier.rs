//! Checks tokens against one set of keys. The algorithm is the key's, and never the token's word.

use jsonwebtoken::{AlgorithmFamily, Validation};
use moka::sync::Cache;
use serde_json::Value;
use thumbup_backends::clock::unix_seconds;
use thumbup_store::User;

use super::claims::{ClaimRules, Fault, Standing};
use super::rotating::MAX_SECRETS;
use super::token_key::TokenKey;

const MAX_TOKEN_BYTES: usize = 8_192;
const REMEMBERED: u64 = 50_000;

pub(super) struct Verifier {
    keys: Vec<(TokenKey, Validation)>,
    rules: ClaimRules,
    /// Checking a signature costs many requests' time. By each token's hash: its user and expiry.
    /// New keys get a new verifier, so nothing here outlasts the key that vouched for it.
    verified: Cache<[u8; 32], ((User, Standing), i64)>,
}

impl Verifier {
    pub(super) fn new(keys: Vec<TokenKey>, rules: &ClaimRules) -> Self {
        let keys = keys.into_iter().map(|key| {
            let validation = rules.validation(key.algorithm);
            (key, validation)
        });
        Self { keys: keys.collect(), rules: rules.clone(), verified: Cache::new(REMEMBERED) }
    }

    pub(super) fn user(&self, token: &str) -> Result<(User, Standing), Fault> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Fault::TooLong);
        }
        let hash = super::secrets::sha256(token.as_bytes());
        if let Some((user, _)) = self.verified.get(&hash).filter(|it| unix_seconds() < it.1) {
            return Ok(user);
        }
        let claims = self.claims(token)?;
        let user = self.rules.user(&claims)?;
        let expiry = claims.get("exp").and_then(|exp| exp.as_f64()).unwrap_or_default();
        self.verified.insert(hash, (user.clone(), expiry as i64));
        Ok(user)
    }

    pub(super) fn forget(&self, is_erased: impl Fn(&User) -> bool) {
        let theirs = self.verified.iter().filter(|(_, ((user, _), _))| is_erased(user));
        theirs.for_each(|(hash, _)| self.verified.invalidate(&*hash));
    }

    fn claims(&self, token: &str) -> Result<Value, Fault> {
        let header = jsonwebtoken::decode_header(token)?;
        let mut named = (self.keys.iter())
            .filter(|(key, _)| key.id.is_none() || header.kid.is_none() || key.id == header.kid)
            .peekable();
        // No provider lists a secret, so asking for one again would not help.
        if named.peek().is_none() && header.alg.family() != AlgorithmFamily::Hmac {
            return Err(Fault::UnknownKey);
        }
        let mut fault = Fault::Algorithm;
        let suitable = named.filter(|(key, _)| key.algorithm == header.alg);
        for (key, validation) in suitable.take(MAX_SECRETS) {
            match jsonwebtoken::decode(token, &key.material, validation).map_err(Fault::from) {
                Err(Fault::Signature) => fault = Fault::Signature,
                decoded => return decoded.map(|token| token.claims),
            }
        }
        Err(fault)
    }
}
