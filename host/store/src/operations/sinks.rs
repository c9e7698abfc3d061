//! Each sink's place in the feed, and which host serves it.

use crate::error::Result;
use crate::event::Sequence;
use crate::model::now_unix_ms;
use crate::store::{Store, retry};
use crate::tables::counters::{self, Counter};

pub struct SinkState {
    pub name: String,
    pub position: Sequence,
    /// The time of the first event that it has not had.
    pub waiting_since_ms: Option<i64>,
    /// When its host's lease ends, or has ended.
    pub lease_ms: i64,
}

/// A host's right to serve a sink.
#[derive(Clone, Copy)]
pub struct SinkLease {
    pub name: &'static str,
    /// Never 0, and new for each lease.
    pub holder: i64,
}

impl Store {
    pub async fn sinks(&self) -> Result<Vec<SinkState>> {
        let next = "(SELECT timeMs FROM thumbup_event WHERE seq > position ORDER BY seq LIMIT 1)";
        let sql = format!("SELECT name, position, {next}, leaseMs FROM thumbup_sink ORDER BY name");
        let rows = self.reader().await?.rows(&sql).await?.into_iter().map(|mut row| {
            let waiting_since_ms = Some(row.integer(2)?).filter(|&at| at > 0);
            let (position, lease_ms) = (row.integer(1)?, row.integer(3)?);
            Ok(SinkState { name: row.text(0), position, waiting_since_ms, lease_ms })
        });
        rows.collect()
    }

    /// Takes or renews the lease, unless another host holds it. Returns the sink's place. A new sink
    /// starts at the oldest event.
    pub async fn lease_sink(
        &self,
        SinkLease { name, holder }: SinkLease,
        length_ms: i64,
    ) -> Result<Option<Sequence>> {
        retry(|| async {
            let (mut tx, now) = (self.begin().await?, now_unix_ms());
            let lock = tx.dialect().for_update;
            let select =
                format!("SELECT position, holder, leaseMs FROM thumbup_sink WHERE name = ?{lock}");
            let position = match tx.run(&select, vec![name.into()]).await?.rows.pop() {
                Some(row) if ![0, holder].contains(&row.integer(1)?) && row.integer(2)? > now => {
                    return tx.rollback().await.map(|()| None);
                }
                Some(row) => row.integer(0)?,
                None => {
                    let oldest = counters::lock(&mut tx, Counter::Expired).await?;
                    let insert = format!("INSERT INTO thumbup_sink VALUES (?, {oldest}, 0, 0)");
                    tx.run(&insert, vec![name.into()]).await.map(|_| oldest)?
                }
            };
            let until = now + length_ms;
            let update = format!(
                "UPDATE thumbup_sink SET holder = {holder}, leaseMs = {until} WHERE name = ?"
            );
            tx.run(&update, vec![name.into()]).await?;
            tx.commit().await.map(|()| Some(position))
        })
        .await
    }

    /// Returns false, and changes nothing, if the lease is no longer the caller's.
    pub async fn renew_sink(
        &self,
        lease: SinkLease,
        position: Sequence,
        length_ms: i64,
    ) -> Result<bool> {
        let SinkLease { name, holder } = lease;
        retry(|| async {
            let mut tx = self.begin().await?;
            let row = format!("WHERE name = ? AND holder = {holder}");
            let until = now_unix_ms() + length_ms;
            let update =
                format!("UPDATE thumbup_sink SET position = {position}, leaseMs = {until} {row}");
            // MySQL does not count a row that already has these values.
            let is_held = tx.run(&update, vec![name.into()]).await?.changed > 0
                || tx
                    .exists(&format!("SELECT 1 FROM thumbup_sink {row}"), vec![name.into()])
                    .await?;
            tx.commit().await.map(|()| is_held)
        })
        .await
    }

    /// Sets a sink's place, and frees its lease; it counts as served until that would have ended.
    /// Returns false if the events from there have expired.
    pub async fn move_sink(&self, name: &str, position: Sequence) -> Result<bool> {
        retry(|| async {
            let mut tx = self.begin().await?;
            if position < counters::lock(&mut tx, Counter::Expired).await? {
                return tx.rollback().await.map(|()| false);
            }
            let upsert = (tx.dialect().on_conflict)("name", &["position", "holder"]);
            let values = format!("(?, {position}, 0, {})", now_unix_ms());
            tx.run(
                &format!("INSERT INTO thumbup_sink VALUES {values} {upsert}"),
                vec![name.into()],
            )
            .await?;
            tx.commit().await.map(|()| true)
        })
        .await
    }

    /// Lets events expire without waiting for this sink, unless a host still serves it.
    pub async fn forget_sink(&self, name: &str) -> Result<()> {
        let sql =
            format!("DELETE FROM thumbup_sink WHERE name = ? AND leaseMs <= {}", now_unix_ms());
        self.write(sql, vec![name.into()]).await
    }
}
