//! Whom a host believes.

use super::cookie::Login;
use super::keys::{ApiKey, ApiKeys};
use super::rotating::Rotating;
use super::tokens::Tokens;

pub struct Trust {
    pub(crate) api: Rotating<ApiKeys>,
    pub(crate) edge: Rotating<ApiKeys>,
    pub(crate) view: Rotating<ApiKeys>,
    pub(crate) tokens: Option<Tokens>,
    pub(crate) login_seconds: u32,
    /// Anyone may log in as anyone.
    pub(crate) dev_login: bool,
}

impl Trust {
    /// A login does not outlast the setting that gave it.
    pub(crate) fn honours(&self, login: &Login) -> bool {
        if login.is_dev() { self.dev_login } else { self.tokens.is_some() }
    }

    /// For a link that lets its reader in.
    pub fn first_api_key(&self) -> Option<ApiKey> {
        self.api.get().0.first().cloned()
    }

    pub(crate) fn only(key: ApiKey) -> Self {
        Self {
            api: Rotating::fixed(key.into()),
            edge: Rotating::fixed(ApiKeys::default()),
            view: Rotating::fixed(ApiKeys::default()),
            tokens: None,
            login_seconds: crate::settings::LOGIN_SECONDS,
            dev_login: false,
        }
    }
}
