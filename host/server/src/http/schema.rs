//! Stand-ins for `#[schemars(with = "...")]`, where a field's Rust type cannot describe itself.
//!
//! Types that derive `JsonSchema` make up `/openapi.json`, and their doc comments are published in it.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// A post's or a user's id in a reply.
pub(super) struct Id;

impl JsonSchema for Id {
    fn schema_name() -> Cow<'static, str> {
        "Id".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[1-9][0-9]{0,18}$", "description": "1 to 2^63-1."})
    }
}

/// The same in a request, where a number will do too.
pub(super) struct GivenId;

impl JsonSchema for GivenId {
    fn schema_name() -> Cow<'static, str> {
        "GivenId".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let id = generator.subschema_for::<Id>();
        json_schema!({"oneOf": [id, {"type": "integer", "format": "int64", "minimum": 1}]})
    }
}

/// A user's id in a request.
pub(super) struct GivenUser;

impl JsonSchema for GivenUser {
    fn schema_name() -> Cow<'static, str> {
        "GivenUser".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let id = generator.subschema_for::<AnyId>();
        json_schema!({"oneOf": [id, {"type": "integer", "format": "int64", "minimum": 1}]})
    }
}

/// A user's or a target's id, which need not be a number.
pub(super) struct AnyId;

impl JsonSchema for AnyId {
    fn schema_name() -> Cow<'static, str> {
        "AnyId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description =
            "1 to 255 bytes of UTF-8 without control characters, other than `.` and `..`.";
        json_schema!({"type": "string", "minLength": 1, "maxLength": 255, "description": description})
    }
}

/// Who may read a type's targets.
#[derive(JsonSchema)]
#[schemars(inline, rename_all = "lowercase")]
#[expect(dead_code, reason = "it only describes")]
pub(super) enum Who {
    Anyone,
    User,
    Key,
}

/// Who may react to them.
#[derive(JsonSchema)]
#[schemars(inline, rename_all = "lowercase")]
#[expect(dead_code, reason = "it only describes")]
pub(super) enum WhoWrites {
    User,
    Key,
}

/// RFC 3339 text.
pub(super) struct DateTime;

impl JsonSchema for DateTime {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "DateTime".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// An `Option` as `oneOf`, the form that users' clients were generated from.
pub(super) struct OrNull<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for OrNull<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{}OrNull", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"oneOf": [generator.subschema_for::<T>(), {"type": "null"}]})
    }
}
