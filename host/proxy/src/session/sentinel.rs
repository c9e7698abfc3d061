//! Answers as a Sentinel would whose one primary is the proxy, for clients that ask a Sentinel where to connect.

use super::state::Session;
use crate::resp::{Request, bulk, map};

impl Session {
    /// `None` if the command is for Redis.
    pub(super) fn as_sentinel(&self, request: &Request<'_>) -> Option<String> {
        let name = self.shared.sentinel_name.as_deref().filter(|_| request.has(0, "sentinel"))?;
        (request.is_whole() && self.mode.transaction.is_none() && !self.is_unpaired)
            .then_some(())?;
        let (ip, port) =
            (self.local.ip().to_canonical().to_string(), self.local.port().to_string());
        let fields = [
            ("name", name),
            ("ip", &ip),
            ("port", &port),
            ("flags", "master"),
            ("role-reported", "master"),
            ("num-slaves", "0"),
            ("num-other-sentinels", "0"),
            ("quorum", "1"),
        ];
        let master = map(self.mode.is_resp3, &fields.map(|(field, value)| (field, bulk(value))));
        let is_known = request.args.get(2) == Some(&name.as_bytes());
        let asks = |words: &[&str]| words.iter().any(|word| request.has(1, word));
        Some(if self.local.port() == 0 {
            "-ERR a Sentinel gives an address and a port, so ask the proxy over TCP\r\n".into()
        } else if asks(&["masters", "primaries"]) {
            format!("*1\r\n{master}")
        } else if asks(&["get-master-addr-by-name", "get-primary-addr-by-name"]) {
            let nothing = if self.mode.is_resp3 { "_\r\n" } else { "*-1\r\n" };
            if is_known { format!("*2\r\n{}{}", bulk(&ip), bulk(&port)) } else { nothing.into() }
        } else if !asks(&["master", "primary", "replicas", "slaves", "sentinels"]) {
            "-ERR the proxy only tells clients where to connect; ask the Sentinels themselves\r\n"
                .into()
        } else if !is_known {
            "-ERR No such master with that name\r\n".into()
        } else if asks(&["master", "primary"]) {
            master
        } else {
            "*0\r\n".into()
        })
    }
}
