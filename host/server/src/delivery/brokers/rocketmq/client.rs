//! The client library's parts, and its errors in words.
#![expect(
    deprecated,
    reason = "the newer consumers keep a failed pull, and so a missing right, to themselves"
)]

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use rocketmq_client_rust::{
    AclClientRPCHook, ClientConfig, ClientError, ClientInstanceHandle, ClientOptions, ClientResult,
    ClientRpcHook, ClientRuntime, DefaultMQProducer, DefaultMQPullConsumer, SessionCredentials,
};
use rocketmq_model::common::message::message_queue::MessageQueue;
use rocketmq_runtime::RuntimeContext;
use tokio::sync::OnceCell;

use super::address::Address;
use crate::delivery::brokers::broker::{read_certificates, within_timeout};
use crate::settings::Events;

pub(super) const REQUEST_MS: u64 = 5_000;
/// A broker holds a pull for so long, and looks for those that have ended every 5 s.
const LONG_POLL: Duration = Duration::from_secs(5);
/// Only brokers that may create topics by themselves have this one.
const TEMPLATE_TOPIC: &str = "TBW102";
const NO_PERMISSION: i32 = 16;
const TOPIC_NOT_EXIST: i32 = 17;
const SUBSCRIPTION_GROUP_NOT_EXIST: i32 = 26;

pub(crate) struct RocketMq {
    address: Address,
    config: ClientConfig,
    context: RuntimeContext,
    clients: OnceCell<Clients>,
}

/// They connect when they are used, and again after a failure. After five failed connections to a
/// server, the library leaves it alone for 30 s.
pub(super) struct Clients {
    pub(super) producer: DefaultMQProducer,
    pub(super) consumer: DefaultMQPullConsumer,
    /// For routes and offsets.
    pub(super) instance: ClientInstanceHandle,
}

impl RocketMq {
    pub(crate) fn new(url: &str, settings: &Events) -> anyhow::Result<Self> {
        let (address, mut config) = (Address::parse(url)?, ClientConfig::default());
        config.set_namesrv_addr(address.name_servers.as_str().into());
        config.set_use_tls(address.is_tls);
        // Its default file could turn the check of certificates off.
        let mut tls = config.tls_config().clone();
        tls.config_file.clear();
        config.set_tls_config(tls);
        if let Some(file) = &settings.rocketmq_ca {
            ensure!(address.is_tls, "--rocketmq-ca needs a rocketmqs URL");
            read_certificates(file)?;
            config.set_tls_client_trust_cert_path(file.to_string_lossy());
        }
        let context = RuntimeContext::try_from_current("thumbup")?;
        Ok(Self { address, config, context, clients: OnceCell::new() })
    }

    pub(super) fn group(&self) -> &str {
        &self.address.prefix
    }

    pub(super) fn topic(&self, name: &str) -> String {
        format!("{}_{name}", self.address.prefix)
    }

    pub(super) async fn clients(&self) -> anyhow::Result<&Clients> {
        Ok(self.clients.get_or_try_init(|| self.start()).await?)
    }

    async fn start(&self) -> ClientResult<Clients> {
        let context = self.context.service_context("client");
        let runtime = ClientRuntime::try_new(context, <_>::default(), <_>::default())?;
        let signer = self.address.keys.as_ref().map(|(access, secret)| {
            let keys = SessionCredentials::with_keys(access.as_str(), secret.as_str());
            Arc::new(AclClientRPCHook::new(keys)) as Arc<ClientRpcHook>
        });
        let mut producer = DefaultMQProducer::builder(runtime.clone())
            .client_config(self.config.clone())
            .producer_group(self.group())
            .send_msg_timeout(REQUEST_MS as u32);
        let mut consumer = DefaultMQPullConsumer::builder(runtime.clone())
            .client_options(ClientOptions::legacy(self.config.clone()))
            .consumer_group(self.group())
            .broker_suspend_max_time(LONG_POLL)
            .consumer_timeout_when_suspend(3 * LONG_POLL);
        if let Some(signer) = &signer {
            (producer, consumer) =
                (producer.rpc_hook(signer.clone()), consumer.rpc_hook(signer.clone()));
        }
        let instance =
            ClientInstanceHandle::get_or_create(&runtime, 0, self.config.clone(), signer)?;
        let (mut producer, consumer) = (producer.build(), consumer.build()?);
        instance.start().await?;
        producer.start().await?;
        consumer.start().await?;
        Ok(Clients { producer, consumer, instance })
    }

    /// Those that can be read, or written, in the same order for every host. A missing topic is made with one
    /// queue, where the brokers allow that.
    pub(super) async fn queues(
        &self,
        topic: &str,
        to_write: bool,
    ) -> anyhow::Result<Vec<MessageQueue>> {
        let Clients { producer, consumer, instance } = self.clients().await?;
        let explain = |error| {
            let at = &self.address.name_servers;
            self.explain(&error, &format!("find {topic} at the name server {at}"))
        };
        let exists = async || {
            instance.topic_route(topic, REQUEST_MS).await.map(|it| it.is_some()).map_err(explain)
        };
        if !exists().await? {
            let created =
                producer.clone().create_topic(TEMPLATE_TOPIC, topic, 1, <_>::default()).await;
            ensure!(
                created.is_ok(),
                "no running broker of RocketMQ has the topic {topic}; if they are up, create it with `mqadmin updateTopic`"
            );
            // The broker tells the name servers a moment later.
            let registered = async {
                while !exists().await? {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Ok(())
            };
            within_timeout(registered).await?;
        }
        let queues = match to_write {
            true => producer.clone().fetch_publish_message_queues(topic).await,
            false => consumer.fetch_subscribe_message_queues(topic).await,
        };
        let mut queues = queues.map_err(explain)?;
        ensure!(!queues.is_empty(), "RocketMQ's topic {topic} has no queue that may be used");
        queues.sort();
        Ok(queues)
    }

    /// The library keeps the broker's code, but not its words.
    pub(super) fn explain(&self, error: &ClientError, attempt: &str) -> anyhow::Error {
        let group = self.group();
        let causes = || anyhow::Chain::new(error);
        let code = causes().find_map(|it| it.downcast_ref::<ClientError>()?.broker_response_code());
        let cause = match code {
            Some(NO_PERMISSION) => format!(
                "refused; the access key must be right, and have Pub, Sub and Get on that topic and Sub and Get on the group {group}"
            ),
            Some(TOPIC_NOT_EXIST) => "the broker has no such topic".into(),
            Some(SUBSCRIPTION_GROUP_NOT_EXIST) => {
                format!("there is no group {group}; create it with `mqadmin updateSubGroup`")
            }
            Some(code) => {
                format!("the broker answers with code {code}; is it busy, or its disk full?")
            }
            // Its further lines are a link.
            None => causes()
                .last()
                .and_then(|it| it.to_string().lines().next().map(String::from))
                .unwrap_or_default(),
        };
        anyhow!("RocketMQ: cannot {attempt}: {cause}")
    }
}

pub(super) fn describe(verb: &str, queue: &MessageQueue) -> String {
    format!("{verb} {} on the broker {}", queue.topic(), queue.broker_name())
}
