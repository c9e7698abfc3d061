//! The names of our keys. Those of one partition share a hash tag, so that a script can use them
//! together on Redis Cluster.
//!
//! Each starts with `<prefix>:{<partition>}:`, and ids in it are escaped. All but the first three expire.
//!
//! | Key | Holds |
//! |---|---|
//! | `journal` | The changes that wait for a flush, one on each line of an entry |
//! | `meta` | The partition's epoch, its positions, and the version of the bans and locks |
//! | `pending` | The users with unflushed changes |
//! | `user:<id>`, `edited` | A user's kinds on each target; the targets that were edited last |
//! | `post:<id>`, `count:<target>`, `recent:<target>` | L2 |
//! | `generation`, `receipt:<id>` | What shows L2 that Redis has lost a write |
//! | `host:<id>` | What keeps a host's repeated call from undoing a later one |
//! | `edge:<hash>` | What keeps an edge's report from being counted twice |
//! | `quota:<hash>` | What the guests at one address have used |
//! | `reports:<deployment>`, `hosts:<deployment>` | Each host's hot keys |
//! | `pulse:<deployment>` | The copy of the database's heartbeat |
//! | `ready`, `binlog` | A test of whether Redis takes writes; the position in the binlog |
//!
//! Hosts publish on the channel `<prefix>:events:<deployment>`.

use std::fmt::Display;
use std::sync::Arc;

use thumbup_store::{PostId, Target, User};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone)]
pub struct KeyNames {
    /// `<prefix>:{<partition>}:` for each partition.
    heads: Arc<[String]>,
    prefix: Arc<str>,
}

impl KeyNames {
    pub fn new(prefix: &str, partitions: usize) -> Self {
        let heads = (0..partitions).map(|p| format!("{prefix}:{{{p}}}:")).collect();
        Self { heads, prefix: prefix.into() }
    }

    pub fn channel(&self, name: impl Display) -> String {
        format!("{}:{name}", self.prefix)
    }

    pub fn partitions(&self) -> usize {
        self.heads.len()
    }

    /// Spreads ids evenly even if their low bits are all alike, as in Snowflake ids. Stored data
    /// depends on this function: it must never change.
    pub fn partition(&self, id: i64) -> usize {
        let mixed = (id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        ((mixed * self.heads.len() as u64) >> 32) as usize
    }

    pub fn name(&self, partition: usize, name: impl Display) -> String {
        format!("{}{name}", self.heads[partition])
    }

    /// Patterns for `SCAN` that together cover every partition. A scan covers one node, and on a cluster
    /// every partition may be on another.
    pub(crate) fn scan_patterns(&self, pattern: &str, is_cluster: bool) -> Vec<String> {
        match is_cluster {
            true => (0..self.partitions()).map(|partition| self.name(partition, pattern)).collect(),
            false => vec![self.name(0, pattern).replacen("{0}", "{*}", 1)],
        }
    }

    pub fn partition_of_user(&self, user: &User) -> usize {
        self.partition(match user {
            User::Number(id) => id.get(),
            User::Text(text) => xxh3_64(text.as_bytes()) as i64,
        })
    }

    pub(crate) fn partition_of_target(&self, target: &Target) -> usize {
        self.partition(target.post().map_or_else(|| target.digest() as i64, PostId::get))
    }

    pub fn of_user(&self, kind: &str, user: &User) -> String {
        [&self.heads[self.partition_of_user(user)], kind, ":", &user.escaped()].concat()
    }

    pub fn of_target(&self, kind: &str, target: &Target) -> String {
        [&self.heads[self.partition_of_target(target)], kind, ":", &target.short()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_names_are_stable() {
        let keys = KeyNames::new("thumb", 16);
        assert_eq!(keys.of_user("user", &"1".parse().unwrap()), "thumb:{9}:user:1");
        assert_eq!(keys.of_user("user", &"2".parse().unwrap()), "thumb:{3}:user:2");
        assert_eq!(
            keys.of_user("reactions", &"{a} b".parse().unwrap()),
            "thumb:{1}:reactions:%7Ba%7D%20b"
        );
        assert_eq!(
            keys.of_target("count", &Target::new("a", "é").unwrap()),
            "thumb:{7}:count:a:%C3%A9"
        );
        assert_eq!(keys.name(15, "journal"), "thumb:{15}:journal");
    }

    #[test]
    fn ids_with_equal_low_bits_fill_every_partition() {
        let keys = KeyNames::new("thumb", 16);
        let mut sizes = [0; 16];
        (1..=16_000).for_each(|id| sizes[keys.partition(id << 22)] += 1);
        assert!(sizes.iter().all(|size| (900..1_100).contains(size)), "{sizes:?}");
    }
}
