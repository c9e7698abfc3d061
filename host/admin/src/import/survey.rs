//! Reads every row before anything is written, and gathers the questions that the files leave open.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use itertools::Itertools;
use thumbup_store::{Declaration, Target, Type, User};
use thumbup_terminal as terminal;
use thumbup_tools::records::{Consumer, Fault, Field, File, Record};

use super::cells;
use super::columns::Columns;
use super::interpreter::Interpreter;
use super::items::{self, Item, ItemError, KindName};
use super::kinds::{self, Usage};
use super::reading;
use super::unused::UnusedColumn;
use super::words::is_among;

/// What applications store for a user who is not signed in, and what a swapped column would put there.
const NO_USERS: &str = "0 -1 guest anonymous anon unknown [deleted] like dislike up down";
/// The same for any id, from programs and from spreadsheets' failed formulas.
const NO_IDS: &str = "- ? none nil nan undefined n/a #n/a #ref! #value! #name? #nv \
    00000000-0000-0000-0000-000000000000";
const SUMS: &str =
    "total totals subtotal sum summe gesamt count suma somme totale totaal итого 合计 总计 合計";
/// So many rows with digits show that a last one without them is not like the others.
const ROWS_FOR_A_PATTERN: u64 = 5;
/// More new types than this come from a wrong column.
const MAX_NEW_TYPES: usize = 20;
/// More than any database can have.
const MAX_TYPES: usize = 1_000;
const MAX_COLUMNS: usize = 1_000;
/// Each remembers the last row of some user and target, so memory does not grow with the files.
const PAIR_SLOTS: usize = 1 << 20;

/// Digests of a row's user and target, its kind, and what describes its visitor.
#[derive(Clone, Copy, Default)]
struct LastRow {
    pair: u32,
    kind: u16,
    visitor: u16,
}

#[derive(Clone, Copy)]
pub(super) struct Purpose {
    /// The rows may be withdrawn, which goes by their times.
    pub(super) needs_times: bool,
    pub(super) compares: bool,
}

pub(super) struct Survey {
    pub(super) types: HashMap<String, Usage>,
    /// Of every reaction, if they are to be compared with another dump's.
    pub(super) digests: Option<HashSet<u64>>,
    pub(super) first_fault: Option<String>,
    interpreter: Interpreter,
    needs_times: bool,
    /// The first of each subject.
    questions: BTreeMap<String, String>,
    last_rows: Vec<LastRow>,
    hasher: RandomState,
    file: FileFacts,
}

#[derive(Default)]
struct FileFacts {
    name: String,
    is_empty: bool,
    rows: u64,
    has_times: bool,
    unused: BTreeMap<String, UnusedColumn>,
    /// For the target's id and the user's: how many rows have no digit there, and the last row's text if it
    /// is one of those and has no time.
    without_digits: [(u64, Option<(u64, String)>); 2],
}

impl Survey {
    pub(super) fn of(
        files: &[File],
        interpreter: Interpreter,
        Purpose { needs_times, compares }: Purpose,
        progress: &ProgressBar,
    ) -> anyhow::Result<Self> {
        let (types, questions, hasher, file) = Default::default();
        let last_rows = vec![LastRow::default(); PAIR_SLOTS];
        let options = interpreter.options.clone();
        let mut survey = Self {
            types,
            digests: compares.then(HashSet::new),
            first_fault: None,
            interpreter,
            needs_times,
            questions,
            last_rows,
            hasher,
            file,
        };
        for file in files {
            survey.file = FileFacts { name: file.name(), is_empty: true, ..FileFacts::default() };
            survey.interpreter.begin_file();
            let read = reading::each_row(file, &options, progress, &mut survey);
            let is_empty = survey.file.is_empty && read.is_ok();
            let notes = survey.interpreter.notes.drain(..);
            let notes = notes.chain(is_empty.then(|| "there are no rows in it".into()));
            progress
                .suspend(|| notes.for_each(|it| terminal::note(format!("{}: {it}", file.name()))));
            read.with_context(|| file.name())?;
            survey.end_file();
        }
        survey.last_rows = Vec::new();
        Ok(survey)
    }

