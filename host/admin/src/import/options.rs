//! The flags that say how to read a row.

use std::path::PathBuf;

use thumbup_store::check_type_name;
use thumbup_tools::records::{self, Condition, Dialect, Header};
use thumbup_tools::times::TimeOptions;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Rows")]
pub(super) struct Options {
    /// The type of the rows that name none
    #[arg(long, value_name = "TYPE", value_parser = type_name)]
    pub(super) r#type: Option<String>,
    /// The kind of the rows that name none [default: like, or the type's only kind]
    #[arg(long, value_name = "KIND")]
    pub(super) kind: Option<String>,
    /// Read one type in the file as another, as in Post=article; may be repeated
    #[arg(long, value_name = "FROM=TO", value_parser = type_rename)]
    pub(super) rename_type: Vec<(String, String)>,
    /// The same for a kind, as in 1=up
    #[arg(long, allow_hyphen_values = true, value_name = "FROM=TO", value_parser = rename)]
    pub(super) rename_kind: Vec<(String, String)>,
    /// Take only the rows for which this holds, such as 'status=like' or 'user_id!=0'; may be repeated
    #[arg(long = "where", value_name = "EXPR")]
    pub(super) conditions: Vec<Condition>,
    /// A table of two columns: each user's id in the files, and their id from now on
    #[arg(long, value_name = "FILE")]
    pub(super) user_map: Option<PathBuf>,
    /// What to do with the rows of users whom that table lacks
    #[arg(long, value_name = "WHAT", requires = "user_map")]
    pub(super) unmapped: Option<Unmapped>,
    /// Take only the rows with this voter_type or user_type, where there are several
    #[arg(long, value_name = "NAME")]
    pub(super) user_type: Option<String>,
    /// Take ids exactly as they are: with spaces around them, NULL, 0, Total, or like 1.5E+10
    #[arg(long)]
    pub(super) verbatim: bool,
    #[command(flatten)]
    pub(super) times: TimeOptions,
    /// The time of the rows that have none [default: now]
    #[arg(long, value_name = "TIME")]
    pub(super) default_time: Option<String>,
    #[command(flatten)]
    pub(super) columns: ColumnOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Unmapped {
    /// Store them under their old ids
    Keep,
    /// Leave them out
    Skip,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Columns, by name, by number without a header, or by path in JSONL")]
pub(super) struct ColumnOptions {
    /// The target's type [default: type, or one like votable_type]
    #[arg(long, value_name = "NAME")]
    pub(super) type_column: Option<String>,
    /// The target's id [default: one like votable_id or post_id, else id]
    #[arg(long, value_name = "NAME")]
    pub(super) id_column: Option<String>,
    /// The kind [default: kind, reaction, emoji or vote_flag]
    #[arg(long, value_name = "NAME")]
    pub(super) kind_column: Option<String>,
    /// The user's id [default: user_id, voter_id or the like]
    #[arg(long, value_name = "NAME")]
    pub(super) user_column: Option<String>,
    /// The reaction's time [default: reacted_at, created_at or the like]
    #[arg(long, value_name = "NAME")]
    pub(super) time_column: Option<String>,
    /// Columns that change nothing about what a row means
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) ignore: Vec<String>,
    /// What separates a table's cells, if that cannot be told from the file
    #[arg(long, value_name = "CHARACTER", value_parser = records::separator)]
    pub(super) separator: Option<u8>,
    /// How a table writes a cell that has a separator or a line break, if that cannot be told
    #[arg(long, value_name = "DIALECT")]
    pub(super) dialect: Option<Dialect>,
}

impl ColumnOptions {
    /// `names` are those that the user's column may have.
    pub(super) fn header<'a>(&'a self, names: &'a [&'a str]) -> Header<'a> {
        let advice =
            "name the user's column with --user-column, or give its number if there is no header";
        let separators = self.separator.as_ref().map_or(records::SEPARATORS, std::slice::from_ref);
        Header { names, advice, separators, dialect: self.dialect }
    }
}

fn type_name(text: &str) -> Result<String, String> {
    check_type_name(text).map(|()| text.into()).map_err(|error| error.to_string())
}

fn rename(text: &str) -> Result<(String, String), String> {
    let pair = text.rsplit_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty());
    pair.map(|(from, to)| (from.into(), to.into())).ok_or_else(|| "give FROM=TO".into())
}

fn type_rename(text: &str) -> Result<(String, String), String> {
    let (from, to) = rename(text)?;
    Ok((from, type_name(&to)?))
}
