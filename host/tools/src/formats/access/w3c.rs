//! The W3C extended format of IIS and CloudFront: `#Fields: a b`, and then rows with spaces or tabs.

use super::slots::Values;
use crate::formats::batch::Fault;
use crate::formats::fields::{quoted, word};

pub(super) struct Header {
    pub(super) names: Vec<String>,
}

pub(crate) fn is_header(line: &[u8]) -> bool {
    line.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"#fields"))
        && matches!(line.get(7), Some(b':' | b'\t'))
}

impl Header {
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        let names = String::from_utf8_lossy(line.get(8..).filter(|_| is_header(line))?);
        Some(Self { names: names.split_whitespace().map(Into::into).collect() })
    }

    pub(super) fn split<'a>(&self, line: &'a [u8]) -> Result<Values<'a>, Fault> {
        let mut values = Values::new();
        if line.contains(&b'\t') {
            values.extend(line.split(|&byte| byte == b'\t').map(Some));
        } else {
            let mut rest = line.trim_ascii();
            while !rest.is_empty() {
                let value;
                (value, rest) = quoted(rest).unwrap_or_else(|| word(rest));
                values.push(Some(value));
            }
        }
        let (found, named) = (values.len(), self.names.len());
        if found != named {
            return Err(format!("has {found} values, and #Fields names {named}").into());
        }
        Ok(values)
    }
}
