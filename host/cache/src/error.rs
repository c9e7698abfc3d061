//! Why a load gave no value.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Why [`HotCache::get`](crate::HotCache::get) has no value. `E` is the loader's own error.
///
/// It is a [`std::error::Error`] for any `E` that can be printed, `anyhow::Error` included.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<E> {
    /// The loader returned this error. Everyone who waited for the load shares it.
    Load(Arc<E>),
    /// The load was cancelled after this long: the [`load_timeout`](crate::Builder::load_timeout).
    TimedOut(Duration),
    /// The loader panicked, or its runtime shut down.
    Aborted,
}

impl<E> Clone for Error<E> {
    fn clone(&self) -> Self {
        match self {
            Self::Load(error) => Self::Load(error.clone()),
            Self::TimedOut(limit) => Self::TimedOut(*limit),
            Self::Aborted => Self::Aborted,
        }
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(error) => error.fmt(f),
            Self::TimedOut(limit) => write!(f, "the cache's loader took more than {limit:?}"),
            Self::Aborted => f.write_str("the cache's loader panicked, or its runtime shut down"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for Error<E> {}

/// An [`Error`] without its type, which belongs to a loader and not to the cache.
#[derive(Clone)]
pub struct Failure(Arc<dyn Any + Send + Sync>);

struct Absent;

impl Failure {
    /// Erases the type.
    pub fn new<E: Send + Sync + 'static>(error: Error<E>) -> Self {
        Self(Arc::new(error))
    }

    /// For a load that ended without a word, whatever its type of error.
    pub(crate) fn aborted() -> Self {
        Self(Arc::new(()))
    }

    /// For a key that a load of many has left out.
    pub(crate) fn absent() -> Self {
        Self(Arc::new(Absent))
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.0.is::<Absent>()
    }

    /// `None` if the loader had another type of error, or none.
    pub fn downcast<E: 'static>(&self) -> Option<Error<E>> {
        if self.0.is::<()>() { Some(Error::Aborted) } else { self.0.downcast_ref().cloned() }
    }
}
