//! The hottest keys of a log or a Redis: counting them, and showing them.

mod counter;
mod grouping;

mod report;
mod window;

pub(crate) use self::counter::{Counter, Ranked};
pub(crate) use self::grouping::{Grouping, pattern};
pub(crate) use self::report::{Name, Report, Row, Unit, bar};
pub(crate) use self::window::Window;
