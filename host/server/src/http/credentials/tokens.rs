//! Users' JSON Web Tokens, checked with keys from a flag, a file or an identity provider.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jsonwebtoken::Algorithm;
use thumbup_store::User;

use super::claims::{ClaimRules, Fault, Standing};
use super::provider::Provider;
use super::refresher::Refresher;
use super::rotating::Rotating;
use super::verifier::Verifier;
use super::{key_set, token_key};
use crate::settings::{Credentials, JwtAlgorithm};

const NEEDS_KEYS: &str = "tokens need --jwt-secret, --jwt-key-file, --jwks-url, or a --jwt-issuer \
                          to discover the keys from";

pub(crate) struct Tokens {
    verifier: Rotating<Verifier>,
    /// Only for a provider's keys.
    refresher: Option<Refresher>,
}

impl Tokens {
    pub(super) fn from_settings(settings: &Credentials) -> anyhow::Result<Option<Self>> {
        let Credentials { jwt_secret, jwt_key_file, jwks_url, jwt_issuer, jwt_audience, .. } =
            settings;
        let has_keys = jwt_secret.is_some() || jwt_key_file.is_some() || jwks_url.is_some();
        if !has_keys && jwt_issuer.is_none() {
            ensure!(jwt_audience.is_none(), NEEDS_KEYS);
            return Ok(None);
        }
        let issuer = jwt_issuer.as_ref().context("tokens need --jwt-issuer")?;
        let audience = jwt_audience.as_ref().context("tokens need --jwt-audience")?;
        let rules = ClaimRules::new(issuer, audience, &settings.jwt_user_claim);
        let algorithm = settings.jwt_algorithm.map(|algorithm| match algorithm {
            JwtAlgorithm::Hs256 => Algorithm::HS256,
            JwtAlgorithm::Rs256 => Algorithm::RS256,
            JwtAlgorithm::Es256 => Algorithm::ES256,
            JwtAlgorithm::EdDsa => Algorithm::EdDSA,
        });
        let verifier = match (jwt_secret, jwt_key_file, jwks_url) {
            (Some(secret), None, None) => {
                // A single line is the secret itself. Several are a file's text, as from
                // `$(cat FILE)`: a comment among them must not become a secret.
                let has_comments = secret.trim().contains('\n');
                let algorithm = algorithm.unwrap_or(Algorithm::HS256);
                let keys = token_key::parse(algorithm, secret, has_comments);
                Rotating::fixed(Verifier::new(keys.context("bad --jwt-secret")?, &rules))
            }
            (None, Some(file), None) => {
                // A public key that was taken for a secret would let anyone sign.
                let algorithm = algorithm.context("--jwt-key-file needs --jwt-algorithm")?;
                let parse = move |text: &str| {
                    Ok(Verifier::new(token_key::parse(algorithm, text, true)?, &rules))
                };
                Rotating::from_file(file, parse)?
            }
            (None, None, url) => {
                let provider = match url {
                    Some(url) => Provider::with_keys_at(url).context("bad --jwks-url")?,
                    None => Provider::of_issuer(issuer).context(NEEDS_KEYS)?,
                };
                let period = Duration::from_secs(settings.jwks_refresh);
                return Self::following(provider, period, algorithm, rules).map(Some);
            }
            (Some(_), Some(_), _) => bail!("give --jwt-secret or --jwt-key-file, not both"),
            _ => bail!("give --jwks-url or a key of your own, not both"),
        };
        Ok(Some(Self { verifier, refresher: None }))
    }

    /// Does not wait for the provider, so that a host can start while that is down.
    fn following(
        provider: Provider,
        period: Duration,
        only: Option<Algorithm>,
        rules: ClaimRules,
    ) -> anyhow::Result<Self> {
        ensure!(
            only != Some(Algorithm::HS256),
            "HS256 needs --jwt-secret or --jwt-key-file, since a provider's keys are public"
        );
        let verifier = Rotating::fixed(Verifier::new(Vec::new(), &rules));
        let (set, mut last) = (verifier.setter(), None);
        let take = move |document| {
            if last.as_ref() != Some(&document) {
                let keys = key_set::parse(&document, only)?;
                let ids: Vec<_> = keys.iter().filter_map(|key| key.id.clone()).collect();
                set(Verifier::new(keys, &rules));
                tracing::info!("the identity provider's keys are {ids:?}");
                last = Some(document);
            }
            Ok(())
        };
        let refresher = Refresher::start(period, move || provider.clone().key_set(), take);
        Ok(Self { verifier, refresher: Some(refresher) })
    }

    /// Drops what is remembered of these users' tokens. The tokens stay valid.
    pub(crate) fn forget(&self, is_erased: impl Fn(&User) -> bool) {
        self.verifier.get().forget(is_erased);
    }

    /// `None` if the token's key is unknown and the provider cannot be asked just now.
    pub(crate) async fn user(&self, token: &str) -> Result<Option<(User, Standing)>, Fault> {
        let check = || self.verifier.get().user(token);
        match (check(), &self.refresher) {
            (Err(Fault::UnknownKey), Some(refresher)) => {
                let is_known = || !matches!(check(), Err(Fault::UnknownKey));
                let is_current = Box::pin(refresher.refetch(is_known)).await;
                is_current.then(check).transpose()
            }
            (verdict, _) => verdict.map(Some),
        }
    }
}
