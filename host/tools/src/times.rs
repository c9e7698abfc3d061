//! Times as databases, programs and spreadsheets write them.

use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};

/// Dates whose order is plain. Month names are English.
const PLAIN_DATES: [&str; 7] =
    ["%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d %b %y", "%b %d %y"];
const CLOCKS: [&str; 6] =
    ["%I:%M:%S%.f %p", "%I:%M %p", "%I %p", "%H:%M:%S%.f", "%H:%M", "%H.%M.%S"];
/// As Unix time, a smaller number would be before March 1973. It is more likely something else.
const LEAST_SECONDS: i128 = 100_000_000;

#[derive(Clone, Copy, ValueEnum)]
enum DateOrder {
    /// 03/04/2021 is 3 April
    Dmy,
    /// 03/04/2021 is 4 March
    Mdy,
    /// 21/03/04 is 4 March
    Ymd,
}

#[derive(Clone, clap::Args)]
pub struct TimeOptions {
    /// The order in dates such as 03/04/2021
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,
    /// The zone of times that name none, such as Europe/Berlin or +02:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = zone)]
    #[arg(allow_hyphen_values = true)]
    time_zone: TimeZone,
}

#[derive(Debug, PartialEq, Eq)]
pub enum BadTime {
    Unknown,
    /// Day and month could be either way round.
    Ambiguous,
    Before1970,
}

fn zone(text: &str) -> Result<TimeZone, &'static str> {
    if text.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    let zone = DateTimeParser::new().parse_time_zone(text);
    zone.map_err(|_| "give an offset such as +02:00, or a zone that this system knows")
}

impl TimeOptions {
    pub fn unix_ms(&self, text: &str) -> Result<i64, BadTime> {
        let text = text.trim();
        let unix_ms = match unix_number(text) {
            Some(unix_ms) => unix_ms,
            None => {
                let (civil, zone) =
                    match common_log(text).or_else(|| iso(text)).or_else(|| rfc2822(text)) {
                        Some(found) => found,
                        None => self.spelled(text)?,
                    };
                let zone = zone.as_ref().unwrap_or(&self.time_zone);
                zone.to_timestamp(civil).map_err(|_| BadTime::Unknown)?.as_millisecond()
            }
        };
        if unix_ms < 0 { Err(BadTime::Before1970) } else { Ok(unix_ms) }
    }

    /// For a flag: also an age such as `5m`, or the last time that the clock showed `10:05`.
    pub(crate) fn moment(&self, text: &str) -> Option<i64> {
        let now = Timestamp::now().to_zoned(self.time_zone.clone());
        let age = || now.checked_sub(humantime::parse_duration(text).ok()?).ok();
        let time_of_day = || {
            let time = Time::strptime("%H:%M:%S", text).or_else(|_| Time::strptime("%H:%M", text));
            let today = now.with().time(time.ok()?).build().ok()?;
            if today <= now { Some(today) } else { today.yesterday().ok() }
        };
        let relative = age().or_else(time_of_day).map(|it| it.timestamp().as_millisecond());
        relative.or_else(|| self.unix_ms(text).ok())
    }

