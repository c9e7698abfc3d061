//! From the names in a request to types, kinds, targets and users. Another host may have declared a type or a
//! kind a moment ago, so the types are read again before one is refused.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use thumbup_store::{Kind, Target, Type, User, check_type_name};
use warp::http::StatusCode;

use crate::app::App;
use crate::http::input;
use crate::http::reply::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(super) enum GivenId {
    Text(String),
    Number(u64),
    /// Is refused with the name of its field, and in a batch refuses only its own item.
    #[schemars(skip)]
    Other(IgnoredAny),
}

impl GivenId {
    pub(super) fn text(&self, field: &str) -> Result<Cow<'_, str>, Problem> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Number(number) => Ok(number.to_string().into()),
            Self::Other(_) => Err(Problem::bad_request(format!(
                "{field} must be a string, or a whole number from 0"
            ))),
        }
    }

    pub(super) fn user(&self, app: &App, field: &str) -> Result<User, Problem> {
        Ok(app.user_ids.resolve(self.text(field)?.parse()?))
    }
}

/// Takes a segment of a path.
pub(super) fn user(app: &App, id: &str) -> Result<User, Problem> {
    Ok(app.user_ids.resolve(input::segment(id)?.parse()?))
}

/// Takes two segments of a path.
pub(super) async fn target(app: &App, [name, id]: [&str; 2]) -> Result<Target, Problem> {
    Ok(Target::new(&type_named(app, &input::segment(name)?).await?.name, &input::segment(id)?)?)
}

/// Reads the list in a body's field. A fault names its place there.
pub(super) fn each<T>(
    (field, ids): (&str, &[GivenId]),
    most: usize,
    read: impl Fn(&GivenId) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    if ids.len() > most {
        return Err(Problem::bad_request(format!(
            "{field} may have {most} items, not {}",
            ids.len()
        )));
    }
    let each = ids.iter().map(read).enumerate();
    each.map(|(at, id)| {
        id.map_err(|it| Problem::bad_request(format!("{field}[{at}]: {}", it.detail)))
    })
    .collect()
}

pub(in crate::http) async fn type_named(app: &App, name: &str) -> Result<Arc<Type>, Problem> {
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
