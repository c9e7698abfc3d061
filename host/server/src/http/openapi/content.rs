//! Describes bodies, and collects the schemas of their types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::http::reply::ProblemBody;

pub(super) const JSON: &str = "application/json";

#[derive(Clone, Copy)]
pub(super) enum Content {
    Json(fn(&mut SchemaGenerator) -> Schema),
    /// A request may leave it out.
    OptionalJson(fn(&mut SchemaGenerator) -> Schema),
    Binary,
    /// A media type, without a schema.
    Opaque(&'static str),
}

pub(super) const fn json_of<T: JsonSchema>() -> Content {
    Content::Json(SchemaGenerator::subschema_for::<T>)
}

pub(super) const fn optional_json_of<T: JsonSchema>() -> Content {
    Content::OptionalJson(SchemaGenerator::subschema_for::<T>)
}

impl Content {
    fn describe(self, generator: &mut SchemaGenerator) -> Value {
        match self {
            Self::Json(schema) | Self::OptionalJson(schema) => {
                json!({JSON: {"schema": schema(generator)}})
            }
            Self::Binary => {
                json!({"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}})
            }
            Self::Opaque(media_type) => json!({media_type: {}}),
        }
    }
}

/// A request may leave out an `Option`, where a reply has null, so each has its own generator.
pub(super) struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

impl Schemas {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        let replies =
            settings.clone().for_serialize().with_transform(RecursiveTransform(plain_number));
        Self { requests: settings.for_deserialize().into(), replies: replies.into() }
    }

    pub(super) fn request(&mut self, content: Content) -> Value {
        content.describe(&mut self.requests)
    }

    pub(super) fn reply(&mut self, content: Content) -> Value {
        content.describe(&mut self.replies)
    }

    pub(super) fn problem(&mut self) -> Value {
        json!({"application/problem+json": {"schema": self.replies.subschema_for::<ProblemBody>()}})
    }

    /// What goes under `components/schemas`.
    pub(super) fn finish(mut self) -> Value {
        let mut schemas = self.replies.take_definitions(true);
        for (name, schema) in self.requests.take_definitions(true) {
            let known = schemas.entry(&name).or_insert_with(|| schema.clone());
            assert_eq!(*known, schema, "a request and a reply are both called {name}");
        }
        schemas.into()
    }
}

/// The width of a Rust number is no part of the API, and would change the types in users' clients.
fn plain_number(schema: &mut Schema) {
    if schema.get("type").is_some_and(|it| it == "integer" || it == "number") {
        for keyword in ["format", "minimum", "maximum"] {
            schema.remove(keyword);
        }
    }
}
