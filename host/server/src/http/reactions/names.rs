//! From the names in a request to a type and a kind. Another host may have declared either a moment
//! ago, so the types are read again before one is refused.

use std::sync::Arc;

use itertools::Itertools;
use thumbup_store::{Kind, Target, Type, check_type_name};
use warp::http::StatusCode;

use crate::app::App;
use crate::http::input;
use crate::http::reply::Problem;

pub(super) async fn type_named(app: &App, name: &str) -> Result<Arc<Type>, Problem> {
    if let Some(found) = app.types.get(name) {
        return Ok(found);
    }
    check_type_name(name)?;
    Box::pin(app.types.reload()).await?;
    known_type(app, name)
}

pub(super) async fn kind_named(
    app: &App,
    name: &str,
    kind: &str,
) -> Result<(Arc<Type>, Kind), Problem> {
    if let Ok(found) = known_kind(app, name, kind) {
        return Ok(found);
    }
    Box::pin(app.types.reload()).await?;
    known_kind(app, name, kind)
}

/// Takes three segments of a path.
pub(super) async fn reaction(
    app: &App,
    [name, id, kind]: [&str; 3],
) -> Result<(Arc<Type>, Target, Kind), Problem> {
    let (name, kind) = (input::segment(name)?, input::segment(kind)?);
    let target = Target::new(&name, &input::segment(id)?)?;
    let (of, kind) = kind_named(app, &name, &kind).await.map_err(|mut problem| {
        if problem.status == StatusCode::NOT_FOUND && app.types.get(&name).is_some() {
            problem.detail += ". Write / in an id as %2F";
        }
        problem
    })?;
    Ok((of, target, kind))
}

/// Goes by what this host last read.
pub(super) fn known_kind(app: &App, name: &str, kind: &str) -> Result<(Arc<Type>, Kind), Problem> {
    let of = known_type(app, name)?;
    let Some(found) = of.kind(kind) else {
        let (kind, kinds) = (input::excerpt(kind), of.definition.kinds.iter().join(", "));
        let detail = format!("the type {name} has no kind {kind:?}; its kinds are {kinds}");
        return Err(Problem::new(StatusCode::NOT_FOUND, detail));
    };
    Ok((of, found))
}

/// Goes by what this host last read. The caller decides how to answer with the error's text.
pub(in crate::http) fn declared_type(app: &App, name: &str) -> Result<Arc<Type>, String> {
    app.types.get(name).ok_or_else(|| format!("there is no type {name}"))
}

fn known_type(app: &App, name: &str) -> Result<Arc<Type>, Problem> {
    declared_type(app, name).map_err(|missing| {
        let how = r#"with the API key and a body such as {"kinds": ["like"]}"#;
        let detail = format!("{missing}; declare it by PUT /v1/types/{name} {how}");
        Problem::new(StatusCode::NOT_FOUND, detail)
    })
}
