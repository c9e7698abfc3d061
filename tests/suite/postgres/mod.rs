//! What is particular to PostgreSQL. Every test `on_every_stack` runs on it too.

mod changes;
mod guest;
mod plans;
mod urls;

const MANUAL: &str = concat!(
    include_str!("../../../docs/guides/postgresql.md"),
    include_str!("../../../docs/reference/sql.md")
);

/// The manual's block of code that has this text.
fn documented(text: &str) -> &'static str {
    let mut blocks = MANUAL.split("```").skip(1).step_by(2);
    blocks.find(|block| block.contains(text)).unwrap().split_once('\n').unwrap().1
}
