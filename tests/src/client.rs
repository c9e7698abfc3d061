//! The HTTP API, as a back end would call it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Method, RequestBuilder};
use serde_json::Value;

pub const KEY: &str = "a-key-for-tests-only";

#[derive(Debug)]
pub struct Reply {
    /// 0 if no reply came.
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub async fn of(request: RequestBuilder) -> Self {
        let reply = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            reqwest::Result::Ok(Self { status, headers, body: response.bytes().await?.into() })
        };
        reply.await.unwrap_or(Self { status: 0, headers: HeaderMap::new(), body: Vec::new() })
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|_| panic!("{}: {}", self.status, self.text()))
    }

    /// The body of a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        self.json()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The cookie that it sets, as `name=value`.
    pub fn cookie(&self) -> &str {
        self.header("set-cookie").split(';').next().unwrap()
    }

    /// `l1`, `l2`, `stale`, `streamed` or `miss`.
    pub fn tier(&self) -> &str {
        self.header("cache-status").rsplit('=').next().unwrap()
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub base: String,
}

fn builder() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "it is the host's, and loopback needs nothing post-quantum")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30))
}

impl Client {
    pub fn new(port: u16) -> Self {
        let http = builder().tls_certs_only([]);
        Self { http: http.build().unwrap(), base: format!("http://127.0.0.1:{port}") }
    }

    /// Trusts only this certificate.
    pub fn with_tls(port: u16, certificate: &rcgen::Certificate) -> Self {
        let http = builder().tls_certs_only([Certificate::from_der(certificate.der()).unwrap()]);
        Self { http: http.build().unwrap(), base: format!("https://127.0.0.1:{port}") }
    }

    pub fn anonymous(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), self.base.clone() + path)
    }

    pub fn with_key(&self, method: &str, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(KEY)
    }

    pub async fn as_user(&self, user: impl ToString, method: &str, path: &str) -> Reply {
        Reply::of(self.with_key(method, path).header("x-user-id", user.to_string().as_bytes()))
            .await
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        Reply::of(self.with_key(method, path).body(body.to_string())).await
    }

    pub async fn declare(&self, name: &str, definition: Value) {
        self.send("PUT", &format!("/v1/types/{name}"), definition).await.ok();
    }

    /// Repeats the request for a job until it is done. `Null` is no body.
    pub async fn finish(&self, method: &str, path: &str, body: Value) {
        crate::eventually(&format!("{method} {path} is done"), async || {
            let body = if body.is_null() { String::new() } else { body.to_string() };
            let reply = Reply::of(self.with_key(method, path).body(body)).await;
            assert!([202, 204, 503].contains(&reply.status), "{}: {}", reply.status, reply.text());
            reply.status == 204
        })
        .await;
    }

    /// `path` is `<type>/<id>/<kind>`, escaped.
    pub async fn react(&self, user: &str, path: &str, on: bool) -> Reply {
        self.as_user(user, if on { "PUT" } else { "DELETE" }, &format!("/v1/reactions/{path}"))
            .await
    }

    /// Returns the cookie, as `name=value`.
    pub async fn log_in(&self, user: i64) -> String {
        let reply =
            Reply::of(self.anonymous("POST", "/v1/login").bearer_auth(crate::token(user))).await;
        assert_eq!(reply.ok()["user_id"], user.to_string());
        reply.cookie().into()
    }

    pub async fn call(&self, method: &str, path: &str) -> Reply {
        Reply::of(self.with_key(method, path)).await
    }

    pub async fn put_post(&self, post: i64, fields: Value) -> Reply {
        self.send("PUT", &format!("/v1/posts/{post}"), fields).await
    }

    pub async fn create_posts(&self, posts: impl IntoIterator<Item = i64>) {
        for post in posts {
            self.put_post(post, serde_json::json!({})).await.ok();
        }
    }

    pub async fn read(&self, post: i64) -> Reply {
        Reply::of(self.anonymous("GET", &format!("/v1/posts/{post}"))).await
    }

    /// Reads the post until L1 answers.
    pub async fn heat(&self, post: i64) {
        crate::eventually("the post is in L1", async || self.read(post).await.tier() == "l1").await;
    }

    pub async fn read_as(&self, user: i64, post: i64) -> Reply {
        self.as_user(user, "GET", &format!("/v1/posts/{post}")).await
    }

    pub async fn set_like(&self, user: i64, post: i64, liked: bool) -> Reply {
        self.as_user(user, if liked { "PUT" } else { "DELETE" }, &format!("/v1/posts/{post}/like"))
            .await
    }

    /// Likes, and returns `changed`.
    pub async fn like(&self, user: i64, post: i64) -> bool {
        self.set_like(user, post, true).await.ok()["changed"].as_bool().unwrap()
    }

    pub async fn unlike(&self, user: i64, post: i64) -> bool {
        self.set_like(user, post, false).await.ok()["changed"].as_bool().unwrap()
    }

    /// Every event after the cursor, and the cursor after those.
    pub async fn feed(&self, mut cursor: String) -> (Vec<Value>, String) {
        let mut events = Vec::new();
        crate::eventually("the feed ends", async || {
            let reply = self.call("GET", &format!("/v1/events?limit=1000&cursor={cursor}")).await;
            reply.status != 503 && {
                let page = reply.ok();
                let items = page["items"].as_array().unwrap();
                cursor = page["next_cursor"].as_str().unwrap().into();
                events.extend_from_slice(items);
                items.len() < 1_000
            }
        })
        .await;
        (events, cursor)
    }

    pub async fn wait_until_ready(&self) {
        crate::eventually("the host is ready", async || {
            self.call("GET", "/readyz").await.status == 200
        })
        .await;
    }

    pub async fn metric(&self, name: &str) -> i64 {
        let text = self.call("GET", "/metrics").await.text();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}
