//! The keys that a provider publishes: a JSON Web Key Set (RFC 7517), or Firebase's object of
//! certificates by `kid`.

use anyhow::{Context, bail, ensure};
use jsonwebtoken::Algorithm;
use serde_json::Value;

use super::public_key::PublicKey;
use super::token_key::TokenKey;

const MAX_KEYS: usize = 100;

/// A key that cannot be used is left out with a warning. A set may have none, which withdraws them
/// all; an error means that the document is no key set.
pub(super) fn parse(document: &Value, only: Option<Algorithm>) -> anyhow::Result<Vec<TokenKey>> {
    let is_pem = |it: &Value| it.as_str().is_some_and(|it| it.starts_with("-----BEGIN"));
    let entries: Vec<_> = match (&document["keys"], document) {
        (Value::Array(keys), _) => {
            let keys = keys.iter().filter(|jwk| is_for_signatures(jwk));
            keys.map(|jwk| (jwk["kid"].as_str(), from_jwk(jwk), jwk.get("alg"))).collect()
        }
        (_, Value::Object(map)) if map.values().any(is_pem) => {
            map.iter().map(|(id, pem)| (Some(id.as_str()), from_pem(pem), None)).collect()
        }
        _ => bail!("the reply is neither a JSON Web Key Set nor an object of certificates"),
    };
    ensure!(entries.len() <= MAX_KEYS, "the set has over {MAX_KEYS} keys");
    let keys = entries.into_iter().filter_map(|(id, key, algorithm)| {
        let (key, id) = (key.and_then(|key| bind(id, key, algorithm)), id.unwrap_or_default());
        key.inspect_err(|error| tracing::warn!("ignoring the provider's key {id:?}: {error:#}"))
            .ok()
    });
    let keys: Vec<_> = keys.filter(|key| only.is_none_or(|only| key.algorithm == only)).collect();
    if keys.is_empty() {
        let which = only.map(|only| format!(" with {only:?}")).unwrap_or_default();
        tracing::warn!("the identity provider lists no key to use{which}, so tokens are refused");
    }
    Ok(keys)
}

/// Gives the key its one algorithm.
fn bind(id: Option<&str>, key: PublicKey, stated: Option<&Value>) -> anyhow::Result<TokenKey> {
    let algorithm = match stated.filter(|name| !name.is_null()) {
        Some(name) => (name.as_str().and_then(|name| name.parse().ok()))
            .with_context(|| format!("the algorithm {name} is not supported"))?,
        None => key.usual_algorithm,
    };
    let material = key.for_algorithm(algorithm);
    let material = material.with_context(|| format!("the key does not suit {algorithm:?}"))?;
    Ok(TokenKey { id: id.map(String::from), algorithm, material })
}

fn is_for_signatures(jwk: &Value) -> bool {
    jwk["use"].as_str().is_none_or(|purpose| purpose == "sig")
        && jwk["key_ops"].as_array().is_none_or(|all| all.iter().any(|it| it == "verify"))
}

fn from_jwk(jwk: &Value) -> anyhow::Result<PublicKey> {
    ensure!(jwk["d"].is_null(), "its private part is published, so anyone could sign with it");
    let mut jwk = jwk.clone();
    // Some providers pad their base64url, which the library refuses.
    for name in ["n", "e", "x", "y"] {
        if let Some(Value::String(text)) = jwk.get_mut(name) {
            text.retain(|it| it != '=');
        }
    }
    PublicKey::from_jwk(&serde_json::from_value(jwk)?)
}

fn from_pem(text: &Value) -> anyhow::Result<PublicKey> {
    let block = text.as_str().and_then(|text| pem::parse(text).ok());
    PublicKey::from_pem(&block.context("this is not PEM")?)
}
