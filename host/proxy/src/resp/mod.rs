//! RESP, as far as a proxy needs it: the arguments of a command, and where a reply ends.
//!
//! The parsers in libraries give whole values, so a reply of 100 MB would take 100 MB. These hold
//! nothing, and let a large value pass piece by piece.

mod inline;
mod line;
mod reply;
mod request;
mod scanner;

pub(crate) use self::line::{first_word, integer, number};
pub(crate) use self::reply::{bulk, map};
pub(crate) use self::request::{Args, Parsed, Request, encode, parse};
pub(crate) use self::scanner::Scanner;
