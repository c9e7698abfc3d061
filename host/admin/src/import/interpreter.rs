//! Turns each row of a file into an item, as the flags say.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use heck::ToSnakeCase;
use jiff::Timestamp;
use thumbup_store::{Party, Post, PostRecord, Sanction, Subject, Target, User, check_type_name};
use thumbup_tools::records::{Fault, Field, Record, is_alike};
use thumbup_tools::times::BadTime;

use super::cells;
use super::columns::Columns;
use super::items::{EMPTY_KIND, Item, ItemError, KindName};
use super::options::{Options, Unmapped};
use super::user_map::UserMap;
use crate::export_format::{TAG, Tagged};

/// A wrong zone explains so much of a time that lies ahead.
const MAX_AHEAD_MS: i64 = 86_400_000;
/// More distinct types than any database can have.
const MAX_SPELLINGS: usize = 2_000;

fn unusable(cause: impl std::fmt::Display) -> ItemError {
    ItemError::Row(format!("cannot be used: {cause}").into())
}

fn is_deleted(record: &Record, columns: &Columns) -> Result<bool, ItemError> {
    let mark = cells::text(record, columns.deleted.as_ref())?;
    let is_never =
        |it: &str| cells::is_no_time(it) || it.starts_with("1970-01-01") || it.starts_with("9999-");
    let Some(mark) = mark.filter(|it| !is_never(it)) else { return Ok(false) };
    let is_time = mark.contains(|it: char| it.is_ascii_digit());
    let fault = || format!("has {mark:.40} in deleted_at, and not a time").into();
    cells::truth(&mark).or(is_time.then_some(true)).ok_or_else(|| ItemError::Row(fault()))
}

/// Or else why the names do not tell.
type Found = Result<Arc<Columns>, String>;

#[derive(Clone)]
pub(super) struct Interpreter {
    pub(super) options: Options,
    user_map: Option<Arc<UserMap>>,
    /// The time of rows that have none, unless a flag gives one.
    pub(super) now_ms: i64,
    default_ms: i64,
    /// Whether the file is one of our exports, whose ids and times are as they were stored.
    pub(super) is_export: bool,
    /// The last record's names, and what was made of them.
    columns: Option<(Vec<String>, Found)>,
    /// From a type as the file spells it to its name.
    types: HashMap<String, Arc<str>>,
    /// From a name to the class that it was made of.
    classes: HashMap<String, String>,
    user_type: Option<String>,
    has_described: bool,
    has_overruled: bool,
    pub(super) notes: Vec<String>,
}

impl Interpreter {
    pub(super) fn new(options: Options) -> anyhow::Result<Self> {
        let now_ms = Timestamp::now().as_millisecond();
        let default_ms = match &options.default_time {
            Some(text) => {
                let time = options.times.unix_ms(text).ok().filter(|&time| time <= now_ms);
                time.context("--default-time must be a past time, such as 2021-03-04")?
            }
            None => now_ms,
        };
        let (columns, types, classes, user_type, notes) = Default::default();
        Ok(Self {
            user_map: UserMap::read(&options)?.map(Arc::new),
            options,
            now_ms,
            default_ms,
            is_export: false,
            columns,
            types,
            classes,
            user_type,
            has_described: false,
            has_overruled: false,
            notes,
        })
    }

    pub(super) fn begin_file(&mut self) {
        (self.columns, self.has_described, self.is_export) = (None, false, false);
    }

    /// Also gives the columns that the row was read by. An export's tagged lines have none.
    pub(super) fn item(
        &mut self,
        record: &Record,
    ) -> Result<(Item, Option<Arc<Columns>>), ItemError> {
        if record.has_member(TAG) {
            self.is_export = true;
            if let Some(item) = self.tagged(record.deserialize().map_err(unusable)?)? {
                return Ok((item, None));
            }
        }
        let columns = self.columns(record)?;
        Ok((self.reaction(record, &columns)?, Some(columns)))
    }

