//! Fetches an identity provider's key set, from a given URL or by OpenID Connect Discovery.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::header::{ACCEPT, LOCATION, USER_AGENT};
use hyper::{Request, StatusCode};
use serde_json::Value;
use url::{Host, Position, Url};

use crate::delivery::http_client::{self, Client};

/// For discovery and the key set together.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: usize = 256 * 1024;
const MAX_REDIRECTS: usize = 3;

#[derive(Clone)]
pub(super) struct Provider {
    client: Client<Empty<Bytes>>,
    url: Url,
    /// With this, `url` is a discovery document, which must name this issuer.
    issuer: Option<String>,
}

impl Provider {
    pub(super) fn with_keys_at(url: &str) -> anyhow::Result<Self> {
        Self::new(safe_url(url, true)?, None)
    }

    pub(super) fn of_issuer(issuer: &str) -> anyhow::Result<Self> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        Self::new(safe_url(&url, true)?, Some(issuer.into()))
    }

    fn new(url: Url, issuer: Option<String>) -> anyhow::Result<Self> {
        // Fetches are minutes apart, and an idle connection may have been dropped unannounced.
        let client = http_client::new(url.scheme() == "https", Duration::ZERO)?;
        Ok(Self { client, url, issuer })
    }

    pub(super) async fn key_set(self) -> anyhow::Result<Value> {
        let fetched = tokio::time::timeout(TIMEOUT, self.discover_and_get()).await;
        fetched.map_err(|_| anyhow!("{}: no keys within {TIMEOUT:?}", shown(&self.url)))?
    }

    async fn discover_and_get(&self) -> anyhow::Result<Value> {
        let get = async |url| self.get(url).await.with_context(|| shown(url).to_owned());
        let document = get(&self.url).await?;
        let Some(issuer) = &self.issuer else { return Ok(document) };
        let named = &document["issuer"];
        ensure!(
            named == issuer,
            "discovery names the issuer {named}, but --jwt-issuer is {issuer:?}"
        );
        let url = document["jwks_uri"].as_str().context("discovery names no jwks_uri")?;
        get(&safe_url(url, self.url.scheme() == "http").context("bad jwks_uri")?).await
    }

    async fn get(&self, url: &Url) -> anyhow::Result<Value> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let request = Request::get(&url[..Position::AfterQuery])
                .header(ACCEPT, "application/json, application/jwk-set+json")
                .header(USER_AGENT, http_client::USER_AGENT);
            let reply = self.client.request(request.body(Empty::new())?).await?;
            let (status, location) = (reply.status(), reply.headers().get(LOCATION));
            if let Some(location) = location.filter(|_| status.is_redirection()) {
                let target = url.join(location.to_str()?)?;
                url = safe_url(target.as_str(), false).context("bad redirect")?;
                continue;
            }
            ensure!(status == StatusCode::OK, "the reply is {status}");
            let body = Limited::new(reply.into_body(), MAX_REPLY_BYTES).collect().await;
            let body = body.map_err(|error| match error.is::<LengthLimitError>() {
                true => anyhow!("the reply is larger than 256 KiB"),
                false => anyhow!(error),
            })?;
            return serde_json::from_slice(&body.to_bytes()).context("the reply is not JSON");
        }
        bail!("there are over {MAX_REDIRECTS} redirects")
    }
}

/// Whoever can change the keys on their way here can sign in as anyone.
fn safe_url(text: &str, allows_loopback_http: bool) -> anyhow::Result<Url> {
    let url = Url::parse(text).context("this is not a URL")?;
    ensure!(url.username().is_empty() && url.password().is_none(), "the URL must have no login");
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    let is_local = allows_loopback_http && is_loopback && url.scheme() == "http";
    let unless = if allows_loopback_http { ", or http on loopback" } else { "" };
    ensure!(url.scheme() == "https" || is_local, "{} must be https{unless}", shown(&url));
    Ok(url)
}

/// A query may hold a secret.
fn shown(url: &Url) -> &str {
    &url[..Position::AfterPath]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_loopback() {
        for (url, expected) in [
            ("https://login.example/keys", [true, true]),
            ("http://localhost:8080/keys", [true, false]),
            ("http://127.0.0.1/keys", [true, false]),
            ("http://[::1]/keys", [true, false]),
            ("http://login.example/keys", [false, false]),
            ("http://192.0.2.1/keys", [false, false]),
            ("http://localhost.example/keys", [false, false]),
            ("http://127.0.0.1@login.example/keys", [false, false]),
            ("https://ann:password@login.example/keys", [false, false]),
            ("ftp://localhost/keys", [false, false]),
            ("login.example", [false, false]),
        ] {
            assert_eq!([true, false].map(|it| safe_url(url, it).is_ok()), expected, "{url}");
        }
    }
}
