//! The rows of `thumbup_type`.

use crate::connection::Session;
use crate::engine::placeholders;
use crate::error::Result;
use crate::names::POST;
use crate::row::Value;
use crate::types::Type;

/// The types with these names, or all if there are none. `post` is among them unless others are named.
pub(crate) async fn select(session: &mut Session, names: &[&str]) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    let list = placeholders(names.len());
    let filter = if names.is_empty() { String::new() } else { format!("WHERE name IN ({list})") };
    let sql = format!("SELECT name, definition FROM thumbup_type {filter} ORDER BY name");
    for mut row in session.run(&sql, names.iter().map(|&it| it.into()).collect()).await?.rows {
        types.extend(parse(&row.text(0), &row.text(1)));
    }
    if (names.is_empty() || names.contains(&POST)) && !types.iter().any(|it| it.name == POST) {
        types.push(Type::post());
    }
    Ok(types)
}

/// One damaged row must not stop the other types. To fall back on the default for `post` would open
/// posts to anyone.
pub(crate) fn parse(name: &str, json: &str) -> Option<Type> {
    serde_json::from_str(json).ok().or_else(|| (name == POST).then(Type::closed_post))
}

/// The names of a type's targets lie between these two.
pub(crate) fn name_range(type_name: &str) -> Vec<Value> {
    [':', ';'].map(|end| Value::Text(format!("{type_name}{end}"))).into()
}
