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
        match serde_json::from_str::<Type>(&row.text(1)) {
            Ok(found) => types.push(found),
            // To fall back on the default would open posts to anyone.
            Err(_) if row.text(0) == POST => types.push(Type::closed_post()),
            // One damaged row must not stop the other types.
            Err(_) => {}
        }
    }
    if (names.is_empty() || names.contains(&POST)) && !types.iter().any(|it| it.name == POST) {
        types.push(Type::post());
    }
    Ok(types)
}

/// The names of a type's targets lie between these two.
pub(crate) fn name_range(type_name: &str) -> Vec<Value> {
    [':', ';'].map(|end| Value::Text(format!("{type_name}{end}"))).into()
}
