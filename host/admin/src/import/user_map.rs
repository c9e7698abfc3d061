//! `--user-map`

use std::collections::HashMap;

use anyhow::{Context, anyhow, ensure};
use indicatif::ProgressBar;
use thumbup_store::User;
use thumbup_tools::records::{Consumer, Fault, File, Header, Record};

use super::cells;
use super::options::Options;

/// From each old id to the new one. A header is one more pair, which no row will ask for.
pub(super) struct UserMap {
    new_ids: HashMap<User, User>,
    verbatim: bool,
    first_fault: Option<String>,
}

impl UserMap {
    pub(super) fn read(options: &Options) -> anyhow::Result<Option<Self>> {
        let Some(path) = &options.user_map else { return Ok(None) };
        let file = File::list(std::slice::from_ref(path))?.remove(0);
        let mut map =
            Self { new_ids: HashMap::new(), verbatim: options.verbatim, first_fault: None };
        // A bar is part of many ids.
        let header = Header { separators: b",;\t", ..options.columns.header(&["2"]) };
        let read = file.read(&header, &ProgressBar::hidden(), &mut map);
        let read = read.and_then(|()| map.first_fault.take().map_or(Ok(()), |it| Err(anyhow!(it))));
        read.with_context(|| format!("--user-map {}", file.name()))?;
        Ok(Some(map))
    }

    pub(super) fn get(&self, old: &User) -> Option<&User> {
        self.new_ids.get(old)
    }
}

impl Consumer for UserMap {
    fn take(&mut self, line: u64, record: &Record) -> anyhow::Result<Result<(), Fault>> {
        let mut fields = record.fields();
        fields.retain(|field| !matches!(cells::text(record, Some(field)), Ok(None)));
        ensure!(
            record.is_row() && fields.len() <= 2,
            "line {line} must be a table's row with two cells, the old id and the new"
        );
        // A title, or a user who has no new id.
        let [old, new] = &fields[..] else { return Ok(Ok(())) };
        let user = |field| match cells::id(record, field, self.verbatim) {
            Ok(id) => id.parse::<User>().map_err(|error| anyhow!("line {line}: {error}")),
            Err(fault) => Err(anyhow!("line {line} {fault}")),
        };
        cells::refuse_escapes(record, [old, new]).with_context(|| format!("line {line}"))?;
        let (old, new) = (user(old)?, user(new)?);
        let known = self.new_ids.entry(old.clone()).or_insert_with(|| new.clone());
        ensure!(*known == new, "line {line} gives the user {old} a second new id");
        Ok(Ok(()))
    }

    fn refuse(&mut self, line: u64, fault: &str) {
        self.first_fault.get_or_insert_with(|| format!("line {line} {fault}"));
    }
}
