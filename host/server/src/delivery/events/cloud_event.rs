//! An event as CloudEvents 1.0 has it in JSON.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use thumbup_store::{Event, EventKind, Target, User};

/// Tells one deployment's events from another's.
#[derive(Clone)]
pub(crate) struct Source(String);

impl Source {
    pub(crate) fn new(deployment: i64) -> Self {
        Self(format!("/thumbup/{:08x}", deployment as u32))
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CloudEvent<'a> {
    specversion: &'static str,
    /// The same in every delivery. It is also the cursor after this event.
    id: String,
    source: &'a str,
    /// `thumbup.` and then `reaction.added`, `reaction.removed`, `count.changed`, `target.deleted`,
    /// `target.merged`, `user.erased`, `user.banned`, `user.unbanned` or `user.merged`.
    r#type: &'static str,
    /// The target, as `<type>:<id>` with the id escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    subject: Option<String>,
    time: String,
    datacontenttype: &'static str,
    data: Data<'a>,
}

/// Each kind of event has the fields that apply to it.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
struct Data<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    r#type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    user_id: Option<String>,
    /// Of this kind on this target, afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "i64")]
    count: Option<i64>,
    /// The id of the target or the user that a merge has moved the reactions to. Null for a user who has since
    /// been erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    into: Option<Option<String>>,
    /// Of a ban.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    keep_reactions: Option<bool>,
    /// Only for a post.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    author_id: Option<Option<String>>,
}

impl<'a> CloudEvent<'a> {
    pub(crate) fn new(event: &'a Event, source: &'a Source) -> Self {
        let target = event.what.target();
        let mut data = Data {
            r#type: target.map(Target::type_name),
            id: target.map(Target::id),
            user_id: event.what.user().map(User::to_string),
            author_id: target
                .and_then(Target::post)
                .map(|_| event.author.as_ref().map(|it| it.to_string())),
            ..Data::default()
        };
        let r#type = match &event.what {
            EventKind::Reaction { added, kind, count, .. } => {
                (data.kind, data.count) = (Some(kind.as_str()), Some(*count));
                if *added { "thumbup.reaction.added" } else { "thumbup.reaction.removed" }
            }
            EventKind::CountChanged { kind, count, .. } => {
                (data.kind, data.count) = (Some(kind.as_str()), Some(*count));
                "thumbup.count.changed"
            }
            EventKind::TargetDeleted(_) => "thumbup.target.deleted",
            EventKind::TargetMerged { into, .. } => {
                data.into = Some(Some(into.clone()));
                "thumbup.target.merged"
            }
            EventKind::UserErased(_) => "thumbup.user.erased",
            EventKind::UserBanned { keeps_reactions, .. } => {
                data.keep_reactions = Some(*keeps_reactions);
                "thumbup.user.banned"
            }
            EventKind::UserUnbanned(_) => "thumbup.user.unbanned",
            EventKind::UserMerged { into, .. } => {
                data.into = Some(into.as_ref().map(User::to_string));
                "thumbup.user.merged"
            }
        };
        const END_OF_9999_MS: i64 = 253_402_300_799_999;
        let since = Duration::from_millis(event.unix_ms.clamp(0, END_OF_9999_MS) as u64);
        Self {
            specversion: "1.0",
            id: event.sequence.to_string(),
            source: &source.0,
            r#type,
            subject: target.map(Target::to_string),
            time: humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + since).to_string(),
            datacontenttype: "application/json",
            data,
        }
    }

    pub(crate) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("plain data")
    }
}
