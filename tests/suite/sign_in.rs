//! Tokens of an identity provider, whose keys the host fetches.

mod provider;
pub mod signer;

use std::fs;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use serde_json::json;
use thumbup_tests::{
    Client, Host, JWT_FLAGS, KEY, Kind, Process, Reply, Stack, claims, eventually, hs256, run,
    signed, thumbup,
};

use self::provider::Provider;
use self::signer::{Signer, message};
use crate::starting::listening;

const ANN: &str = "0b9f6c1e-5d3a-4c57-9a41-7e2d8f60b3aa";
const OFTEN: &str = "--jwks-refresh=1";
const UNLISTED: &str = "the token is signed with a key that the identity provider does not list";
const UNCHECKED: &str = "cannot be checked just now";

/// `ok`, or why not.
async fn verdict(host: &Client, token: &str) -> String {
    let request = host.anonymous("GET", "/v1/me/reactions?type=post").bearer_auth(token);
    let reply = Reply::of(request).await;
    let verdict = reply.json()["detail"].as_str().unwrap_or("ok").to_owned();
    let refusal = if verdict.contains(UNCHECKED) { 503 } else { 401 };
    assert_eq!(reply.status, if verdict == "ok" { 200 } else { refusal }, "{verdict}");
    verdict
}

/// Its first fetch has ended, so that an early token does not ask for a second.
async fn discovering(stack: &Stack, provider: &Provider, more: &[&str]) -> Host {
    let issuer = format!("--jwt-issuer={}", provider.issuer);
    let host = stack.host_with(&[&[&issuer, JWT_FLAGS[2]], more].concat()).await;
    logs(&host.process, "the identity provider's keys").await;
    host
}

async fn with_keys_at(stack: &Stack, url: &str, more: &[&str]) -> Host {
    let url = format!("--jwks-url={url}");
    stack.host_with(&[&[&url, JWT_FLAGS[1], JWT_FLAGS[2]], more].concat()).await
}

async fn logs(process: &Process, text: &str) {
    eventually(&format!("it logs {text:?}"), async || process.log().contains(text)).await;
}

fn made_up(kid: usize) -> String {
    message(&json!({"alg": "RS256", "kid": format!("made-up-{kid}")})) + ".AAAA"
}

#[tokio::test]
async fn a_user_signs_in_and_reacts_with_only_an_issuer_and_an_audience_set() {
    let (stack, provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "RS256-a").await);
    let token = provider.sign_in(ANN, "likes").await;
    let host = discovering(&stack, &provider, &[]).await;
    host.declare("article", json!({})).await;
    let with_token = |method, path| Reply::of(host.anonymous(method, path).bearer_auth(&token));
    let reacted = with_token("PUT", "/v1/reactions/article/intro/like").await.ok();
    assert_eq!((&reacted["counts"], &reacted["mine"]), (&json!({"like": 1}), &json!(["like"])));
    let users = host.call("GET", "/v1/reactions/article/intro/like").await.ok();
    assert_eq!(users["items"][0]["user_id"], ANN);
    assert_eq!(with_token("POST", "/v1/login").await.ok()["user_id"], ANN);

    let for_mail = provider.sign_in(ANN, "mail").await;
    assert_eq!(verdict(&host, &for_mail).await, "the token is for another audience");
    assert_eq!(provider.requests_for("/jwks"), 1);
}

#[tokio::test]
async fn a_new_key_works_at_once_and_a_withdrawn_one_stops() {
    let (stack, mut provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "RS256-old").await);
    let (seldom, often) =
        (discovering(&stack, &provider, &[]).await, discovering(&stack, &provider, &[OFTEN]).await);
    let old = provider.sign_in(ANN, "likes").await;
    assert_eq!([verdict(&seldom, &old).await, verdict(&often, &old).await], ["ok", "ok"]);

    provider.restart_with("EdDSA-new RS256-old").await;
    let new = provider.sign_in(ANN, "likes").await;
    assert_eq!([verdict(&seldom, &new).await, verdict(&seldom, &old).await], ["ok", "ok"]);

    // This host meets no unknown key until the old one is out, and remembers the token as good.
    assert_eq!(verdict(&often, &old).await, "ok");
    provider.restart_with("EdDSA-new").await;
    eventually("the old key is out", async || verdict(&often, &old).await == UNLISTED).await;
    assert_eq!(verdict(&often, &new).await, "ok");
}

