//! What these routes know of a request.

use std::net::IpAddr;
use std::sync::Arc;

use warp::http::HeaderMap;

use crate::http::auth::Caller;
use crate::http::credentials::Trust;
use crate::settings::GuestLimits;

pub(in crate::http) struct Request<'a> {
    pub(in crate::http) caller: &'a Caller,
    pub(in crate::http) method: &'a str,
    pub(in crate::http) query: &'a str,
    pub(in crate::http) headers: &'a HeaderMap,
    pub(in crate::http) client: IpAddr,
    pub(in crate::http) guest_limits: GuestLimits,
    pub(in crate::http) trust: &'a Arc<Trust>,
}