    /// What `--declare` is to store, given the types that there are.
    pub(super) fn declarations(
        &mut self,
        known: &HashMap<String, Type>,
        exclusive: Option<bool>,
    ) -> HashMap<String, Declaration> {
        let (options, mut all, mut new) = (&self.interpreter.options, HashMap::new(), Vec::new());
        for (name, usage) in self.types.iter().sorted_by_key(|it| it.0) {
            let exported = usage.exported.as_ref().and_then(|it| Type::new(name, it, None).ok());
            let old = known.get(name).or(exported.as_ref());
            let is_chosen = options.r#type.as_ref() == Some(name)
                || options.rename_type.iter().any(|(_, to)| to == name);
            new.extend((old.is_none() && !is_chosen).then_some(name));
            match kinds::declaration((name, old), usage, (options, exclusive)) {
                Ok(declaration) => all.extend(declaration.map(|it| (name.clone(), it))),
                Err(question) => _ = self.questions.entry("kinds".into()).or_insert(question),
            }
        }
        let is_overruled = options.r#type.as_ref().is_some_and(|it| !self.types.contains_key(it));
        let is_guess = options.columns.type_column.is_none();
        let is_odd = new.len() > MAX_NEW_TYPES
            || new.iter().any(|name| name.contains(|it: char| it.is_ascii_digit()))
            || !new.is_empty() && is_overruled && is_guess;
        if is_odd {
            let question = format!(
                "the type's column would declare {}{}. If it holds something else, give --type-column, \
                 --kind-column or --ignore; if those are types, declare them first, or name each in \
                 --rename-type",
                new.iter().take(8).join(", "),
                if new.len() > 8 { " and more" } else { "" }
            );
            self.questions.insert("types".into(), question);
        }
        all
    }

    /// Fails if there are any.
    pub(super) fn ask_questions(&self) -> anyhow::Result<()> {
        self.questions.values().for_each(terminal::note);
        match self.questions.len() {
            0 => Ok(()),
            _ => bail!("nothing was imported, since the rows could mean something else"),
        }
    }

    fn ask(&mut self, subject: &str, question: impl FnOnce() -> String) {
        if !self.questions.contains_key(subject) {
            self.questions.insert(subject.into(), format!("{}: {}", self.file.name, question()));
        }
    }

    fn usage(&mut self, type_name: &str) -> Option<&mut Usage> {
        if !self.types.contains_key(type_name) && self.types.len() < MAX_TYPES {
            self.types.insert(type_name.into(), Usage::default());
        }
        self.types.get_mut(type_name)
    }

