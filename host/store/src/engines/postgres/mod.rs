//! PostgreSQL.
//!
//! A pooler may give each transaction another connection to the server. So nothing here outlasts a
//! transaction: no setting, prepared statement, advisory lock or `LISTEN`.

mod calls;
mod changes;
mod dialect;
mod driver;
mod errors;
mod tls;
mod url;
mod values;

pub(super) use self::changes::Changes;
pub(super) use self::driver::Postgres;