    /// A date of three parts, and then perhaps a time of day and an offset.
    fn spelled(&self, text: &str) -> Result<(DateTime, Option<TimeZone>), BadTime> {
        let is_gap = |c: char| c.is_whitespace() || "/.-,".contains(c);
        let (mut rest, mut parts) = (text, Vec::new());
        while parts.len() < 3 && !rest.is_empty() {
            let (part, after) = rest.split_once(is_gap).unwrap_or((rest, ""));
            let is_weekday = ["%A", "%a"].iter().any(|it| BrokenDownTime::parse(it, part).is_ok());
            let day = ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end));
            parts.extend((!is_weekday).then(|| day.filter(|it| is_digits(it)).unwrap_or(part)));
            rest = after.trim_start_matches(is_gap);
        }
        let (time, offset) = clock(rest.trim_start_matches("at ")).ok_or(BadTime::Unknown)?;
        Ok((self.date(&parts)?.to_datetime(time), offset.map(TimeZone::fixed)))
    }

    fn date(&self, parts: &[&str]) -> Result<Date, BadTime> {
        let text = parts.join(" ");
        // `%Y` also takes a year of one or two digits.
        let read =
            |format: &&str| Date::strptime(format, &text).ok().filter(|it| it.year() >= 1_000);
        if let Some(date) = PLAIN_DATES.iter().find_map(read) {
            return Ok(date);
        }
        let in_order = |order: &DateOrder| match order {
            DateOrder::Dmy => ["%d %m %Y", "%d %m %y"].iter().find_map(read),
            DateOrder::Mdy => ["%m %d %Y", "%m %d %y"].iter().find_map(read),
            DateOrder::Ymd => read(&"%y %m %d"),
        };
        let orders =
            self.date_order.as_ref().map_or(DateOrder::value_variants(), std::slice::from_ref);
        let mut dates = orders.iter().filter_map(in_order);
        let first = dates.next().ok_or(BadTime::Unknown)?;
        if dates.all(|date| date == first) { Ok(first) } else { Err(BadTime::Ambiguous) }
    }
}

