//! The lines that hold a number: a type's byte, digits, and CRLF.

/// A type's byte, a sign, 19 digits and CRLF.
const LONGEST: usize = 23;

pub(crate) struct Malformed;

/// Takes a number only as Redis writes it, so that the two never read one differently.
pub(crate) fn number(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    if text != b"0" && !matches!(digits, [b'1'..=b'9', ..]) {
        return None;
    }
    digits.iter().try_fold(0_i64, |number, digit| {
        let digit = digit.is_ascii_digit().then(|| i64::from(digit - b'0'))?;
        number.checked_mul(10)?.checked_add(sign * digit)
    })
}

/// The value of a whole line such as `:12`, with its CRLF.
pub(crate) fn integer(line: &[u8]) -> Option<i64> {
    number(line.strip_prefix(b":")?.trim_ascii_end())
}

/// The number in the first line, and the line's length. `None` if it has not all come.
pub(super) fn header(input: &[u8]) -> Result<Option<(i64, usize)>, Malformed> {
    let Some(end) = input.iter().take(LONGEST).position(|&byte| byte == b'\n') else {
        return if input.len() < LONGEST { Ok(None) } else { Err(Malformed) };
    };
    let [_, digits @ .., b'\r'] = &input[..end] else { return Err(Malformed) };
    Ok(Some((number(digits).ok_or(Malformed)?, end + 1)))
}

/// The short string that an array begins with, and the length up to its end. The word is empty if
/// the array begins otherwise, and `None` means that too little has come.
pub(crate) fn first_word(input: &[u8]) -> Option<(&[u8], usize)> {
    const NONE: Option<(&[u8], usize)> = Some((b"", 0));
    let Ok((1.., start)) = header(input).transpose()? else { return NONE };
    if *input.get(start)? != b'$' {
        return NONE;
    }
    let Ok((length @ 0..=32, line)) = header(&input[start..]).transpose()? else { return NONE };
    let (start, length) = (start + line, length as usize);
    Some((&input.get(start..start + length + 2)?[..length], start + length + 2))
}
