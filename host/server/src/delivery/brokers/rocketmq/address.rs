//! The URL of `--rocketmq`.

use anyhow::{Context, ensure};
use percent_encoding::percent_decode_str;

const FORM: &str = "--rocketmq must be rocketmq://ACCESS_KEY:SECRET_KEY@host:9876,host:9876/prefix, \
                    or rocketmqs for TLS; the keys and the prefix are optional";
const NAME_SERVER_PORT: u16 = 9876;

#[cfg_attr(test, derive(Debug, PartialEq))]
pub(super) struct Address {
    /// With semicolons between them.
    pub(super) name_servers: String,
    pub(super) keys: Option<(String, String)>,
    pub(super) is_tls: bool,
    /// It begins each topic's name, and is the name of the consumer group.
    pub(super) prefix: String,
}

impl Address {
    pub(super) fn parse(url: &str) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").context(FORM)?;
        let is_tls = scheme.eq_ignore_ascii_case("rocketmqs");
        ensure!(is_tls || scheme.eq_ignore_ascii_case("rocketmq"), FORM);
        let (keys, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(keys, rest)| (Some(keys), rest));
        let decode = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
        let keys =
            keys.map(|keys| keys.split_once(':').and_then(|(a, b)| decode(a).zip(decode(b))));
        let (hosts, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        ensure!(
            prefix.len() <= 64 && prefix.chars().all(is_allowed),
            "the prefix in --rocketmq must have at most 64 letters, digits, - and _"
        );
        let name_servers = hosts.split([',', ';']).map(|host| {
            let url = url::Url::parse(&format!("rocketmq://{}", host.trim())).ok()?;
            Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(NAME_SERVER_PORT)))
        });
        Ok(Self {
            name_servers: name_servers.collect::<Option<Vec<_>>>().context(FORM)?.join(";"),
            keys: keys.map(|keys| keys.context(FORM)).transpose()?,
            is_tls,
            prefix: if prefix.is_empty() { "thumbup" } else { prefix }.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_several_name_servers_and_a_mistake_shows_no_key() {
        let address = Address {
            name_servers: "a:9876;b:1;[::1]:2".into(),
            keys: Some(("ak".into(), "s/@ k".into())),
            is_tls: true,
            prefix: "blog".into(),
        };
        assert_eq!(Address::parse("rocketmqs://ak:s/@%20k@a,b:1;[::1]:2/blog").unwrap(), address);
        for wrong in [
            "a:9876",
            "amqp://a",
            "rocketmq://",
            "rocketmq://secret@a",
            "rocketmq://k:secret@a:x",
            "rocketmq://a/b.c",
        ] {
            assert!(!Address::parse(wrong).unwrap_err().to_string().contains("secret"), "{wrong}");
        }
    }
}
