//! A key that checks tokens, and how an operator writes such keys in a flag or a file.

use anyhow::{Context, ensure};
use jsonwebtoken::{Algorithm, DecodingKey};

use super::public_key::PublicKey;
use super::rotating::{MAX_SECRETS, secret_lines};

/// RFC 7518 asks for as many bits as the hash has.
const MIN_SECRET_BYTES: usize = 32;

pub(super) struct TokenKey {
    /// Without one, the key is tried whatever the token's `kid`.
    pub(super) id: Option<String>,
    pub(super) algorithm: Algorithm,
    pub(super) material: DecodingKey,
}

/// Secrets, one on each line, or else PEM blocks.
pub(super) fn parse(
    algorithm: Algorithm,
    text: &str,
    has_comments: bool,
) -> anyhow::Result<Vec<TokenKey>> {
    let is_json = text.trim_start().starts_with('{') && text.contains("\"kty\"");
    ensure!(!is_json, "this is a JSON Web Key; give the key as PEM, or use --jwks-url");
    let keys = match algorithm {
        Algorithm::HS256 => secrets(text, has_comments)?,
        _ => public_keys(algorithm, text)?,
    };
    Ok(keys.into_iter().map(|material| TokenKey { id: None, algorithm, material }).collect())
}

fn secrets(text: &str, has_comments: bool) -> anyhow::Result<Vec<DecodingKey>> {
    ensure!(!text.contains("-----BEGIN"), "a PEM key needs --jwt-algorithm RS256, ES256 or EdDSA");
    let secrets = if has_comments { secret_lines(text)? } else { vec![text.trim()] };
    let key = |secret: &str| {
        ensure!(secret.len() >= MIN_SECRET_BYTES, "a secret needs {MIN_SECRET_BYTES} bytes");
        Ok(DecodingKey::from_secret(secret.as_bytes())?)
    };
    secrets.into_iter().map(key).collect()
}

fn public_keys(algorithm: Algorithm, text: &str) -> anyhow::Result<Vec<DecodingKey>> {
    let blocks = pem::parse_many(text).context("this is not PEM")?;
    ensure!(
        (1..=MAX_SECRETS).contains(&blocks.len()),
        "give 1 to {MAX_SECRETS} public keys, as PEM"
    );
    let key = |block| {
        let key = PublicKey::from_pem(block)?.for_algorithm(algorithm);
        key.context("the key does not suit --jwt-algorithm")
    };
    blocks.iter().map(key).collect()
}
