//! A few requests of RocketMQ's protocol, so that the product's client is checked by another.

use std::collections::{BTreeMap, HashMap};
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use itertools::Itertools;
use ring::hmac;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Its secret key is the same.
pub(crate) const ADMIN: &str = "admin";
/// Of a stored message: the fields before its body's length.
const HEAD_BYTES: usize = 84;

pub struct Message {
    pub body: Vec<u8>,
    pub properties: HashMap<String, String>,
}

pub(crate) struct Remoting(TcpStream);

impl Remoting {
    pub(crate) async fn connect(port: u16) -> io::Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket.set_nodelay(true)?;
        Ok(Self(socket))
    }

    /// Gives the reply's header and body.
    pub(crate) async fn ask(
        &mut self,
        code: u16,
        fields: Value,
        body: &[u8],
    ) -> io::Result<(Value, Vec<u8>)> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let fields =
            fields.as_object().unwrap().iter().map(|(name, value)| (&name[..], text(value)));
        let mut fields: BTreeMap<_, _> = fields.chain([("AccessKey", ADMIN.into())]).collect();
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, ADMIN.as_bytes());
        let signature = hmac::sign(&key, &[fields.values().join("").as_bytes(), body].concat());
        fields.insert("Signature", STANDARD.encode(signature));
        let header = json!({"code": code, "language": "JAVA", "version": 475, "opaque": 1, "extFields": fields}).to_string();
        let lengths =
            [4 + header.len() + body.len(), header.len()].map(|it| (it as u32).to_be_bytes());
        self.0.write_all(&[lengths.as_flattened(), header.as_bytes(), body].concat()).await?;

        let mut frame = vec![0; self.0.read_u32().await? as usize];
        self.0.read_exact(&mut frame).await?;
        let mut rest = &frame[..];
        let header = serde_json::from_slice(take(&mut rest, 4))?;
        Ok((header, rest.into()))
    }
}

/// Takes a length of `width` bytes, and so many bytes.
fn take<'a>(bytes: &mut &'a [u8], width: usize) -> &'a [u8] {
    let length =
        bytes.split_off(..width).unwrap().iter().fold(0, |sum, &it| sum << 8 | usize::from(it));
    bytes.split_off(..length).unwrap()
}

/// Those in the reply to a pull.
pub(crate) fn messages(mut bytes: &[u8]) -> Vec<Message> {
    let mut messages = Vec::new();
    while bytes.split_off(..HEAD_BYTES).is_some() {
        let [body, _topic, properties] = [4, 1, 2].map(|width| take(&mut bytes, width));
        let pairs = str::from_utf8(properties)
            .unwrap()
            .split('\u{2}')
            .filter_map(|it| it.split_once('\u{1}'));
        messages.push(Message {
            body: body.into(),
            properties: pairs.map(|(a, b)| (a.into(), b.into())).collect(),
        });
    }
    messages
}
