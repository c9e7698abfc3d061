//! What a statement takes and returns, the same from every driver.

use crate::error::{Error, Refusal, Result};
use crate::ids::{PostId, UserId};
use crate::kinds::Kind;
use crate::names::User;

/// A statement, with a parameter for each `?`.
pub(crate) struct Sql {
    pub(crate) text: String,
    pub(crate) params: Vec<Value>,
    /// How many rows it must change, if that matters.
    pub(crate) rows: Option<usize>,
    /// Whether it calls one of our functions, which bring their own settings.
    pub(crate) is_call: bool,
    /// Whether it makes writes last. It is then never sent twice, and never cancelled.
    pub(crate) commits: bool,
    /// Whether it may give more rows, or take longer, than a gateway allows by default.
    pub(crate) is_large: bool,
}

impl Sql {
    pub(crate) fn new(text: impl Into<String>, params: Vec<Value>) -> Self {
        let text = text.into();
        Self {
            commits: text == "COMMIT",
            text,
            params,
            rows: None,
            is_call: false,
            is_large: false,
        }
    }

    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Vec::new())
    }

    pub(crate) fn changing(self, rows: usize) -> Self {
        Self { rows: Some(rows), ..self }
    }
}

/// A trigger can pass over a row without an error.
pub(crate) fn expect_changed(rows: Option<usize>, output: Output) -> Result<Output> {
    match rows.filter(|&rows| rows as u64 != output.changed) {
        Some(rows) => {
            let cause = format!("{} of {rows} rows were changed", output.changed);
            Err(Error::Refused(Refusal::Skipped, cause.into()))
        }
        None => Ok(output),
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) rows: Vec<Row>,
    pub(crate) changed: u64,
}

impl Output {
    /// The rows of both statements, and what the later one changed.
    pub(crate) fn then(mut self, mut next: Self) -> Self {
        if !self.rows.is_empty() {
            self.rows.append(&mut next.rows);
            next.rows = self.rows;
        }
        next
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Integer(i64),
    /// The servers' text protocols send numbers this way too.
    Text(String),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&User> for Value {
    fn from(user: &User) -> Self {
        Self::Text(user.to_string())
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

#[derive(Clone)]
pub(crate) struct Row(pub(crate) Vec<Value>);

impl Row {
    /// NULL counts as 0.
    pub(crate) fn integer(&self, column: usize) -> Result<i64> {
        match &self.0[column] {
            Value::Null => Ok(0),
            Value::Integer(integer) => Ok(*integer),
            Value::Text(text) => text.parse().map_err(|_| Error::schema("expected an integer")),
        }
    }

    pub(crate) fn is_null(&self, column: usize) -> bool {
        matches!(self.0[column], Value::Null)
    }

    pub(crate) fn has_text(&self, column: usize, text: &str) -> bool {
        matches!(&self.0[column], Value::Text(it) if it == text)
    }

    /// Another program may have left a count below zero.
    pub(crate) fn count(&self, column: usize) -> Result<i64> {
        Ok(self.integer(column)?.max(0))
    }

    /// NULL counts as empty.
    pub(crate) fn text(&mut self, column: usize) -> String {
        match std::mem::replace(&mut self.0[column], Value::Null) {
            Value::Null => String::new(),
            Value::Integer(integer) => integer.to_string(),
            Value::Text(text) => text,
        }
    }

    pub(crate) fn post(&self, column: usize) -> Result<PostId> {
        PostId::new(self.integer(column)?).ok_or_else(|| Error::schema("a post id is below 1"))
    }

    /// `None` if it is out of range.
    pub(crate) fn kind(&self, column: usize) -> Result<Option<Kind>> {
        Ok(self.integer(column)?.try_into().ok().and_then(Kind::at))
    }

    /// A number or text; `None` if it breaks the rules.
    pub(crate) fn any_user(&mut self, column: usize) -> Option<User> {
        match self.0[column] {
            Value::Integer(id) => UserId::new(id).map(User::Number),
            _ => self.text(column).parse().ok(),
        }
    }

    pub(crate) fn user(&self, column: usize) -> Result<UserId> {
        UserId::new(self.integer(column)?).ok_or_else(|| Error::schema("a user id is below 1"))
    }
}
