//! A client's commands.
//!
//! If Redis saw an `AUTH` where the proxy saw none, one user's replies would be cached for another. So
//! this accepts only what has one reading, and an inline command is sent on as the array that it was
//! taken for.

use smallvec::SmallVec;

use super::inline;
use super::line::{Malformed, header};

/// Redis's own limit.
const MAX_INLINE_BYTES: usize = 64 << 10;

pub(crate) type Args<'a> = SmallVec<[&'a [u8]; 8]>;

pub(crate) struct Request<'a> {
    /// With the command's name. Of a large command, only the first few.
    pub(crate) args: Args<'a>,
    /// The bytes up to the end of those.
    pub(crate) raw: &'a [u8],
    /// How many arguments follow them.
    pub(crate) unread: u64,
}

pub(crate) enum Parsed<'a> {
    Request(Request<'a>),
    /// An inline command, encoded as an array, and how many bytes of the input it took.
    Inline(Vec<u8>, usize),
    /// So many bytes hold no command, and get no reply.
    Nothing(usize),
    Incomplete,
    Invalid,
}

impl<'a> Request<'a> {
    /// Panics unless `command` has come from [`encode`].
    pub(crate) fn from_encoded(command: &'a [u8]) -> Self {
        let Parsed::Request(request) = parse(command, usize::MAX) else {
            unreachable!("we have encoded it")
        };
        request
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.unread == 0
    }

    pub(crate) fn has(&self, at: usize, word: &str) -> bool {
        self.args.get(at).is_some_and(|arg| arg.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// Stops before the argument that would take a command past `max_bytes`.
pub(crate) fn parse(input: &[u8], max_bytes: usize) -> Parsed<'_> {
    if input.starts_with(b"*") {
        return array(input, max_bytes).unwrap_or(Parsed::Invalid);
    }
    match memchr::memchr(b'\n', &input[..input.len().min(MAX_INLINE_BYTES)]) {
        Some(end) => match inline::split(&input[..end]) {
            Some(words) if words.is_empty() => Parsed::Nothing(end + 1),
            Some(words) => Parsed::Inline(encode(&words), end + 1),
            None => Parsed::Invalid,
        },
        None if input.len() < MAX_INLINE_BYTES => Parsed::Incomplete,
        None => Parsed::Invalid,
    }
}

fn array(input: &[u8], max_bytes: usize) -> Result<Parsed<'_>, Malformed> {
    let Some((count, mut at)) = header(input)? else { return Ok(Parsed::Incomplete) };
    // Redis refuses more at once, without waiting for an argument.
    if count > i32::MAX.into() {
        return Err(Malformed);
    }
    let Ok(mut unread @ 1..) = u64::try_from(count) else { return Ok(Parsed::Nothing(at)) };
    let mut args = Args::new();
    while unread > 0 {
        if input.get(at).is_some_and(|&byte| byte != b'$') {
            return Err(Malformed);
        }
        let Some((length, line)) = header(&input[at..])? else { return Ok(Parsed::Incomplete) };
        let end = usize::try_from(length).or(Err(Malformed))?.saturating_add(at + line + 2);
        if end > max_bytes {
            break;
        }
        let Some(arg) = input.get(at + line..end) else { return Ok(Parsed::Incomplete) };
        args.push(arg.strip_suffix(b"\r\n").ok_or(Malformed)?);
        (at, unread) = (end, unread - 1);
    }
    Ok(Parsed::Request(Request { args, raw: &input[..at], unread }))
}

pub(crate) fn encode(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut command = redis::Cmd::new();
    args.iter().for_each(|arg| _ = command.arg(arg.as_ref()));
    command.get_packed_command()
}
