//! Why a type cannot change, and the search for a reaction that stands in the way.

use itertools::Itertools;

use crate::connection::Session;
use crate::error::Result;
use crate::kinds::Kinds;
use crate::names::{BadName, Target, TargetId};
use crate::row::Row;
use crate::tables::{targets, types};
use crate::types::Type;

pub(super) const MAX_TYPES: usize = 500;

/// Why a type was left as it was.
#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error(transparent)]
    Invalid(BadName),
    #[error("there are {MAX_TYPES} types already, which is the limit")]
    TooMany,
    #[error("the kind {kind:?} cannot be removed: the user {user:?} has given it to {id:?}")]
    KindInUse { kind: String, user: String, id: String },
    #[error("the type cannot become exclusive: the user {user:?} has two kinds on {id:?}")]
    TwoKinds { user: String, id: String },
    #[error(
        "the type cannot be deleted while it has reactions, hidden by a ban or not, as {id:?} has; delete its targets first"
    )]
    HasReactions { id: String },
    #[error("the type post is built in, and cannot be deleted")]
    BuiltIn,
}

/// Looks among the type's reactions, or only among those past a row id.
pub(super) async fn contradiction(
    session: &mut Session,
    old: &Type,
    new: &Type,
    after: Option<i64>,
) -> Result<Option<Objection>> {
    let mut first = async |condition: &str| {
        let found = match session.shards() {
            Some(_) => first_on_shards(session, &old.name, after, condition).await?,
            None => first_in_tables(session, &old.name, after, condition).await?,
        };
        let Some(mut row) = found else { return Result::<_>::Ok(None) };
        let id = row.text(2).split_off(old.name.len() + ":".len());
        Ok(Some((row.kind(0)?, row.text(1), id)))
    };
    let removed = old.all_kinds().without(new.all_kinds());
    if removed != Kinds::NONE {
        let places = removed.iter().map(|kind| kind.place()).join(",");
        if let Some((kind, user, id)) = first(&format!("r.kind IN ({places})")).await? {
            let kind = kind.and_then(|kind| old.name_of(kind)).unwrap_or_default().into();
            return Ok(Some(Objection::KindInUse { kind, user, id }));
        }
    }
    let has_another = "EXISTS (SELECT 1 FROM thumbup_reaction o \
                       WHERE o.target = r.target AND o.userId = r.userId AND o.kind <> r.kind)";
    if new.definition.exclusive && !old.definition.exclusive {
        return Ok(first(has_another).await?.map(|(_, user, id)| Objection::TwoKinds { user, id }));
    }
    Ok(None)
}

/// The kind, the user and the target's name of a reaction that meets a condition on `r`.
async fn first_in_tables(
    session: &mut Session,
    type_name: &str,
    after: Option<i64>,
    condition: &str,
) -> Result<Option<Row>> {
    let join = session.dialect().join_in_order;
    let from = match after {
        None => format!("thumbup_target t {join} thumbup_reaction r ON r.target = t.id WHERE"),
        Some(row) => {
            format!(
                "thumbup_reaction r {join} thumbup_target t ON t.id = r.target WHERE r.id > {row} AND"
            )
        }
    };
    let sql = format!(
        "SELECT r.kind, r.userId, t.name FROM {from} t.name > ? AND t.name < ? AND {condition} LIMIT 1"
    );
    Ok(session.run(&sql, types::name_range(type_name)).await?.rows.pop())
}

/// The same without a join. The rows of deleted targets are passed over, one target at a time.
async fn first_on_shards(
    session: &mut Session,
    type_name: &str,
    after: Option<i64>,
    condition: &str,
) -> Result<Option<Row>> {
    let (after, mut deleted) = (after.unwrap_or(0), vec![TargetId(0)]);
    loop {
        let sql = format!(
            "SELECT r.kind, r.userId, r.target FROM thumbup_reaction r WHERE r.type = ? \
             AND r.id > {after} AND r.target NOT IN ({}) AND {condition} LIMIT 1",
            deleted.iter().join(",")
        );
        let Some(mut row) = session.run(&sql, vec![type_name.into()]).await?.rows.pop() else {
            return Ok(None);
        };
        let id = TargetId(row.integer(2)?);
        match targets::by_number(session, vec![id]).await?.get(&id).and_then(Target::name) {
            Some(name) => row.0[2] = name.into(),
            None => {
                deleted.push(id);
                continue;
            }
        }
        return Ok(Some(row));
    }
}