#[tokio::test]
async fn the_last_keys_outlast_an_outage_and_a_host_starts_during_one() {
    let (stack, mut provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "ES256-a").await);
    let running = discovering(&stack, &provider, &[OFTEN]).await;
    running.declare("article", json!({})).await;
    let (seen, unseen) =
        (provider.sign_in(ANN, "likes").await, provider.sign_in("bo", "likes").await);
    assert_eq!(verdict(&running, &seen).await, "ok");

    provider.process.freeze();
    logs(&running.process, "no keys within 5s").await;
    assert_eq!(verdict(&running, &unseen).await, "ok");
    assert!(verdict(&running, &made_up(0)).await.contains(UNCHECKED));

    provider.process.kill();
    let started = discovering(&stack, &provider, &[OFTEN]).await;
    logs(&started.process, "Connection refused").await;
    for (method, path, status) in [
        ("GET", "/v1/reactions/article/intro", 200),
        ("PUT", "/v1/reactions/article/intro/like", 503),
        ("POST", "/v1/login", 503),
    ] {
        let reply = Reply::of(started.anonymous(method, path).bearer_auth(&seen)).await;
        assert_eq!((reply.status, reply.json().get("mine")), (status, None), "{path}");
        assert_eq!(reply.text().contains("identity provider's keys"), status == 503, "{path}");
    }
    provider.restart_with("ES256-a").await;
    eventually("it has the keys", async || verdict(&started, &seen).await == "ok").await;
}

#[tokio::test]
async fn made_up_keys_neither_hammer_the_provider_nor_hold_up_good_tokens() {
    let (stack, mut provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "ES384-old").await);
    let (old, unseen) =
        (provider.sign_in(ANN, "likes").await, provider.sign_in("bo", "likes").await);
    let start = Instant::now();
    let host = discovering(&stack, &provider, &["--address-rate=0"]).await;
    assert_eq!(verdict(&host, &old).await, "ok");
    provider.restart_with("PS256-new ES384-old").await;
    let new = provider.sign_in(ANN, "likes").await;

    // The first wave leaves the fetcher at the start of a rest, which the second must wait out.
    let wave = || join_all((0..100).map(async |kid| verdict(&host, &made_up(kid)).await));
    let (refused, accepted) = tokio::join!(wave(), verdict(&host, &new));
    assert_eq!((refused, &*accepted), (vec![UNLISTED.to_owned(); 100], "ok"));
    let fetches = provider.requests_for("/jwks");
    let good = async { (verdict(&host, &unseen).await, provider.requests_for("/jwks")) };
    assert_eq!(tokio::join!(wave(), good).1, ("ok".into(), fetches));
    let fetches = provider.requests_for("/jwks") as u64;
    assert!((3..=1 + start.elapsed().as_secs() / 5).contains(&fetches), "{fetches}");
}

