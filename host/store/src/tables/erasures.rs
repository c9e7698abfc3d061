//! The rows of `thumbup_erasure`, as far as writers need them: a change that a user made before their
//! erasure is void, however late it arrives.

use std::collections::HashMap;

use ring::digest;

use crate::connection::Session;
use crate::error::Result;
use crate::model::{Change, now_unix_ms};

/// A writer looks for erasures only if it has a change older than this, which spares most
/// transactions the query. A younger one commits before the erasure's last sweep.
const YOUNG_MS: i64 = 500;
/// How long an erasure takes before that sweep. The excess allows for hosts' clocks to differ.
pub(crate) const SETTLE_MS: i64 = 5 * YOUNG_MS;

/// Recognises a user without naming them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UserDigest(pub(crate) String);

impl UserDigest {
    /// Takes the user's id escaped, as hot keys have it.
    pub fn new(deployment: i64, escaped: &str) -> Self {
        let hash = digest::digest(&digest::SHA256, format!("{deployment} {escaped}").as_bytes());
        Self(hex::encode(&hash.as_ref()[..16]))
    }
}

/// Says of each change whether it is void. The transaction must hold the set-up's guard.
pub(crate) async fn voided(
    tx: &mut Session,
    deployment: i64,
    changes: &[Change],
) -> Result<Vec<bool>> {
    let oldest = changes.iter().map(|change| change.unix_ms).min();
    let mut cutoffs = HashMap::new();
    if let Some(oldest) = oldest.filter(|&it| it < now_unix_ms() - YOUNG_MS) {
        let sql =
            format!("SELECT digest, cutoffMs FROM thumbup_erasure WHERE cutoffMs >= {oldest}");
        for mut row in tx.rows(&sql).await? {
            cutoffs.insert(UserDigest(row.text(0)), row.integer(1)?);
        }
    }
    let is_void = |change: &Change| {
        let cutoff = || cutoffs.get(&UserDigest::new(deployment, &change.user.escaped()));
        !cutoffs.is_empty() && cutoff().is_some_and(|&cutoff| change.unix_ms <= cutoff)
    };
    Ok(changes.iter().map(is_void).collect())
}
