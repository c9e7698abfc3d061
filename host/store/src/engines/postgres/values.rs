//! Parameters and results, as the driver's types.

use std::error::Error;
use std::fmt::Write;

use bytes::BytesMut;
use postgres_protocol::escape::escape_literal;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::row::{Row, Value};

type Converted<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub(super) fn read(row: &tokio_postgres::Row) -> Result<Row, tokio_postgres::Error> {
    (0..row.len()).map(|column| row.try_get(column)).collect::<Result<_, _>>().map(Row)
}

/// As a constant in a statement.
pub(super) fn literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Integer(integer) => integer.to_string(),
        Value::Text(text) => escape_literal(text),
    }
}

/// As text, which the server can read as any type.
impl ToSql for Value {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Integer(integer) => write!(out, "{integer}")?,
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(of: &Type, raw: &[u8]) -> Converted<Self> {
        Ok(match *of {
            Type::INT2 => Self::Integer(i16::from_sql(of, raw)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(of, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(of, raw)?),
            _ => Self::Text(String::from_sql(of, raw)?),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(of: &Type) -> bool {
        matches!(*of, Type::INT2 | Type::INT4 | Type::INT8) || <String as FromSql>::accepts(of)
    }
}
