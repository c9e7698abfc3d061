//! Finds which of a record's fields holds what, by the names that programs give them.

use anyhow::{Context, bail, ensure};
use heck::ToSnakeCase;
use itertools::Itertools;
use thumbup_store::POST;
use thumbup_tools::records::{Condition, Field, Record, is_alike};

use super::options::Options;
use super::unused::{self, SIGNS};
use crate::export_format::TAG;

/// In each list an earlier name beats a later one.
pub(super) const USERS: &[&str] = &[
    "user_id",
    "voter_id",
    "liker_id",
    "reacter_id",
    "user",
    "voter",
    "liker",
    "uid",
    "account_id",
    "member_id",
    "username",
];
const USER_TYPES: &[&str] = &["voter_type", "liker_type", "user_type"];
const TYPES: &[&str] = &["target_type", "object_type", "item_type", "entity_type", "model_type"];
const POSTS: &[&str] = &["post_id", "blog_id"];
const TARGETS: &[&str] = &["target_id", "object_id", "item_id", "entity_id", "target"];
const KINDS: &[&str] = &["kind", "reaction", "reaction_type", "emoji", "vote", "vote_type"];
/// Names that end in `id` and refer to no target.
const NO_REFERENCES: &[&str] = &[
    "id",
    "type_id",
    "uuid",
    "guid",
    "ulid",
    "valid",
    "paid",
    "site_id",
    "tenant_id",
    "author_id",
    "owner_id",
    "session_id",
    "device_id",
    "like_id",
    "vote_id",
    "reaction_id",
];
const TIMES: &[&str] =
    &["reacted_at", "liked_at", "voted_at", "created_at", "create_time", "inserted_at", "created"];

pub(super) struct Columns {
    pub(super) user: Field,
    pub(super) id: Field,
    pub(super) r#type: Option<Field>,
    /// The type of rows that name none: that of `--type`, or `post` for a column such as `post_id`.
    pub(super) default_type: Option<String>,
    pub(super) kind: Option<Field>,
    /// True for a vote up, and false for one down.
    pub(super) flag: Option<Field>,
    /// Rails keeps votes of different scopes apart, so each is a kind.
    pub(super) scope: Option<Field>,
    pub(super) time: Option<Field>,
    /// Whether its name is that of a time, but could be that of another event.
    pub(super) is_time_a_guess: bool,
    pub(super) user_type: Option<Field>,
    /// Set in a row that Laravel has deleted softly.
    pub(super) deleted: Option<Field>,
    /// For each `--where`. JSON may leave a member out.
    pub(super) conditions: Vec<Option<Field>>,
    /// Those that have no meaning here, and that no flag names.
    pub(super) unused: Vec<Field>,
}

/// A record's names, less those that have been given a meaning.
struct Names<'a> {
    record: &'a Record<'a>,
    left: Vec<String>,
    taken: Vec<Field>,
}

impl Names<'_> {
    fn take(&mut self, name: &str) -> anyhow::Result<Option<Field>> {
        let field = self.record.field(name)?;
        self.left.retain(|it| field.as_ref().is_none_or(|field| !is_alike(it, &field.name)));
        self.taken.extend(field.clone());
        Ok(field)
    }

    fn first_of(&mut self, names: &[&str]) -> anyhow::Result<Option<Field>> {
        let name = names.iter().find(|name| self.left.iter().any(|it| is_alike(it, name)));
        name.map_or(Ok(None), |name| self.take(name))
    }

    fn flagged(&mut self, name: &Option<String>) -> anyhow::Result<Option<Field>> {
        let Some(name) = name else { return Ok(None) };
        let field = self.take(name)?;
        field.with_context(|| format!("there is no column {name:?}, but {}", self.all())).map(Some)
    }

    /// Those left for which the test holds of their name in snake case.
    fn such_that(&self, test: impl Fn(&str) -> bool) -> Vec<String> {
        self.left.iter().filter(|name| test(&name.to_snake_case())).cloned().collect()
    }

    /// Of a path, the member at the top counts as taken.
    fn rest(&self) -> Vec<Field> {
        let is_taken = |field: &Field| {
            self.taken.iter().any(|it| match self.record.is_row() {
                true => it.column == field.column,
                false => [&*it.name, it.name.split('.').next().unwrap_or_default()]
                    .iter()
                    .any(|name| *name == field.name || is_alike(name, &field.name)),
            })
        };
        self.record.fields().into_iter().filter(|field| !is_taken(field)).collect()
    }

    fn all(&self) -> String {
        listed(self.record.names().filter(|name| !name.is_empty()))
    }
}

