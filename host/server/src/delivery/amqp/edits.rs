//! The durable queue on which another program names the posts that it has changed.

use anyhow::Context;
use futures_util::TryStreamExt;
use lapin::options::QueueDeclareOptions;
use serde::Deserialize;
use thumbup_backends::error::Result;
use thumbup_backends::throttled_warning::ThrottledWarning;
use thumbup_store::{PostId, Target};

use super::broker::{Broker, keep_connected};

const MAX_MESSAGE_BYTES: usize = 256 * 1024;
const PREFETCH: u16 = 32;

#[derive(Deserialize)]
struct Edited {
    posts: Vec<PostId>,
}

/// A message stays in the queue until `purge` has succeeded.
pub(crate) async fn follow_edits<F: Future<Output = Result<()>> + Send>(
    broker: Broker,
    purge: impl Fn(Vec<Target>) -> F + Sync,
) {
    static FAILING: ThrottledWarning = ThrottledWarning::new("cannot follow the queue of edits");
    keep_connected(&FAILING, || follow(&broker, &purge)).await;
}

async fn follow<F: Future<Output = Result<()>> + Send>(
    broker: &Broker,
    purge: &(impl Fn(Vec<Target>) -> F + Sync),
) -> anyhow::Result<()> {
    static REFUSED: ThrottledWarning = ThrottledWarning::new(
        r#"refused a message in the queue of edits, which takes {"posts": [42]}"#,
    );
    let subscribe = async {
        let (channel, queue) = (broker.connect("edits").await?.channel, broker.name("edits"));
        let durable = QueueDeclareOptions { durable: true, ..<_>::default() };
        channel.queue_declare(queue.clone(), durable, <_>::default()).await?;
        channel.basic_qos(PREFETCH, <_>::default()).await?;
        Ok((
            channel.basic_consume(queue, "".into(), <_>::default(), <_>::default()).await?,
            channel,
        ))
    };
    let (mut deliveries, _channel) = broker.within_timeout(subscribe).await?;
    while let Some(delivery) = deliveries.try_next().await? {
        match parse(&delivery.data) {
            Ok(posts) => {
                purge(posts).await.context("cannot drop the posts")?;
                delivery.ack(<_>::default()).await?;
            }
            Err(cause) => {
                REFUSED.report(&format_args!("{:?}", cause.chars().take(200).collect::<String>()));
                delivery.reject(<_>::default()).await?;
            }
        }
    }
    Ok(())
}

fn parse(message: &[u8]) -> Result<Vec<Target>, String> {
    if message.len() > MAX_MESSAGE_BYTES {
        return Err("it is larger than 256 KiB".into());
    }
    let Edited { posts } = serde_json::from_slice(message).map_err(|error| error.to_string())?;
    Ok(posts.into_iter().map(Target::from).collect())
}
