//! MySQL, MariaDB and Vitess.

mod binlog;
mod dialect;
mod driver;
mod tls;
mod url;
mod vitess;

pub use self::binlog::is_changed_by_likes;
pub(super) use self::binlog::{Binlog, BinlogPosition};
pub(super) use self::driver::Mysql;
