//! The credentials that a host accepts: back ends' and edge workers' keys, users' and guests' tokens,
//! and logins.

mod claims;
mod cookie;
mod guests;
mod key_file;
mod key_set;
mod keys;
mod loading;
mod logins;
mod provider;
mod public_key;
mod refresher;
mod rotating;
mod secrets;
mod token_key;
mod tokens;
mod trust;
mod unsigned;
mod verifier;

pub(crate) use self::claims::Standing;
pub(crate) use self::cookie::Login;
pub(crate) use self::guests::{
    GuestKey, is_guest_id, is_provisional_token, looks_like_guest_token,
};
pub use self::keys::ApiKey;
pub use self::loading::PendingTrust;
pub(crate) use self::logins::Logins;
pub use self::trust::Trust;
