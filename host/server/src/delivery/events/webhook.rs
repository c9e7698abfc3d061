//! Posts batches of events to one URL, signed as Standard Webhooks says.

use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{CONTENT_TYPE, DATE, RETRY_AFTER, USER_AGENT};
use hyper::{HeaderMap, Request, StatusCode, Uri};
use itertools::Itertools;
use ring::hmac;
use thumbup_backends::clock::unix_seconds;
use thumbup_store::{Event, Sequence};
use url::{Position, Url};

use super::cloud_event::{CloudEvent, Source};
use super::sink::{Failure, Transport};
use crate::delivery::http_client::{self, Client};
use crate::settings::Events;

/// Under the 100 KB that Express takes by default.
const MAX_BODY_BYTES: usize = 96_000;
/// So much of a reply is read, so that its connection can be used again.
const MAX_REPLY_BYTES: usize = 64 * 1024;
/// Under the 5 s for which Node keeps an idle connection.
const MAX_IDLE: Duration = Duration::from_secs(2);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const SECRET_BYTES: std::ops::RangeInclusive<usize> = 24..=64;
const MAX_SECRETS: usize = 8;
const HOW_TO_MAKE: &str = "make one with: echo whsec_$(openssl rand -base64 32)";

pub(crate) struct Webhook {
    client: Client<Full<Bytes>>,
    uri: Uri,
    keys: Vec<hmac::Key>,
    batch: usize,
    timeout: Duration,
    /// The first and last event of a batch that failed. It is tried again as it was, under the same id.
    failed: Option<(Sequence, Sequence)>,
}

impl Webhook {
    /// No message has the URL or a secret in it, since either may be all that a forger needs.
    pub(crate) fn from_settings(settings: &Events) -> anyhow::Result<Option<Self>> {
        let Some(url) = settings.webhook.as_deref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        let url = Url::parse(url).context("--webhook is not a URL")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "--webhook must be an http or https URL");
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "--webhook must have no login; the receiver checks the signature instead"
        );
        let uri = url[..Position::AfterQuery].parse().context("--webhook is not a URL")?;
        let keys = keys(settings.webhook_secret.as_ref().map_or(&[], |list| &list.0))?;
        let client = http_client::new(url.scheme() == "https", MAX_IDLE)?;
        let (batch, timeout) =
            (settings.webhook_batch.into(), Duration::from_secs(settings.webhook_timeout));
        Ok(Some(Self { client, uri, keys, batch, timeout, failed: None }))
    }

    async fn post(&self, id: &str, body: Vec<u8>) -> Result<(), Failure> {
        let now = unix_seconds();
        let request = Request::post(&self.uri)
            .header(CONTENT_TYPE, "application/cloudevents-batch+json")
            .header(USER_AGENT, http_client::USER_AGENT)
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", signatures(&self.keys, id, now, &body));
        let request = self.client.request(request.body(Full::new(body.into()))?);
        let deadline = tokio::time::Instant::now() + self.timeout;
        let reply = tokio::time::timeout_at(deadline, request).await;
        let (reply, body) =
            reply.map_err(|_| anyhow!("no reply within {:?}", self.timeout))??.into_parts();
        let _ =
            tokio::time::timeout_at(deadline, Limited::new(body, MAX_REPLY_BYTES).collect()).await;

        let advice = match reply.status {
            status if status.is_success() => return Ok(()),
            status if status.is_redirection() => {
                "; no redirect is followed, so set --webhook to its target"
            }
            StatusCode::PAYLOAD_TOO_LARGE => "; lower --webhook-batch",
            _ => "",
        };
        Err(Failure {
            cause: anyhow!("the reply is {}{advice}", reply.status),
            retry_after: retry_after(&reply.headers).unwrap_or_default().min(MAX_RETRY_AFTER),
        })
    }
}

impl Transport for Webhook {
    const NAME: &'static str = "webhook";

    async fn send(&mut self, events: &[Event], source: &Source) -> Result<usize, Failure> {
        let first = events[0].sequence;
        let until = self.failed.filter(|&(from, _)| from == first).map_or(i64::MAX, |(_, to)| to);
        let (mut body, mut count) = (Vec::new(), 0);
        for event in events.iter().take(self.batch).take_while(|it| it.sequence <= until) {
            let json = CloudEvent::new(event, source).to_json();
            if body.len() + json.len() > MAX_BODY_BYTES {
                break;
            }
            body.push(if count == 0 { b'[' } else { b',' });
            body.extend(json);
            count += 1;
        }
        body.push(b']');
        let last = events[count - 1].sequence;
        self.failed = Some((first, last));
        self.post(&format!("msg_{first}_{last}"), body).await?;
        self.failed = None;
        Ok(count)
    }
}

/// In seconds, or as a date by the receiver's clock, which may differ from ours.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or_else(SystemTime::now)).ok()
        }
    }
}

fn keys(secrets: &[String]) -> anyhow::Result<Vec<hmac::Key>> {
    ensure!(!secrets.is_empty(), "--webhook needs --webhook-secret; {HOW_TO_MAKE}");
    ensure!(secrets.len() <= MAX_SECRETS, "--webhook-secret takes up to {MAX_SECRETS} secrets");
    let key = |secret: &String| {
        let bytes = STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
        let bytes = bytes.filter(|bytes| SECRET_BYTES.contains(&bytes.len()));
        let rule =
            || format!("a --webhook-secret is whsec_ and 24 to 64 bytes in base64; {HOW_TO_MAKE}");
        Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes.with_context(rule)?))
    };
    secrets.iter().map(key).collect()
}

/// One for each secret, so that the receiver can change over at a time of its own.
fn signatures(keys: &[hmac::Key], id: &str, unix_seconds: i64, body: &[u8]) -> String {
    let signed = [format!("{id}.{unix_seconds}.").as_bytes(), body].concat();
    keys.iter().map(|key| format!("v1,{}", STANDARD.encode(hmac::sign(key, &signed)))).join(" ")
}
