//! The README and the guides, followed as a reader would.

mod guides;
mod links;
mod reader;
