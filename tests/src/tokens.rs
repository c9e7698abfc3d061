//! Users' tokens, signed by another library than the one that checks them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

pub const JWT_SECRET: &str = "a-secret-of-32-bytes-for-the-tests";
/// The flags with which a host accepts [`token`].
pub const JWT_FLAGS: [&str; 3] =
    ["--jwt-secret=a-secret-of-32-bytes-for-the-tests", "--jwt-issuer=us", "--jwt-audience=likes"];

/// Good claims for user 7, with these changes. A null removes the claim.
pub fn claims(changes: Value) -> Value {
    let mut claims = json!({"sub": "7", "iss": "us", "aud": "likes", "exp": 4_000_000_000_u64});
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    claims
}

pub fn signed(algorithm: &str, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let parts = [&json!({"alg": algorithm, "typ": "JWT"}), claims];
    let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{message}.{}", URL_SAFE_NO_PAD.encode(sign(message.as_bytes())))
}

pub fn hs256(secret: &str, claims: &Value) -> String {
    let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret.as_bytes());
    signed("HS256", claims, |message| ring::hmac::sign(&key, message).as_ref().into())
}

pub fn token(user: i64) -> String {
    hs256(JWT_SECRET, &claims(json!({"sub": user.to_string()})))
}
