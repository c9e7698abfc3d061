//! MySQL, MariaDB and Vitess.

mod binlog;
mod dialect;
mod driver;
mod tls;
mod url;
mod vitess;

pub(super) use self::binlog::{Binlog, BinlogPosition};
pub(super) use self::driver::Mysql;