    /// Returns a digest of what describes the row's visitor, and the first column that does.
    fn take_unused<'a>(
        &mut self,
        record: &Record,
        columns: &'a Columns,
    ) -> (u16, Option<&'a Field>) {
        let Interpreter { ref options, now_ms, .. } = self.interpreter;
        let (mut visitor, mut first) = (0, None);
        for field in &columns.unused {
            let value = match cells::text(record, Some(field)) {
                Ok(value) => value.filter(|it| !cells::is_no_time(it)),
                // A row may end early, and a member may have members.
                Err(_) => (!record.is_row()).then(|| "{…}".into()),
            };
            let Some(value) = value else { continue };
            let unused = &mut self.file.unused;
            if !unused.contains_key(&field.name) && unused.len() < MAX_COLUMNS {
                unused
                    .insert(field.name.clone(), UnusedColumn::new(field, record.is_row(), options));
            }
            let Some(column) = unused.get_mut(&field.name) else { continue };
            // The first day of 1970 and the year 9999 stand for "never".
            let likely = 2 * 86_400_000..now_ms + 86_400_000;
            column.take(&value, || {
                options.times.unix_ms(&value).is_ok_and(|it| likely.contains(&it))
            });
            if column.may_name_a_visitor() {
                (visitor, first) =
                    (self.hasher.hash_one((visitor, &value)) as u16, first.or(Some(field)));
            }
        }
        (visitor, first)
    }

    fn take_time(&mut self, line: u64, columns: &Columns, unix_ms: i64, has_time: bool) {
        self.file.has_times |= has_time;
        if let Some(Field { name, .. }) = &columns.time
            && columns.is_time_a_guess
            && !has_time
            && !columns.conditions.iter().flatten().any(|it| it.name == *name)
        {
            self.ask("time", || {
                format!(
                    "line {line} has no {name}. If that is the reaction's time, give --time-column; if it \
                     says which rows count, --where '{name}='; and otherwise --ignore"
                )
            });
        }
        if self.needs_times && unix_ms == self.interpreter.now_ms {
            self.ask("time", || {
                format!(
                    "line {line} has no time, and only reactions up to a row's time are withdrawn; give \
                     one with --default-time, such as that of the switch"
                )
            });
        }
    }

    fn take_ids(&mut self, line: u64, record: &Record, columns: &Columns, has_time: bool) {
        for (index, field) in [&columns.id, &columns.user].into_iter().enumerate() {
            let Ok(Some(id)) = cells::text(record, Some(field)) else { continue };
            let has_digit = id.contains(|it: char| it.is_ascii_digit());
            let (count, last) = &mut self.file.without_digits[index];
            *count += u64::from(!has_digit);
            *last =
                (!has_digit && !has_time && record.is_row()).then(|| (line, format!("{id:.40}")));
            if has_digit && id.len() > 2 && !id.starts_with('0') {
                continue;
            }
            let (name, lower) = (&field.name, id.to_lowercase());
            let flag = name.strip_prefix("column ").unwrap_or(name);
            let advice = || {
                format!(
                    "Leave such rows out with --where '{flag}!={id:.40}', or keep them with --verbatim"
                )
            };
            let word = lower.trim_end_matches(':').trim_start_matches("grand ");
            if record.is_row() && !has_time && is_among(SUMS, word) {
                self.ask("sum", || {
                    format!("line {line} looks like a sum of other rows. {}", advice())
                });
            } else if is_among(NO_IDS, &lower) || index == 1 && is_among(NO_USERS, &lower) {
                self.ask(["target", "user"][index], || {
                    format!(
                        "line {line} has {id} in {name}, which may be a stand-in and no id. {}",
                        advice()
                    )
                });
            }
        }
    }

    /// The slot and the digest of a row's user and target.
    fn pair_of(&self, record: &Record, columns: &Columns) -> (usize, u32) {
        let fields = [Some(&columns.user), Some(&columns.id), columns.r#type.as_ref()];
        let pair = self.hasher.hash_one(fields.map(|it| cells::text(record, it).ok()));
        (pair as usize % PAIR_SLOTS, (pair >> 32) as u32 | 1)
    }

    /// In a history, leaving out an `unlike` would leave its like standing.
    fn take_left_out(&mut self, line: u64, record: &Record, columns: &Columns) {
        let values =
            columns.conditions.iter().filter_map(|it| cells::text(record, it.as_ref()).ok()?);
        let Some(word) = values.into_iter().find(|it| kinds::is_no_kind(it)) else { return };
        let (slot, pair) = self.pair_of(record, columns);
        if self.last_rows[slot].pair == pair {
            self.ask("history", || {
                format!(
                    "line {line} has {word}, and may take back an earlier row; dump only the last row \
                     of each user and target"
                )
            });
        }
    }

    fn take_reaction(
        &mut self,
        line: u64,
        (record, columns): (&Record, &Columns),
        (user, target, kind): (&User, &Target, &KindName),
    ) {
        let (visitor, described_by) = self.take_unused(record, columns);
        let (slot, pair) = self.pair_of(record, columns);
        let row = LastRow { pair, kind: self.hasher.hash_one(kind) as u16, visitor };
        let last = std::mem::replace(&mut self.last_rows[slot], row);
        let is_repeat = last.pair == row.pair;
        if let Some(usage) = self.usage(target.type_name()) {
            usage.add(kind);
            usage.has_two_kinds |= is_repeat && last.kind != row.kind;
            usage.has_scopes |= columns.scope.is_some();
        }
        if let Some(Field { name, .. }) = described_by
            && is_repeat
            && last.kind == row.kind
            && last.visitor != visitor
            && !self.interpreter.options.verbatim
        {
            self.ask("user", || {
                format!(
                    "line {line} repeats a reaction of the user {user} with another {name}, so that id \
                     may stand for many. Leave its rows out with --where, or count it once with --verbatim"
                )
            });
        }
    }

    fn end_file(&mut self) {
        let FileFacts { rows, has_times, unused, without_digits, name, .. } =
            std::mem::take(&mut self.file);
        self.file.name = name;
        let lacks_time = !has_times && self.interpreter.options.default_time.is_none();
        for (name, column) in &unused {
            if let Some(question) = column.question(name, rows, lacks_time) {
                self.ask(&format!("column {name}"), || question);
            }
        }
        for (count, last) in without_digits {
            if let Some((line, id)) = last.filter(|_| count == 1 && rows > ROWS_FOR_A_PATTERN) {
                self.ask("sum", || {
                    format!(
                        "line {line} is the last, and has {id:?} where all others have digits. If it is \
                         a footer, remove it or use --where; if not, give --verbatim"
                    )
                });
            }
        }
    }
}

impl Consumer for Survey {
    fn take(&mut self, line: u64, record: &Record) -> anyhow::Result<Result<(), Fault>> {
        self.file.is_empty = false;
        match self.interpreter.item(record) {
            Err(ItemError::File(error)) => return Err(error.context(format!("line {line}"))),
            Ok((Item::Type(declared), _)) => {
                let (name, declaration) = *declared;
                self.usage(&name)
                    .into_iter()
                    .for_each(|it| it.exported = Some(declaration.clone()));
            }
            Ok((Item::Reaction { user, target, kind, unix_ms, has_time }, Some(columns))) => {
                self.file.rows += 1;
                self.take_time(line, &columns, unix_ms, has_time);
                if let Some(digests) = &mut self.digests {
                    digests.insert(items::digest(&user, &target, &kind));
                }
                if !self.interpreter.options.verbatim && !self.interpreter.is_export {
                    self.take_ids(line, record, &columns, has_time);
                }
                self.take_reaction(line, (record, &columns), (&user, &target, &kind));
            }
            Ok((Item::LeftOut, Some(columns))) => self.take_left_out(line, record, &columns),
            Err(ItemError::Row(fault)) => self.refuse(line, &fault),
            Ok(_) => {}
        }
        Ok(Ok(()))
    }

    /// The second reading reports it.
    fn refuse(&mut self, line: u64, fault: &str) {
        self.file.is_empty = false;
        self.first_fault
            .get_or_insert_with(|| format!("{}: line {line} {fault:.500}", self.file.name));
    }
}
