//! A place in a list of likes, as one positive 64-bit number.
//!
//! A like's place is its time and its row id, and must outlast the row. The number has bit 62 set,
//! then a flag, 32 bits of seconds, and the id's low 29 bits. The id's high bits are those of its
//! neighbours in that second. The flag says that this is not enough, because the time has a fraction
//! or the ids are far apart, so the row has to be searched for within its second.
//!
//! A number without bit 62 is a row id, for a time that does not fit.

use std::time::SystemTime;

use crate::model::rfc3339;

const PACKED: i64 = 1 << 62;
const INEXACT: i64 = 1 << 61;
const ID_BITS: u32 = 29;
pub(super) const ID_MASK: i64 = (1 << ID_BITS) - 1;
/// Ids from here up are generated and not counted, so neighbours may be far apart.
const SPARSE_IDS: i64 = 1 << 48;

#[derive(Debug, PartialEq)]
pub(super) enum PageCursor {
    Packed {
        time: String,
        low_bits: i64,
    },
    /// The row is at `from` or later, and before `until`.
    Inexact {
        from: String,
        until: String,
        low_bits: i64,
    },
    Row(i64),
}

/// `time` is the column as text. Its zone does not matter, since it only goes back the same way.
pub(super) fn encode(id: i64, time: &str) -> i64 {
    let parsed = humantime::parse_rfc3339_weak(time).ok();
    let seconds = parsed.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    match seconds.map(|since| since.as_secs() as i64) {
        Some(seconds) if seconds < u32::MAX.into() && time.starts_with(&text(seconds)) => {
            let flag = if text(seconds) == time && id < SPARSE_IDS { 0 } else { INEXACT };
            PACKED | flag | seconds << ID_BITS | id & ID_MASK
        }
        _ => id,
    }
}

pub(super) fn decode(cursor: i64) -> PageCursor {
    if cursor < PACKED {
        return PageCursor::Row(cursor);
    }
    let (seconds, low_bits) = ((cursor & (INEXACT - 1)) >> ID_BITS, cursor & ID_MASK);
    if cursor & INEXACT == 0 {
        return PageCursor::Packed { time: text(seconds), low_bits };
    }
    PageCursor::Inexact { from: text(seconds), until: text(seconds + 1), low_bits }
}

/// Whether [`encode`] could have made it for this id.
pub(super) fn is_of_row(cursor: i64, id: i64) -> bool {
    cursor > 0 && cursor & ID_MASK == id & ID_MASK
}

/// The id with these low bits that is closest to `near`.
pub(super) fn row_id(low_bits: i64, near: i64) -> i64 {
    let unused = i64::BITS - ID_BITS;
    near.saturating_add((low_bits - (near & ID_MASK)) << unused >> unused)
}

fn text(seconds: i64) -> String {
    rfc3339(seconds).replace('T', " ").replace('Z', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_gives_back_its_time_and_id() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1_000 {
            let (id, when) = (rng.i64(1..SPARSE_IDS), text(rng.i64(0..u32::MAX.into())));
            let PageCursor::Packed { time, low_bits } = decode(encode(id, &when)) else { panic!() };
            assert_eq!((time, row_id(low_bits, id + rng.i64(-1 << 27..1 << 27))), (when, id));
        }
        let (from, until) = ("2026-01-02 03:04:05", "2026-01-02 03:04:06");
        for (id, time) in [(7, "2026-01-02 03:04:05.250"), ((1 << 60) + 7, from)] {
            let inexact =
                PageCursor::Inexact { from: from.into(), until: until.into(), low_bits: 7 };
            assert_eq!(decode(encode(id, time)), inexact);
        }
        assert_eq!(decode(encode(7, "")), PageCursor::Row(7));
    }
}
