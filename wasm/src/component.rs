//! `wit/detector.wit`, implemented.

use std::cell::RefCell;

use self::bindings::exports::thumbup::detector::detector as wit;
use crate::arguments::{Options, add_packed};

/// The canonical ABI passes raw pointers, so the code that wit-bindgen generates is unsafe.
#[allow(unsafe_code, unreachable_pub, clippy::undocumented_unsafe_blocks)]
mod bindings {
    use super::Component;

    wit_bindgen::generate!();
    export!(Component);
}

struct Component;

impl wit::Guest for Component {
    type TopK = TopK;
}

struct TopK(RefCell<thumbup_core::TopK>);

fn resource(top: thumbup_core::TopK) -> wit::TopK {
    wit::TopK::new(TopK(top.into()))
}

impl wit::GuestTopK for TopK {
    fn create(options: wit::Options) -> Result<wit::TopK, String> {
        let wit::Options { k, width, memory, depth, decay, min_count, seed } = options;
        Options { k, width, memory, depth, decay, min_count, seed }.detector().map(resource)
    }

    fn from_bytes(snapshot: Vec<u8>) -> Result<wit::TopK, String> {
        thumbup_core::TopK::from_bytes(&snapshot).map(resource).map_err(|error| error.to_string())
    }

    fn add(&self, key: Vec<u8>, weight: u64) -> Result<wit::Added, String> {
        let mut top = self.0.borrow_mut();
        let added = top.add(&key, weight).map_err(|error| error.to_string())?;
        let expelled = added.expelled.map(Vec::from);
        Ok(wit::Added { estimate: added.estimate, hot: added.hot, expelled })
    }

    fn add_all(&self, keys: Vec<u8>, lengths: Vec<u16>) -> Result<(), String> {
        add_packed(&mut self.0.borrow_mut(), &keys, lengths.into_iter())
    }

    fn fade(&self) {
        self.0.borrow_mut().fade();
    }

    fn merge(&self, other: wit::TopKBorrow<'_>) -> Result<(), String> {
        // It may be this same detector.
        let other = other.get::<Self>().0.borrow().clone();
        self.0.borrow_mut().merge(&other).map_err(|error| error.to_string())
    }

    fn list(&self) -> Vec<wit::Item> {
        let top = self.0.borrow();
        let items = top.list().into_iter();
        items.map(|item| wit::Item { key: item.key.into(), count: item.count }).collect()
    }

    fn estimate(&self, key: Vec<u8>) -> u64 {
        self.0.borrow().estimate(&key)
    }

    fn is_hot(&self, key: Vec<u8>) -> bool {
        self.0.borrow().is_hot(&key)
    }

    fn total(&self) -> u64 {
        self.0.borrow().total()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.borrow().to_bytes()
    }
}
