//! `--where`

use std::cmp::Ordering;
use std::str::FromStr;

use regex::bytes::Regex;

/// Longer ones first, so that `>=` is not taken for `>`.
const OPERATORS: [&str; 9] = [">=", "<=", "!=", "==", "!~", "=", "~", ">", "<"];

#[derive(Clone)]
pub struct Condition {
    pub field: String,
    test: Test,
    /// What the test must give.
    wanted: bool,
}

#[derive(Clone)]
enum Test {
    Equals(String),
    /// `5xx`
    StatusClass(u8),
    Matches(Regex),
    Is(Ordering, f64),
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const USAGE: &str =
            "write a field, one of = != < <= > >= ~ !~, and a value, as in 'status>=500'";
        let (field, rest) = text.split_at(text.find(['<', '>', '=', '!', '~']).ok_or(USAGE)?);
        let operator = OPERATORS.into_iter().find(|it| rest.starts_with(it)).ok_or(USAGE)?;
        let (field, value) = (field.trim(), rest[operator.len()..].trim());
        let quoted = ['"', '\''].iter().find_map(|&it| value.strip_prefix(it)?.strip_suffix(it));
        let is_joined =
            [" and ", " or ", "&&", "||"].iter().any(|it| value.to_lowercase().contains(it));
        if field.is_empty() || value.starts_with(['<', '>', '=', '~']) {
            return Err(USAGE.into());
        }
        if quoted.is_none() && is_joined {
            return Err("for \"and\", repeat --where; for \"or\", use ~ with a|b".into());
        }
        let value = quoted.unwrap_or(value);
        let bound =
            || number(value.as_bytes(), Some('.')).ok_or(format!("{operator} needs a number"));
        let (test, wanted) = match operator {
            "~" | "!~" => {
                (Test::Matches(Regex::new(value).map_err(|it| it.to_string())?), operator == "~")
            }
            ">" | "<=" => (Test::Is(Ordering::Greater, bound()?), operator == ">"),
            "<" | ">=" => (Test::Is(Ordering::Less, bound()?), operator == "<"),
            _ if matches!(value.as_bytes(), [b'1'..=b'5', b'x' | b'X', b'x' | b'X']) => {
                (Test::StatusClass(value.as_bytes()[0]), operator != "!=")
            }
            _ => (Test::Equals(value.into()), operator != "!="),
        };
        Ok(Self { field: field.into(), test, wanted })
    }
}

impl Condition {
    /// `None` if it needs a number, and the value is none.
    pub fn holds(&self, value: &[u8], decimal: Option<char>) -> Option<bool> {
        let outcome = match &self.test {
            // Whole numbers are compared as text, since an id must not be rounded.
            Test::Equals(text)
                if text.contains('.') || value.iter().any(|it| b".,".contains(it)) =>
            {
                let is_same_number = number(value, decimal)
                    .is_some_and(|it| Some(it) == number(text.as_bytes(), Some('.')));
                is_same_number || value == text.as_bytes()
            }
            Test::Equals(text) => value == text.as_bytes(),
            Test::StatusClass(digit) => value.len() == 3 && value[0] == *digit,
            Test::Matches(pattern) => pattern.is_match(value),
            // What logs write for a number that is not known.
            Test::Is(..) if matches!(value, b"" | b"-") => return Some(false),
            Test::Is(order, bound) => number(value, decimal)?.partial_cmp(bound) == Some(*order),
        };
        Some(outcome == self.wanted)
    }
}

/// Spelt as a weight is, but perhaps below 0.
fn number(text: &[u8], decimal: Option<char>) -> Option<f64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1.0, text), |digits| (-1.0, digits));
    Some(sign * super::fields::weight(digits, decimal).ok()?.to_f64())
}
