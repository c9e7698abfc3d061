//! The messages in which another program names the posts that it has changed: ours, and Canal's flat ones.
//!
//! Of Canal's, the inserts, updates and deletes of a table named `blog` count, in whichever database. Other
//! tables, DDL such as `TRUNCATE`, and updates that a like could have made are passed over.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Map, Value};
use thumbup_backends::error::Result;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{PostId, Target, is_changed_by_likes};

use super::broker::{Broker, keep_connected};

/// Canal's have whole rows, before and after.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

type Row = Map<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    posts: Option<Vec<PostId>>,
    is_ddl: Option<bool>,
    table: Option<String>,
    /// The rows after an insert or an update, and before a delete.
    data: Option<Vec<Row>>,
    /// For each updated row, what it had in the columns that have changed in it or in a row before it.
    old: Option<Vec<Row>>,
}

/// A message stays in the queue until `purge` has succeeded.
pub(crate) async fn follow_edits<F: Future<Output = Result<()>> + Send + 'static>(
    broker: Arc<dyn Broker>,
    purge: impl Fn(Vec<Target>) -> F + Sync,
) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot follow the queue of edits");
    static REFUSED: ThrottledWarning = ThrottledWarning::new(
        r#"refused a message in the queue of edits, which takes {"posts": [42]} or Canal's flat JSON"#,
    );
    let take = |message: &[u8]| match parse(message) {
        Ok(posts) if posts.is_empty() => async { Ok(true) }.boxed(),
        Ok(posts) => {
            let purged = purge(posts.into_iter().map(Target::from).collect());
            async { purged.await.map(|()| true).context("cannot drop the posts") }.boxed()
        }
        Err(cause) => {
            let cause: String = cause.to_string().chars().take(200).collect();
            REFUSED.report(&format_args!("{cause:?}"));
            async { Ok(false) }.boxed()
        }
    };
    keep_connected(&FAILING, || broker.follow_edits(&take)).await;
}

fn parse(message: &[u8]) -> anyhow::Result<Vec<PostId>> {
    ensure!(message.len() <= MAX_MESSAGE_BYTES, "it is larger than 16 MiB");
    match serde_json::from_slice(message)? {
        Message { posts: Some(posts), .. } => Ok(posts),
        Message { is_ddl: Some(false), table: Some(table), data: Some(rows), old, .. }
            if table.eq_ignore_ascii_case("blog") =>
        {
            changed_posts(&rows, &old.unwrap_or_default())
        }
        Message { is_ddl: Some(_), .. } => Ok(Vec::new()),
        _ => bail!("it has neither `posts` nor `isDdl`"),
    }
}

fn changed_posts(rows: &[Row], old: &[Row]) -> anyhow::Result<Vec<PostId>> {
    let mut posts = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let is_same = |(name, was): (&String, &Value)| {
            is_changed_by_likes(name) || row.get(name) == Some(was)
        };
        let id = id_in(row).context("a row of blog has no id; is binlog_row_image FULL?")?;
        if !old.get(at).is_some_and(|old| old.iter().all(is_same)) {
            let ids = old.get(at).and_then(id_in).into_iter().chain([id]);
            posts.extend(ids.filter_map(|id| PostId::deserialize(id).ok()));
        }
    }
    posts.dedup();
    Ok(posts)
}

fn id_in(row: &Row) -> Option<&Value> {
    row.iter().find_map(|(name, value)| name.eq_ignore_ascii_case("id").then_some(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn canal(table: &str, data: Value, old: Value) -> Result<Value, String> {
        let message = json!({"id": 7, "table": table, "isDdl": false, "data": data, "old": old});
        let posts = parse(message.to_string().as_bytes()).map_err(|error| error.to_string())?;
        Ok(posts.iter().map(|post| Value::from(post.get())).collect())
    }

    #[test]
    fn canals_rows_name_their_posts_unless_only_a_like_changed_them() {
        let row = |id: &str| json!({"id": id, "title": "New", "thumbCount": "5", "content": null});
        let rows = || json!([row("1"), row("2"), row("3"), row("4")]);
        assert_eq!(canal("blog", rows(), Value::Null), Ok(json!([1, 2, 3, 4])));
        assert_eq!(canal("thumb", rows(), Value::Null), Ok(json!([])));
        assert_eq!(canal("blog", json!([row("0"), row("9")]), Value::Null), Ok(json!([9])));
        let old = json!([
            {"thumbCount": "4", "updateTime": "2026-01-01 00:00:00"},
            {"thumbCount": "4", "title": null},
            {"thumbCount": "4", "title": "New"},
            {"id": "8", "title": "New"},
        ]);
        assert_eq!(canal("blog", rows(), old), Ok(json!([2, 8, 4])));
    }

    #[test]
    fn other_messages_of_canal_are_passed_over_and_the_unreadable_refused() {
        let ddl = br#"{"data":null,"isDdl":true,"table":"blog","type":"ALTER","old":null}"#;
        assert_eq!(parse(ddl).unwrap(), []);
        assert_eq!(canal("blog", Value::Null, Value::Null), Ok(json!([])));
        let minimal = canal("blog", json!([{"title": "New"}]), json!([{}]));
        assert!(minimal.unwrap_err().contains("binlog_row_image"));
        assert!(parse(br#"{"post": 1}"#).is_err() && parse(b"\x08\x01").is_err());
    }
}
