//! What the one who looks at the dashboard may be told.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use thumbup_store::{Readers, Type};

use crate::observe::key::Key;

/// The API key sees everything. The view key sees the names that an anonymous caller can list.
/// It also sees the map of buckets, so a viewer who sends requests can tell which bucket a key falls in.
pub(crate) struct Audience {
    /// Those whose targets it may be shown.
    pub(crate) types: Vec<Arc<Type>>,
    has_api_key: bool,
}

impl Audience {
    pub(crate) fn new(mut types: Vec<Arc<Type>>, has_api_key: bool) -> Self {
        let is_public = |it: &Type| it.definition.read == Readers::Anyone && it.definition.listed;
        types.retain(|it| has_api_key || is_public(it));
        Self { types, has_api_key }
    }

    pub(crate) fn type_names(&self) -> Vec<String> {
        self.types.iter().map(|it| it.name.clone()).collect()
    }

    pub(crate) fn sees(&self, type_name: &str) -> bool {
        self.has_api_key || self.types.iter().any(|it| it.name == type_name)
    }

    /// Replaces a key that it may not see with an alias, by which the page keeps the row in its place.
    /// The hash has a secret seed, so an alias cannot confirm a guess.
    pub(crate) fn mask(&self, key: &mut String) {
        static ALIASES: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        if !self.sees(Key::type_in(key)) || !self.has_api_key && Key::user_in(key).is_some() {
            *key = format!("hidden {:08x}", ALIASES.hash_one(&key) as u32);
        }
    }
}
