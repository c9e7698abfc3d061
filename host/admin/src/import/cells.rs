//! From a field to its text, minding what dumps and spreadsheets do to values.

use std::borrow::Cow;

use anyhow::bail;
use thumbup_tools::records::{DIALECTS, Fault, Field, Record, Value, unwrapped};
use thumbup_tools::times::is_digits;

/// How MySQL, PostgreSQL and their clients write that there is no value.
const NULLS: [&str; 3] = ["NULL", "null", "\\N"];
/// From here on a floating-point number may have lost digits.
const EXACT_BELOW: f64 = (1u64 << 53) as f64;

/// `None` if it is missing, empty or null.
pub(super) fn text<'a>(
    record: &'a Record,
    field: Option<&Field>,
) -> Result<Option<Cow<'a, str>>, Fault> {
    let Some(field) = field else { return Ok(None) };
    let text = match record.get(field)? {
        Some(Value::Cell(cell)) => {
            Some(cell.trim()).filter(|it| !NULLS.contains(it)).map(unwrapped)
        }
        Some(Value::Text(text) | Value::Literal(text)) => Some(text),
        None => None,
    };
    Ok(text.filter(|text| !text.is_empty()))
}

/// Any text is an id, so one that has been reformatted would pass as somebody else's.
pub(super) fn id<'a>(
    record: &'a Record,
    field: &Field,
    verbatim: bool,
) -> Result<Cow<'a, str>, Fault> {
    let name = &field.name;
    let id = match record.get(field)? {
        Some(Value::Cell(cell)) if verbatim => cell.into(),
        Some(Value::Cell(cell)) => match cell.trim() {
            cell if NULLS.contains(&cell) => "".into(),
            cell if is_reformatted(cell) => {
                return Err(format!(
                    "has {cell:?} in {name}, which looks like a number that a spreadsheet has \
                     reformatted; save only its digits, or keep it so with --verbatim"
                )
                .into());
            }
            cell => unwrapped(cell),
        },
        Some(Value::Text(text)) if verbatim || !text.ends_with(')') => text,
        Some(Value::Text(text)) => unwrapped(&text).into_owned().into(),
        Some(Value::Literal(text)) if is_digits(text.trim_start_matches('-')) => text,
        Some(Value::Literal(text)) => match text.parse::<f64>() {
            Ok(number) if number.fract() == 0.0 && number.abs() < EXACT_BELOW => {
                (number as i64).to_string().into()
            }
            _ => return Err(format!("has {text:.40} in {name}, which is not an exact id").into()),
        },
        None => "".into(),
    };
    if id.is_empty() { Err(format!("has no {name}").into()) } else { Ok(id) }
}

/// `CORP\\ann` is `CORP\ann` if MySQL wrote it, and not if a spreadsheet did.
pub(super) fn refuse_escapes<'a>(
    record: &Record,
    fields: impl IntoIterator<Item = &'a Field>,
) -> anyhow::Result<()> {
    for field in fields.into_iter().filter(|_| record.may_have_escapes()) {
        if let Ok(Some(cell)) = text(record, Some(field))
            && ["\\\\", "\\t", "\\n", "\\r"].iter().any(|escape| cell.contains(escape))
        {
            bail!("{cell:.40} in {} may have an escape; {DIALECTS}", field.name);
        }
    }
    Ok(())
}

/// What MySQL, Go, .NET and Python write for a time that was never set.
pub(super) fn is_no_time(text: &str) -> bool {
    ["0000-00-00", "0001-01-01"].iter().any(|zero| text.starts_with(zero))
        || ["None", "NaN", "NaT", "nil"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn truth(text: &str) -> Option<bool> {
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(&["1", "t", "true", "y", "yes"]) {
        return Some(true);
    }
    is_among(&["0", "-1", "f", "false", "n", "no"]).then_some(false)
}

/// `42.0`, `1,234`, `1.23457E+18`, and the `'42` and `="42"` that keep a spreadsheet from doing that.
fn is_reformatted(cell: &str) -> bool {
    if is_digits(cell) || cell.len() > 40 {
        return false;
    }
    if let Some(rest) = cell.strip_prefix('\'').or(cell.strip_prefix('=')) {
        return is_digits(rest.trim_matches('"'));
    }
    if let Some((mantissa, exponent)) = cell.split_once("E+").or(cell.split_once("e+")) {
        return is_digits(exponent) && mantissa.splitn(2, ['.', ',']).all(is_digits);
    }
    let zeros = cell.rsplit_once(['.', ',']).filter(|(_, end)| matches!(*end, "0" | "00"));
    let whole = zeros.map_or(cell, |(whole, _)| whole);
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next().unwrap_or_default();
    let is_grouped = first.len() <= 3 && groups.all(|it| it.len() == 3 && is_digits(it));
    let is_address = cell.parse::<std::net::Ipv4Addr>().is_ok();
    is_digits(whole) || is_digits(first) && is_grouped && !is_address
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_makes_of_a_number_is_doubted() {
        for cell in
            ["42.0", "42,00", "1,234", "1 234 567", "1.234,00", "1.23457E+18", "1e+15", "'42"]
        {
            assert!(is_reformatted(cell), "{cell}");
        }
        for cell in
            ["42", "007", "1.5", "1.2.0", "10.100.200.123", "12e45", "a.0", "o'42", "-5", ""]
        {
            assert!(!is_reformatted(cell), "{cell}");
        }
    }
}