impl Columns {
    /// Also gives a sentence that says what was found.
    pub(super) fn find(record: &Record, options: &Options) -> anyhow::Result<(Self, String)> {
        let left = record.names().filter(|name| !name.is_empty()).map(Into::into).collect();
        let (mut names, flags) = (Names { record, left, taken: Vec::new() }, &options.columns);
        let mut user = names.flagged(&flags.user_column)?;
        let mut id = names.flagged(&flags.id_column)?;
        let mut r#type = names.flagged(&flags.type_column)?;
        let mut kind = names.flagged(&flags.kind_column)?;
        let mut time = names.flagged(&flags.time_column)?;
        for name in &flags.ignore {
            names.take(name.trim())?;
        }

        if user.is_none() {
            user = names.first_of(USERS)?;
        }
        let user = user.with_context(|| {
            format!("name the user's column with --user-column: {}", names.all())
        })?;
        if r#type.is_none() {
            let polymorphic = names.such_that(|name| name.ends_with("able_type"));
            let known = polymorphic.iter().map(String::as_str).chain(TYPES.iter().copied());
            r#type = names.first_of(&known.chain(["type"]).collect_vec())?;
        }
        if id.is_none() {
            id = target_id(&mut names, r#type.as_ref(), options)?;
        }
        let id = id.with_context(|| {
            format!("name the target's column with --id-column: {}", names.all())
        })?;
        let is_post = POSTS.iter().any(|name| is_alike(name, &id.name));
        let default_type = options.r#type.clone().or(is_post.then(|| POST.into()));
        // Beside `post_id` or `<--type>_id`, a plain `type` can only be the reaction's.
        let is_own = options
            .r#type
            .as_ref()
            .is_some_and(|it| is_alike(it, &id.name) || is_alike(&format!("{it}_id"), &id.name));
        if (is_post || is_own) && flags.type_column.is_none() && kind.is_none() {
            kind = r#type.take_if(|field| is_alike(&field.name, "type"));
        }
        ensure!(
            r#type.is_some() || default_type.is_some(),
            "there is no column for the targets' type; give it with --type, or name one with \
             --type-column: {}",
            names.all()
        );
        if kind.is_none() {
            kind = names.first_of(&[KINDS, &["type", "type_id"]].concat())?;
        }
        let (flag, scope) = match kind {
            Some(_) => (None, None),
            None => (names.first_of(&["vote_flag"])?, names.first_of(&["vote_scope"])?),
        };
        while (kind.is_some() || flag.is_some()) && names.first_of(SIGNS)?.is_some() {}
        let (user_type, mut deleted) =
            (names.first_of(USER_TYPES)?, names.first_of(&["deleted_at"])?);
        if time.is_none() {
            time = reaction_time(&mut names)?;
        }
        let is_guess = |it: &Field| !unused::is_about_own_time(&it.name.to_snake_case());
        let is_time_a_guess = flags.time_column.is_none() && time.as_ref().is_some_and(is_guess);
        if record.has_member(TAG) {
            names.take(TAG)?;
        }
        // A column that only `--where` names stays among these, since several values may pass.
        let unused = names.rest();
        let mut conditions = Vec::new();
        for Condition { field: name, .. } in &options.conditions {
            deleted.take_if(|it| is_alike(&it.name, name));
            conditions.push(match record.is_row() {
                true => names.flagged(&Some(name.clone()))?,
                false => names.take(name)?,
            });
        }

        let columns = Self {
            user,
            id,
            r#type,
            default_type,
            kind,
            flag,
            scope,
            time,
            is_time_a_guess,
            user_type,
            deleted,
            conditions,
            unused,
        };
        let sentence = columns.describe(&names.left);
        Ok((columns, sentence))
    }

    fn describe(&self, unused: &[String]) -> String {
        let kind = self.kind.as_ref().or(self.flag.as_ref());
        let (id, user) = (Some(&self.id), Some(&self.user));
        let fields = [self.r#type.as_ref(), id, kind, user, self.time.as_ref()];
        let found = ["type", "id", "kind", "user", "time"].into_iter().zip(fields);
        let found =
            found.filter_map(|(what, field)| Some(format!("{what} from {:.40}", field?.name)));
        let rest = if unused.is_empty() { "" } else { "; not used: " };
        format!("{}{rest}{}", found.format(", "), listed(unused))
    }
}

/// A table's own key is usually called `id` too, so that name counts only if no other could be meant.
fn target_id(
    names: &mut Names,
    type_column: Option<&Field>,
    options: &Options,
) -> anyhow::Result<Option<Field>> {
    let paired =
        type_column.and_then(|it| Some(it.name.to_snake_case().strip_suffix("_type")?.into()));
    let own = paired.into_iter().chain(options.r#type.clone()).map(|it: String| it + "_id");
    let own = own.chain(names.such_that(|name| name.ends_with("able_id")));
    let own = own.chain(options.r#type.clone()).collect_vec();
    if let Some(field) = names.first_of(&own.iter().map(String::as_str).collect_vec())? {
        return Ok(Some(field));
    }
    // PostgreSQL folds `postId` into `postid`.
    let is_reference = |name: &str| !NO_REFERENCES.iter().any(|it| is_alike(it, name));
    let others = names.such_that(|name| name.ends_with("id") && is_reference(name));
    let has = |wanted| names.left.iter().any(|name| is_alike(name, wanted));
    let has_id = has("id");
    let is_ours = type_column.is_some_and(|it| is_alike(&it.name, "type")) && has("reacted_at");
    match &others[..] {
        [] => names.first_of(&["target", "id"]),
        [only] if [POSTS, TARGETS].concat().iter().any(|it| is_alike(it, only)) => names.take(only),
        [only] if !has_id => names.take(only),
        _ if has_id && is_ours => names.take("id"),
        _ => {
            let rivals = others.iter().map(String::as_str).chain(has_id.then_some("id"));
            bail!("the target's id could be in {}; name one with --id-column", listed(rivals))
        }
    }
}

fn reaction_time(names: &mut Names) -> anyhow::Result<Option<Field>> {
    if let Some(field) = names.first_of(TIMES)? {
        return Ok(Some(field));
    }
    match &names.such_that(unused::is_name_of_a_time)[..] {
        [] => Ok(None),
        [only] => names.take(only),
        several => bail!("the time could be in {}; name one with --time-column", listed(several)),
    }
}

fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().take(30).map(|name| format!("{:.40}", name.as_ref())).join(", ")
}
