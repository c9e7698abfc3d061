//! What can be cached, and so what the detector counts.

use std::fmt::Write;

use thumbup_store::{POST, PostId, Target, User, UserIds};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// `post:42` or `comment:a%20b`
    Target(Target),
    /// `thumb:7:42` or `thumb:ann:comment:a%20b`: what a user has given to a target.
    Mine(User, Target),
}

impl Key {
    /// Replaces `text` with the key's name.
    pub(crate) fn write(&self, text: &mut String) {
        let mut digits = itoa::Buffer::new();
        text.clear();
        let target = match self {
            Self::Target(target) => {
                text.extend(target.post().map(|_| "post:"));
                target
            }
            Self::Mine(User::Number(user), target) => {
                text.extend(["thumb:", digits.format(user.get()), ":"]);
                target
            }
            Self::Mine(user, target) => {
                text.extend(["thumb:", &user.escaped(), ":"]);
                target
            }
        };
        match target.post() {
            Some(post) => text.push_str(digits.format(post.get())),
            None => _ = write!(text, "{target}"),
        }
    }

    pub(crate) fn name(&self) -> String {
        let mut name = String::new();
        self.write(&mut name);
        name
    }

    /// What the names of a user's keys start with.
    pub(crate) fn prefix_of(user: &User) -> String {
        format!("thumb:{}:", user.escaped())
    }

    /// The user in a key's name, still escaped.
    pub(crate) fn user_in(name: &str) -> Option<&str> {
        name.strip_prefix("thumb:")?.split(':').next()
    }

    /// The type of the target in a key's name.
    pub(crate) fn type_in(name: &str) -> &str {
        let pair = name.strip_prefix("thumb:").and_then(|pair| pair.split_once(':'));
        let target = pair.map_or(name, |(_, target)| target);
        target.split_once(':').map_or(POST, |(type_name, _)| type_name)
    }

    /// With the user as the database knows them.
    pub(crate) fn resolve(self, user_ids: UserIds) -> Self {
        match self {
            Self::Mine(user, target) => Self::Mine(user_ids.resolve(user), target),
            Self::Target(_) => self,
        }
    }

    /// `None` for a user's key.
    pub(crate) fn into_target(self) -> Option<Target> {
        match self {
            Self::Target(target) => Some(target),
            Self::Mine(..) => None,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix("thumb:") {
            Some(pair) => {
                let (user, target) = pair.split_once(':')?;
                Some(Self::Mine(User::unescape(user)?, Target::from_short(target)?))
            }
            None => Target::unescape(text).map(Self::Target),
        }
    }
}

impl From<PostId> for Key {
    fn from(post: PostId) -> Self {
        Self::Target(post.into())
    }
}

impl From<&Target> for Key {
    fn from(target: &Target) -> Self {
        Self::Target(target.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_back_as_its_key() {
        for name in ["post:42", "thumb:7:42", "a:b%3Ac", "thumb:x%3Ay:42", "thumb:7:a:%C3%A9"] {
            let key @ (Key::Target(target) | Key::Mine(_, target)) = &Key::parse(name).unwrap();
            assert_eq!((&*key.name(), target.type_name()), (name, Key::type_in(name)));
        }
        for name in ["post:x", "thumb:7", "thumb:7:x", "A:b", "a:", "a:%00", "42"] {
            assert_eq!(Key::parse(name), None, "{name}");
        }
    }
}