/// Seconds, or by its size milliseconds, microseconds or nanoseconds.
fn unix_number(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    // 14 digits are 20210304050607.
    if !is_digits(whole) || !is_digits(fraction) || whole.len() == 14 {
        return None;
    }
    let whole = whole.parse::<i128>().ok().filter(|&whole| whole >= LEAST_SECONDS)?;
    let thousandths = fraction.bytes().chain(*b"00").take(3);
    let mut unix_ms =
        thousandths.fold(whole.min(1 << 100), |sum, it| sum * 10 + i128::from(it - b'0'));
    while unix_ms >= LEAST_SECONDS * 1_000_000 {
        unix_ms /= 1_000;
    }
    (whole < 10i128.pow(19)).then_some(unix_ms as i64)
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `01/Mar/2026:10:00:00 +0000`. HAProxy has milliseconds, and no offset.
fn common_log(text: &str) -> Option<(DateTime, Option<TimeZone>)> {
    let format = if text.contains(' ') { "%d/%b/%Y:%T%.f %z" } else { "%d/%b/%Y:%T%.f" };
    let parts =
        BrokenDownTime::parse(format, text.get(2..3).filter(|it| *it == "/").and(Some(text))?);
    let parts = parts.ok()?;
    Some((parts.to_datetime().ok()?, parts.offset().map(TimeZone::fixed)))
}

/// ISO 8601, which includes a bare date and SQL's spelling.
fn iso(text: &str) -> Option<(DateTime, Option<TimeZone>)> {
    if text.len() == 14 && is_digits(text) {
        return Some((DateTime::strptime("%Y%m%d%H%M%S", text).ok()?, None));
    }
    let pieces = Pieces::parse(text).ok()?;
    let zone = match pieces.to_numeric_offset() {
        Some(offset) => Some(TimeZone::fixed(offset)),
        None => pieces.to_time_zone().ok()?,
    };
    Some((pieces.date().to_datetime(pieces.time().unwrap_or_default()), zone))
}

fn rfc2822(text: &str) -> Option<(DateTime, Option<TimeZone>)> {
    let zoned = text.contains(':').then(|| jiff::fmt::rfc2822::parse(text).ok())??;
    // Of the zones by name only these mean one thing everywhere.
    let is_plain = !text.ends_with(char::is_alphabetic) || text.ends_with("GMT");
    is_plain.then(|| (zoned.datetime(), Some(zoned.time_zone().clone())))
}

/// A time of day, which is midnight if there is none, and its offset.
fn clock(text: &str) -> Option<(Time, Option<Offset>)> {
    let utc = ["UTC", "GMT", "Z"].iter().find_map(|name| text.strip_suffix(name));
    let text = utc.unwrap_or(text);
    let (text, offset) = match text.find(['+', '-']) {
        Some(at) => {
            let zone = DateTimeParser::new().parse_time_zone(text[at..].trim()).ok()?;
            (&text[..at], Some(zone.to_fixed_offset().ok()?))
        }
        None => (text, utc.map(|_| Offset::UTC)),
    };
    let text = text.trim().replace(char::is_whitespace, " ");
    if text.is_empty() {
        return Some((Time::midnight(), offset));
    }
    Some((CLOCKS.iter().find_map(|format| Time::strptime(format, &text).ok())?, offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 1_616_630_400_000;
    const MOMENT: i64 = DAY + (17 * 3_600 + 6 * 60 + 7) * 1_000;

    fn read(text: &str, date_order: Option<DateOrder>, time_zone: &str) -> Result<i64, BadTime> {
        let time_zone = zone(time_zone).unwrap();
        TimeOptions { date_order, time_zone }.unix_ms(text)
    }

    #[test]
    fn every_spelling_of_a_moment_gives_that_moment() {
        let moments = "2021-03-25T17:06:07Z|2021-03-25 17:06:07|2021-03-25 19:06:07+02|\
            2021-03-25 17:06:07 UTC|2021-03-25 12:06:07 -0500|2021-03-25 17:06:07.000000|\
            20210325T170607Z|20210325170607|1616691967|1616691967000|1616691967000000|\
            1616691967.0|1616691967000.0|3/25/2021 5:06:07 PM|25.03.2021 17:06:07|\
            2021/3/25 17:06:07|Thu, 25 Mar 2021 17:06:07 GMT|March 25, 2021 at 5:06:07\u{202f}pm";
        for text in moments.split('|') {
            assert_eq!(read(text, None, "UTC"), Ok(MOMENT), "{text}");
        }
        for text in "2021-03-25|20210325|25/03/2021|25-Mar-21|Thursday, March 25th, 2021".split('|')
        {
            assert_eq!(read(text, None, "UTC"), Ok(DAY), "{text}");
        }
        for text in ["2021-03-25T17:06:07.25Z", "1616691967.25", "1616691967250"] {
            assert_eq!(read(text, None, "UTC"), Ok(MOMENT + 250), "{text}");
        }
    }

    #[test]
    fn the_zone_applies_only_where_a_time_has_none() {
        for text in ["2021-03-25 19:06:07", "2021-03-25T17:06:07Z", "1616691967"] {
            assert_eq!(read(text, None, "+02:00"), Ok(MOMENT), "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        for text in ["03/04/2021", "3.4.2021 10:00", "25/03/21"] {
            assert_eq!(read(text, None, "UTC"), Err(BadTime::Ambiguous), "{text}");
        }
        assert_eq!(read("04/04/2021", None, "UTC"), read("2021-04-04", None, "UTC"));
        assert_eq!(
            read("03/04/2021", Some(DateOrder::Dmy), "UTC"),
            read("2021-04-03", None, "UTC")
        );
        assert_eq!(
            read("03/04/2021", Some(DateOrder::Mdy), "UTC"),
            read("2021-03-04", None, "UTC")
        );
        assert_eq!(read("21/03/25", Some(DateOrder::Ymd), "UTC"), Ok(DAY));
        assert_eq!(read("25/03/2021", Some(DateOrder::Mdy), "UTC"), Err(BadTime::Unknown));
        assert_eq!(read("1969-12-31", None, "UTC"), Err(BadTime::Before1970));
        let unknown = "44280|2021|1.61669E+12|2021-02-30|soon|25 Mar 2021 17:06:07 CST|17:06|-5";
        for text in unknown.split('|') {
            assert_eq!(read(text, None, "UTC"), Err(BadTime::Unknown), "{text}");
        }
    }
}
