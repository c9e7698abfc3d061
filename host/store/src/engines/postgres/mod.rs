//! PostgreSQL.
//!
//! A pooler may give each transaction another connection to the server. So nothing here outlasts a
//! transaction: no setting, prepared statement, advisory lock or `LISTEN`.

mod auth;
mod calls;
mod changes;
mod connect;
mod dialect;
mod driver;
mod errors;
mod security;
mod socket;
mod tls;
mod url;
mod values;

pub(super) use self::changes::Changes;
pub(super) use self::driver::Postgres;