#[tokio::test]
async fn a_key_has_one_algorithm_and_a_bad_key_spoils_no_other() {
    let (stack, provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "ES256-a").await);
    let [rsa, weak, edwards] = ["rsa:2048", "rsa:1024", "ed25519"].map(Signer::new);
    let secret = "a-secret-of-32-bytes-that-is-published";
    let modulus = rsa.pem("rsa -in key -noout -modulus").trim().replace("Modulus=", "00");
    let byte = |at| u8::from_str_radix(&modulus[at..at + 2], 16).unwrap();
    let padded = URL_SAFE.encode(Vec::from_iter((0..modulus.len()).step_by(2).map(byte)));
    let keys = json!({"keys": [
        {"kid": "padded", "kty": "RSA", "n": padded, "e": "AQAB"},
        7,
        {"kid": "secret", "kty": "oct", "alg": "HS256", "k": URL_SAFE_NO_PAD.encode(secret)},
        {"kid": "short", "kty": "OKP", "crv": "Ed25519", "x": "AAAA"},
        {"kid": "garbled", "kty": "RSA", "n": "!", "e": "AQAB"},
        weak.jwk(json!({"kid": "weak"})),
        rsa.jwk(json!({"kid": "confused", "alg": "HS256"})),
        rsa.jwk(json!({"kid": "leaked", "d": "AAAA"})),
        rsa.jwk(json!({"kid": "sealing", "use": "enc"})),
        rsa.jwk(json!({"kid": "wrapping", "key_ops": ["wrapKey"]})),
        rsa.jwk(json!({"kid": "rsa"})),
        rsa.jwk(json!({"kid": "rsa-512", "alg": "RS512"})),
        edwards.jwk(json!({"kid": "edwards"})),
    ]});
    let url = provider.publish("set", keys);
    let host = with_keys_at(&stack, &url, &[OFTEN]).await;
    let cases = [
        (rsa.token("rsa"), "ok"),
        (rsa.token("padded"), "ok"),
        (edwards.token("edwards"), "ok"),
        (rsa.sign(json!({"alg": "RS256", "cat": "private", "oiat": 1})), "ok"),
        (rsa.sign(json!({"alg": "RS512", "kid": "rsa-512"})), "ok"),
        (rsa.sign(json!({"alg": "RS512", "kid": "rsa"})), "another algorithm"),
        (rsa.token("rsa-512"), "another algorithm"),
        (edwards.token("rsa"), "another algorithm"),
        (hs256(secret, &claims(json!({}))), "another algorithm"),
        (hs256(&rsa.pem("pkey -in key -pubout"), &claims(json!({}))), "another algorithm"),
        (signed("none", &claims(json!({})), |_| Vec::new()), "malformed"),
        (weak.token("rsa"), "wrong signature"),
        (weak.token("weak"), UNLISTED),
        (edwards.token("short"), UNLISTED),
        (rsa.token("confused"), UNLISTED),
        (rsa.token("leaked"), UNLISTED),
        (rsa.token("sealing"), UNLISTED),
        (rsa.token("wrapping"), UNLISTED),
    ];
    let verdicts = join_all(cases.iter().map(|(token, _)| verdict(&host, token))).await;
    for (case, (verdict, (_, told))) in verdicts.iter().zip(&cases).enumerate() {
        assert!(verdict.contains(told), "case {case}: {verdict}");
    }
    logs(&host.process, r#"key "weak": an RSA key needs 2,048 bits"#).await;

    let narrow = with_keys_at(&stack, &url, &[OFTEN, "--jwt-algorithm=EdDSA"]).await;
    assert_eq!(verdict(&narrow, &edwards.token("edwards")).await, "ok");
    assert_eq!(verdict(&narrow, &rsa.token("rsa")).await, UNLISTED);
}

#[tokio::test]
async fn certificates_by_kid_are_kept_through_bad_replies_until_an_empty_set() {
    let (stack, provider) =
        (Stack::start(Kind::Sqlite).await, Provider::start("http", "ES256-a").await);
    let signer = Signer::new("rsa:2048");
    let url = provider.publish("set", json!({"a": signer.certificate(), "b": "nonsense"}));
    let host = with_keys_at(&stack, &format!("{url}?key=hush"), &[OFTEN]).await;
    let token = signer.token("a");
    assert_eq!(verdict(&host, &token).await, "ok");
    for (reply, cause) in [
        ("<html>".to_owned(), "is not JSON"),
        (json!({"error": "later"}).to_string(), "neither a JSON Web Key Set"),
        (json!({"keys": vec![json!({}); 101]}).to_string(), "over 100 keys"),
        (json!({"keys": [], "more": "x".repeat(256 * 1024)}).to_string(), "larger than 256 KiB"),
    ] {
        provider.publish("set", reply);
        logs(&host.process, cause).await;
        assert_eq!(verdict(&host, &token).await, "ok", "{cause}");
    }
    fs::remove_file(provider.folder.path().join("set")).unwrap();
    logs(&host.process, "/files/set: the reply is 404").await;
    assert!(!host.process.log().contains("hush"));
    provider.publish("set", json!({"keys": []}));
    eventually("the key is out", async || verdict(&host, &token).await == UNLISTED).await;
}

