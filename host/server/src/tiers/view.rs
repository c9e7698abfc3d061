//! What L1 holds.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use thumbup_store::{Counts, Own, Post, Presence, Reaction, User};
use xxhash_rust::xxh3::xxh3_64;

/// A target as it stood at one moment.
pub(crate) struct View {
    pub(crate) counts: Counts,
    /// Only a post has one.
    pub(crate) text: Option<PostText>,
    /// Its newest reactions, once someone has asked.
    pub(crate) recent: OnceLock<Arc<[Reaction]>>,
}

/// A post, and the same with its count as JSON, ready to send.
pub(crate) struct PostText {
    pub(crate) post: Arc<Post>,
    pub(crate) json: Bytes,
    pub(crate) tag: Bytes,
}

impl View {
    pub(crate) fn new(counts: Counts, post: Option<Arc<Post>>) -> Arc<Self> {
        #[derive(serde::Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            post: &'a Post,
            like_count: i64,
        }
        let text = post.map(|post| {
            let json = Json { post: &post, like_count: counts.likes() };
            let json = serde_json::to_vec(&json).expect("plain data");
            PostText { post, tag: tag_of(&json), json: json.into() }
        });
        Arc::new(Self { counts, text, recent: OnceLock::new() })
    }

    /// For the view of a post.
    pub(crate) fn post(&self) -> &PostText {
        self.text.as_ref().expect("a post's view has its text")
    }
}

/// Names the JSON, the same on every host, in double quotes.
pub(crate) fn tag_of(json: &[u8]) -> Bytes {
    format!("\"{:016x}\"", xxh3_64(json)).into()
}

#[derive(Clone)]
pub(crate) enum Value {
    Target(Presence<Arc<View>>),
    /// Only for a key that is pinned.
    Mine(Own),
}

impl Value {
    pub(crate) fn title(&self) -> Option<&str> {
        Some(&self.text()?.post.draft.title)
    }

    /// A post's text is held twice: as fields and as JSON.
    pub(super) fn bytes(&self) -> usize {
        self.text().map_or(0, |PostText { post, json, .. }| {
            let draft = &post.draft;
            json.len() + draft.title.len() + draft.content.len() + draft.cover_img.len()
        })
    }

    /// Whether such a user is the author, or among the newest reactions.
    pub(super) fn names(&self, is_wanted: impl Fn(&User) -> bool) -> bool {
        let Self::Target(Presence::Live(view)) = self else { return false };
        let author = self.text().and_then(|text| text.post.draft.author_id.as_ref());
        author.is_some_and(&is_wanted)
            || view.recent.get().is_some_and(|all| all.iter().any(|it| is_wanted(&it.user)))
    }

    pub(super) fn with_counts(self, counts: &Counts) -> Self {
        let post = self.text().map(|text| text.post.clone());
        match &self {
            // Equal counts may be of other users.
            Self::Target(Presence::Live(view))
                if view.counts == *counts && view.recent.get().is_none() =>
            {
                self
            }
            Self::Target(Presence::Live(_)) => {
                Self::Target(Presence::Live(View::new(counts.clone(), post)))
            }
            _ => self,
        }
    }

    fn text(&self) -> Option<&PostText> {
        match self {
            Self::Target(Presence::Live(view)) => view.text.as_ref(),
            _ => None,
        }
    }
}
