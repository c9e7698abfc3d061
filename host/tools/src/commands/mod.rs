//! Each tool's options, and what it prints.

mod help;
pub mod replay;
pub mod top;
pub mod watch;