    fn reaction(&mut self, record: &Record, columns: &Columns) -> Result<Item, ItemError> {
        if !self.is_wanted(record, columns)?
            || is_deleted(record, columns)?
            || !self.is_of_users(record, columns)?
        {
            return Ok(Item::LeftOut);
        }
        let names = [&columns.user, &columns.id].into_iter().chain(&columns.kind);
        cells::refuse_escapes(record, names).map_err(ItemError::File)?;
        let verbatim = self.options.verbatim || self.is_export;
        let user = cells::id(record, &columns.user, verbatim)?.parse().map_err(unusable)?;
        let Some(user) = self.mapped(user)? else { return Ok(Item::LeftOut) };
        let id = cells::id(record, &columns.id, verbatim)?;
        let target = match (cells::text(record, columns.r#type.as_ref())?, &columns.default_type) {
            (Some(spelled), _) => Target::new(&self.type_name(&spelled)?, &id),
            (None, Some(name)) => Target::new(name, &id),
            (None, None) => return Err(ItemError::Row("has no type; give one with --type".into())),
        };
        let (target, kind) = (target.map_err(unusable)?, self.kind(record, columns)?);
        let time = cells::text(record, columns.time.as_ref())?.filter(|it| !cells::is_no_time(it));
        let unix_ms = time.as_deref().map_or(Ok(self.default_ms), |text| self.unix_ms(text))?;
        if unix_ms > self.now_ms + MAX_AHEAD_MS && !self.is_export {
            let time = time.unwrap_or_default();
            return Err(ItemError::Row(
                format!("has the time {time:?}, which is in the future").into(),
            ));
        }
        Ok(Item::Reaction { user, target, kind, unix_ms, has_time: time.is_some() })
    }

    /// `None` for a line that is read as any other reaction's.
    fn tagged(&mut self, line: Tagged) -> Result<Option<Item>, ItemError> {
        Ok(Some(match line {
            Tagged::HiddenReaction {} => return Ok(None),
            Tagged::NumericUserIds => Item::NumericUserIds,
            Tagged::GuestKey { key } if key.len() == 32 && hex::decode(&key).is_ok() => {
                Item::GuestKey(key)
            }
            Tagged::GuestKey { .. } => return Err(unusable("a key is 32 hexadecimal digits")),
            Tagged::Type { name, definition } => {
                Item::Type(Box::new((self.type_name(&name)?.to_string(), definition)))
            }
            Tagged::Ban { user_id, digest, keep_reactions } => {
                let party = match (user_id, digest.as_deref().and_then(Subject::parse)) {
                    (Some(user), _) => self.mapped(user)?.map(Party::User),
                    (None, Some(digest)) => Some(Party::ErasedUser(digest)),
                    (None, None) => {
                        return Err(unusable(
                            "a ban needs a user_id, or a digest of 32 hexadecimal digits",
                        ));
                    }
                };
                let ban =
                    if keep_reactions { Sanction::BanKeepingReactions } else { Sanction::Ban };
                party.map_or(Item::LeftOut, |party| Item::Sanction(party, ban))
            }
            Tagged::Lock { r#type, id } => {
                let target = Target::new(&self.type_name(&r#type)?, &id).map_err(unusable)?;
                Item::Sanction(Party::Target(target), Sanction::Lock)
            }
            Tagged::Post(Post { id, mut draft, created_at, updated_at }) => {
                draft.author_id = draft.author_id.map(|it| self.mapped(it)).transpose()?.flatten();
                draft.excess().map_or(Ok(()), |excess| Err(unusable(excess)))?;
                let created_seconds = self.unix_ms(&created_at)? / 1_000;
                let updated_seconds = self.unix_ms(&updated_at)? / 1_000;
                Item::Post(
                    PostRecord { id, draft: Some(draft), created_seconds, updated_seconds }.into(),
                )
            }
            Tagged::DeletedPost { id } => Item::Post(
                PostRecord { id, draft: None, created_seconds: 0, updated_seconds: 0 }.into(),
            ),
        }))
    }

    fn is_wanted(&self, record: &Record, columns: &Columns) -> Result<bool, ItemError> {
        for (condition, field) in self.options.conditions.iter().zip(&columns.conditions) {
            let value = cells::text(record, field.as_ref())?.unwrap_or_default();
            let fault = || Fault::from(format!("has no number in {}", condition.field));
            if !condition.holds(value.as_bytes(), Some('.')).ok_or_else(fault)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` for a user who is to be left out.
    fn mapped(&self, old: User) -> Result<Option<User>, ItemError> {
        let Some(map) = &self.user_map else { return Ok(Some(old)) };
        match (map.get(&old), self.options.unmapped) {
            (Some(new), _) => Ok(Some(new.clone())),
            (None, Some(Unmapped::Keep)) => Ok(Some(old)),
            (None, Some(Unmapped::Skip)) => Ok(None),
            (None, None) => Err(ItemError::File(anyhow!(
                "the first column of --user-map lacks the user {old}; add them, or give --unmapped \
                 skip or keep"
            ))),
        }
    }

    /// Where a table's columns are unclear, all its rows are. JSON has names on each line.
    fn columns(&mut self, record: &Record) -> Result<Arc<Columns>, ItemError> {
        let is_same =
            |names: &[String]| record.is_row() || record.names().eq(names.iter().map(|it| &**it));
        if !self.columns.as_ref().is_some_and(|(names, _)| is_same(names)) {
            let found = Columns::find(record, &self.options).map(|(columns, sentence)| {
                if !std::mem::replace(&mut self.has_described, true) {
                    self.notes.push(sentence);
                }
                Arc::new(columns)
            });
            let names = record.names().map(Into::into).collect();
            self.columns = Some((names, found.map_err(|error| error.to_string())));
        }
        match &self.columns.as_ref().expect("just set").1 {
            Ok(columns) => Ok(columns.clone()),
            Err(cause) if record.is_row() => Err(ItemError::File(anyhow!("{cause}"))),
            Err(cause) => Err(unusable(cause)),
        }
    }

    /// Rails numbers users and admins apart, so their ids cannot be mixed.
    fn is_of_users(&mut self, record: &Record, columns: &Columns) -> Result<bool, ItemError> {
        let Some(own) = cells::text(record, columns.user_type.as_ref())? else { return Ok(true) };
        if let Some(wanted) = &self.options.user_type {
            return Ok(*wanted == own || is_alike(wanted, &own));
        }
        let first = self.user_type.get_or_insert_with(|| own.to_string());
        if *first == own || is_alike(first, &own) {
            return Ok(true);
        }
        Err(ItemError::File(anyhow!(
            "its user is a {own:.40}, and earlier ones were a {first:.40}, whose ids may clash; \
             choose with --user-type"
        )))
    }

    fn type_name(&mut self, spelled: &str) -> Result<Arc<str>, ItemError> {
        if let Some(name) = self.types.get(spelled) {
            return Ok(name.clone());
        }
        let name: Arc<str> = self.translate(spelled).map_err(ItemError::File)?.into();
        check_type_name(&name).map_err(|error| unusable(format!("{error}; see --rename-type")))?;
        if self.options.r#type.as_ref().is_some_and(|given| **given != *name) {
            self.note_overruled("--type", "--rename-type");
        }
        if self.types.len() < MAX_SPELLINGS && spelled.len() < 256 {
            self.types.insert(spelled.into(), name.clone());
        }
        Ok(name)
    }

    /// A class such as `App\Models\BlogPost` or `Forum::BlogPost` becomes `blog_post`.
    fn translate(&mut self, spelled: &str) -> anyhow::Result<String> {
        let last = spelled.rsplit(['\\', ':']).next().unwrap_or_default();
        // A dump may double backslashes, and a shell may drop them.
        let renamed = [spelled, last].into_iter().find_map(|own| {
            self.options.rename_type.iter().find(|(from, _)| from == own || is_alike(from, own))
        });
        if let Some((_, to)) = renamed {
            return Ok(to.clone());
        }
        let name = last.to_snake_case();
        let is_class =
            spelled.bytes().all(|it| it.is_ascii_alphanumeric() || b"_\\: ".contains(&it));
        if check_type_name(spelled).is_ok() || !is_class || check_type_name(&name).is_err() {
            return Ok(spelled.into());
        }
        match self.classes.get(&name) {
            Some(other) if !is_alike(other, spelled) => bail!(
                "both {other} and {spelled:.80} would be the type {name}; say what each is with \
                 --rename-type"
            ),
            None if self.classes.len() < MAX_SPELLINGS => {
                self.classes.insert(name.clone(), format!("{spelled:.256}"));
            }
            _ => {}
        }
        Ok(name)
    }

    fn kind(&mut self, record: &Record, columns: &Columns) -> Result<KindName, ItemError> {
        if let Some(own) = cells::text(record, columns.kind.as_ref())? {
            let own = own.trim();
            if self.options.kind.as_ref().is_some_and(|given| given != own) {
                self.note_overruled("--kind", "--rename-kind");
            }
            return Ok(self.renamed(own).unwrap_or_else(|| KindName::cut(own)));
        }
        // JSON often has a null where it could have left the member out.
        let is_needed = record.is_row() || self.options.columns.kind_column.is_some();
        if let Some(Field { name, .. }) = columns.kind.as_ref().filter(|_| is_needed)
            && self.options.kind.is_none()
        {
            return Err(ItemError::Row(format!("has no {name}; {EMPTY_KIND}").into()));
        }
        let is_up = match &columns.flag {
            Some(field) => {
                let flag = cells::text(record, Some(field))?.unwrap_or_default();
                let fault = || format!("has {flag:.40} in {}, and not true or false", field.name);
                let fault =
                    || if flag.is_empty() { format!("has no {}", field.name) } else { fault() };
                Some(cells::truth(&flag).ok_or_else(|| ItemError::Row(fault().into()))?)
            }
            None => None,
        };
        if let Some(scope) = cells::text(record, columns.scope.as_ref())? {
            let own = if is_up == Some(false) { format!("{scope}_down") } else { scope.into() };
            return Ok(self.renamed(&own).unwrap_or_else(|| KindName::cut(&own)));
        }
        let renamed = is_up.and_then(|is_up| self.renamed(if is_up { "up" } else { "down" }));
        Ok(renamed.unwrap_or_else(|| match (is_up, &self.options.kind) {
            (Some(false), _) => KindName::Down,
            (_, Some(given)) => KindName::Given(given.as_str().into()),
            (Some(true), None) => KindName::Up,
            (None, None) => KindName::Unsaid,
        }))
    }

    fn renamed(&self, kind: &str) -> Option<KindName> {
        let (_, to) = self.options.rename_kind.iter().find(|(from, _)| from == kind)?;
        Some(KindName::Given(to.as_str().into()))
    }

    fn note_overruled(&mut self, flag: &str, instead: &str) {
        if !std::mem::replace(&mut self.has_overruled, true) {
            self.notes
                .push(format!("{flag} is only for rows that name none; {instead} changes others"));
        }
    }

    fn unix_ms(&self, text: &str) -> Result<i64, ItemError> {
        let shown = || text.chars().take(40).collect::<String>();
        self.options.times.unix_ms(text).map_err(|bad| {
            let why = match bad {
                BadTime::Ambiguous => {
                    return ItemError::File(anyhow!(
                        "the order of day and month in {:?} is unclear; give it with --date-order \
                         dmy, mdy or ymd",
                        shown()
                    ));
                }
                BadTime::Before1970 => "which is before 1970",
                BadTime::Unknown => {
                    "which cannot be read; write it as 2021-03-04 05:06:07, or in Unix seconds"
                }
            };
            ItemError::Row(format!("has the time {:?}, {why}", shown()).into())
        })
    }
}
