//! [`thumbup_core`] as WebAssembly. This crate only translates, for one of three users: the npm
//! package, hosts of components, and the dashboard.

#[cfg(any(feature = "component", feature = "npm"))]
mod arguments;
#[cfg(feature = "component")]
mod component;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(feature = "npm")]
pub mod npm;
