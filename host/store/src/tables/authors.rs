//! A post's author. `blog.userId` holds a number, so a text id is in `thumbup_text_author`, and counts while
//! that number is 0.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::ids::{PostId, UserId};
use crate::names::User;
use crate::row::{Row, Value};

/// For a query of `blog`.
pub(crate) const COLUMNS: [&str; 2] = [
    "userId",
    "(SELECT a.userId FROM thumbup_text_author a WHERE a.blogId = blog.id AND blog.userId = 0)",
];

/// `first` is the place of [`COLUMNS`] in the row.
pub(crate) fn read(row: &mut Row, first: usize) -> Option<User> {
    row.user(first).ok().map(User::from).or_else(|| row.any_user(first + 1))
}

/// What `blog.userId` gets.
pub(crate) fn number(author: Option<&User>) -> i64 {
    author.and_then(User::number).map_or(0, UserId::get)
}

/// Goes with every write of the posts' rows.
pub(crate) async fn set_texts(tx: &mut Session, all: &[(PostId, Option<&User>)]) -> Result<()> {
    let ids = all.iter().map(|it| it.0).join(",");
    tx.execute(&format!("DELETE FROM thumbup_text_author WHERE blogId IN ({ids})")).await?;
    let texts = all.iter().filter_map(|&(id, author)| {
        Some((format!("({id},?)"), Value::from(author.filter(|it| it.number().is_none())?)))
    });
    let (rows, params): (Vec<_>, Vec<_>) = texts.unzip();
    if !rows.is_empty() {
        tx.run(
            &format!("INSERT INTO thumbup_text_author (blogId, userId) VALUES {}", rows.join(",")),
            params,
        )
        .await?;
    }
    Ok(())
}

pub(crate) async fn posts_by(
    session: &mut Session,
    author: &User,
    limit: usize,
) -> Result<Vec<PostId>> {
    let (sql, params) = match author.number() {
        Some(id) => (format!("SELECT id FROM blog WHERE userId = {id} AND id > 0"), Vec::new()),
        None => {
            ("SELECT blogId FROM thumbup_text_author WHERE userId = ?".into(), vec![author.into()])
        }
    };
    session
        .run(&format!("{sql} LIMIT {limit}"), params)
        .await?
        .rows
        .iter()
        .map(|row| row.post(0))
        .collect()
}

/// Takes the author off those of the posts that are still theirs.
pub(crate) async fn clear(tx: &mut Session, author: &User, posts: &[PostId]) -> Result<()> {
    let (ids, index) = (posts.iter().join(","), tx.dialect().by_primary_key);
    let (sql, params) = match author.number() {
        _ if posts.is_empty() => return Ok(()),
        // Naming updateTime keeps MySQL from setting it.
        Some(id) => (
            format!(
                "UPDATE blog{index} SET userId = 0, updateTime = updateTime WHERE id IN ({ids}) AND userId = {id}"
            ),
            Vec::new(),
        ),
        None => (
            format!("DELETE FROM thumbup_text_author WHERE blogId IN ({ids}) AND userId = ?"),
            vec![author.into()],
        ),
    };
    tx.run(&sql, params).await.map(drop)
}
