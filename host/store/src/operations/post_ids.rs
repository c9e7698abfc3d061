//! Post ids, in keyset pages.

use crate::error::Result;
use crate::ids::PostId;
use crate::store::Store;

#[derive(Clone, Copy)]
pub enum Among {
    Live,
    Deleted,
}

impl Store {
    /// How many ids posts have ever used, and other targets use now. It may read whole indexes.
    pub async fn count_ids(&self) -> Result<usize> {
        let session = &mut self.reader_of_all().await?;
        session.be_patient();
        let sql = "SELECT (SELECT COUNT(*) FROM blog) + (SELECT COUNT(*) FROM thumbup_deleted) \
                   + (SELECT COUNT(*) FROM thumbup_target)";
        Ok(session.rows(sql).await?[0].integer(0)? as usize)
    }

    pub async fn post_ids_after(
        &self,
        among: Among,
        after: i64,
        limit: usize,
    ) -> Result<Vec<PostId>> {
        let session = &mut self.reader_of_all().await?;
        let (table, id) = match among {
            Among::Live => ("blog", "id"),
            Among::Deleted => ("thumbup_deleted", "blogId"),
        };
        let range = format!("{id} > {after} AND {id} <= {}", i64::MAX);
        let sql = format!("SELECT {id} FROM {table} WHERE {range} ORDER BY {id} LIMIT {limit}");
        session.rows(&sql).await?.iter().map(|row| row.post(0)).collect()
    }

    /// From `highest` down.
    pub async fn post_ids_down_from(&self, highest: i64, limit: usize) -> Result<Vec<PostId>> {
        let session = &mut self.reader_of_all().await?;
        let sql = format!(
            "SELECT id FROM blog WHERE id BETWEEN 1 AND {highest} ORDER BY id DESC LIMIT {limit}"
        );
        session.rows(&sql).await?.iter().map(|row| row.post(0)).collect()
    }
}
