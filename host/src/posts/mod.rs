//! Posts, in the database and in both caches.

mod read;
mod write;

use std::sync::Arc;

use crate::cache::{HotKeys, L1, L2};
use crate::db::Database;
use crate::db::setup::Mode;

#[derive(Clone)]
pub(crate) struct Posts {
    pub(crate) database: Database,
    pub(crate) mode: Arc<Mode>,
    pub(crate) l1: Arc<L1>,
    pub(crate) l2: Option<Arc<L2>>,
    pub(crate) hot: Arc<HotKeys>,
}
