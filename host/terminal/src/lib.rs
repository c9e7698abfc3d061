//! Text for people: what the commands print, and keys as labels. Internal: its API changes with any
//! release.

#![expect(missing_docs, reason = "internal; names that explain themselves have no comment")]

mod labels;
mod output;
mod screen;
mod table;

pub use self::labels::{MetricLabels, label, node_label};
pub use self::output::*;
pub use self::screen::Screen;
pub use self::table::{Align, Table};