#[tokio::test]
async fn keys_come_only_from_the_named_issuer_and_over_checked_https() {
    let (secure, plain) =
        tokio::join!(Provider::start("https", "ES256-a"), Provider::start("http", "ES256-a"));
    let token = secure.sign_in(ANN, "likes").await;
    let [issuer, other] = [&secure.issuer, &plain.issuer];
    let files = format!("{issuer}/files");
    secure.publish(
        "openid-configuration",
        json!({"issuer": files, "jwks_uri": format!("{other}/jwks")}),
    );
    for (ca, issuer, url, cause) in [
        (&secure, issuer, None, None),
        (&secure, issuer, Some("/redirect?to=/jwks".into()), None),
        (&plain, issuer, None, Some("invalid peer certificate")),
        (&secure, &format!("{issuer}/"), None, Some("discovery names the issuer")),
        (&secure, &files, None, Some("bad jwks_uri")),
        (&secure, issuer, Some(format!("/redirect?to={other}/jwks")), Some("bad redirect")),
        (&secure, issuer, Some("/redirect".into()), Some("over 3 redirects")),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut serve = thumbup(folder.path());
        serve.args(["serve", "--listen=127.0.0.1:0", "--api-key", KEY, JWT_FLAGS[2]]);
        serve.args(["--jwt-issuer", issuer]).args(url.map(|it| format!("--jwks-url={issuer}{it}")));
        serve.env("SSL_CERT_FILE", ca.folder.path().join("tls.crt")).env_remove("SSL_CERT_DIR");
        let (process, host) = listening(serve, &folder).await;
        host.wait_until_ready().await;
        let verdict = verdict(&host, &token).await;
        assert!(verdict.contains(cause.map_or("ok", |_| UNCHECKED)), "{cause:?}: {verdict}");
        logs(&process, cause.unwrap_or(r#"keys are ["ES256-a"]"#)).await;
    }
    assert_eq!(plain.requests_for("/jwks"), 0);

    let url = format!("--jwks-url={other}/jwks");
    for (flags, cause) in [
        (&[&url, "--jwt-algorithm=HS256"][..], "a provider's keys are public"),
        (&[&url, JWT_FLAGS[0]], "not both"),
        (&["--jwks-url=keys.json"], "bad --jwks-url: this is not a URL"),
    ] {
        let output =
            run("serve", [flags, &JWT_FLAGS[1..], &["--listen=127.0.0.1:0"]].concat()).await;
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_key_file_takes_certificates_and_ed25519() {
    let (stack, folder) = (Stack::start(Kind::Sqlite).await, tempfile::tempdir().unwrap());
    let [rsa, edwards] = ["rsa:2048", "ed25519"].map(Signer::new);
    rsa.pem("req -new -key key -subj /CN=us -out request");
    for (signer, algorithm, pem) in [
        (&rsa, "RS256", "x509 -in crt"),
        // Without extensions, which OpenSSL 3.0 writes as version 1.
        (&rsa, "RS256", "x509 -req -in request -signkey key"),
        (&rsa, "RS256", "rsa -in key -RSAPublicKey_out"),
        (&edwards, "EdDSA", "x509 -in crt"),
        (&edwards, "eddsa", "pkey -in key -pubout"),
    ] {
        let file = folder.path().join("keys.pem");
        fs::write(&file, signer.pem(pem)).unwrap();
        let file = format!("--jwt-key-file={}", file.display());
        let flags = [&file, "--jwt-algorithm", algorithm, JWT_FLAGS[1], JWT_FLAGS[2]];
        assert_eq!(verdict(&*stack.host_with(&flags).await, &signer.token("any")).await, "ok");
    }
}
