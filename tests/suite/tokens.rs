//! Users' tokens, and keys in files.

use std::fs;
use std::process::Command;

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::json;
use thumbup_tests::{
    Client, JWT_FLAGS, JWT_SECRET, Kind, Reply, Stack, claims, eventually, hs256, run, signed,
    token,
};

use crate::sign_in::signer::Signer;
use crate::starting::{assert_refused, listening};

/// `ok`, or why not.
async fn verdict(host: &Client, token: &str) -> String {
    let reply = Reply::of(host.anonymous("GET", "/v1/me/likes").bearer_auth(token)).await;
    assert!([200, 401].contains(&reply.status), "{}", reply.text());
    reply.json()["detail"].as_str().unwrap_or("ok").into()
}

#[tokio::test]
async fn a_token_needs_the_right_algorithm_signature_and_claims() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&JWT_FLAGS).await;
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let with = |changes| hs256(JWT_SECRET, &claims(changes));
    let mut null_audience = claims(json!({"azp": "likes"}));
    null_audience["aud"] = json!(null);
    let sha512 = ring::hmac::Key::new(ring::hmac::HMAC_SHA512, JWT_SECRET.as_bytes());
    for (token, told) in [
        (with(json!({"sub": 7, "aud": ["other", "likes"], "exp": 4e9 + 0.5})), "ok"),
        (with(json!({"exp": now - 10})), "has expired"),
        (with(json!({"nbf": now + 600})), "not valid yet"),
        (with(json!({"iss": "them"})), "another issuer"),
        (with(json!({"aud": "mail"})), "another audience"),
        (with(json!({"exp": null})), "lacks"),
        (with(json!({"iss": null})), "lacks"),
        (with(json!({"aud": null})), "lacks"),
        (with(json!({"aud": null, "client_id": "likes"})), "ok"),
        (with(json!({"aud": null, "azp": "likes"})), "ok"),
        (with(json!({"client_id": "site", "azp": "site"})), "ok"),
        (with(json!({"aud": null, "azp": "mail"})), "another audience"),
        (with(json!({"aud": null, "client_id": "mail", "azp": "likes"})), "another audience"),
        (with(json!({"aud": "mail", "client_id": "likes", "azp": "likes"})), "another audience"),
        (with(json!({"aud": [], "azp": "likes"})), "another audience"),
        (with(json!({"aud": 7, "azp": "likes"})), "malformed"),
        (hs256(JWT_SECRET, &null_audience), "lacks"),
        (with(json!({"sub": "cron", "client_id": "cron"})), "a program's own"),
        (with(json!({"sub": "cron@clients", "azp": "cron"})), "a program's own"),
        (
            with(json!({"azp": "Cron", "preferred_username": "service-account-cron"})),
            "a program's own",
        ),
        (with(json!({"sub": null})), "no user id"),
        (with(json!({"sub": ""})), "no user id"),
        (with(json!({"more": "x".repeat(8_192)})), "longer than"),
        (hs256("another", &claims(json!({}))), "wrong signature"),
        (signed("none", &claims(json!({})), |_| Vec::new()), "the token"),
        (
            signed("HS512", &claims(json!({})), |it| ring::hmac::sign(&sha512, it).as_ref().into()),
            "algorithm",
        ),
        ("a.b.c".into(), "malformed"),
    ] {
        let verdict = verdict(&host, &token).await;
        assert!(verdict.contains(told), "{told}: {verdict}");
    }

    // One that was accepted still expires, and cannot name another user.
    let brief = with(json!({"exp": std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1}));
    assert_eq!(verdict(&host, &brief).await, "ok");
    eventually("it expires", async || verdict(&host, &brief).await.contains("expired")).await;
    let posing = host.anonymous("GET", "/v1/me/likes").bearer_auth(token(7)).header("x-user-id", 8);
    assert_eq!(Reply::of(posing).await.status, 401);
    assert_eq!(verdict(&*stack.host().await, &token(7)).await, "this host has no key for tokens");
}

#[tokio::test]
async fn the_user_can_be_in_another_claim_and_then_sub_does_not_count() {
    let (stack, claim) = (Stack::start(Kind::Sqlite).await, "https://example.com/id");
    let host = stack.host_with(&[&JWT_FLAGS[..], &["--jwt-user-claim", claim]].concat()).await;
    for id in [json!(42), json!("42")] {
        let token = hs256(JWT_SECRET, &claims(json!({claim: id})));
        let login = Reply::of(host.anonymous("POST", "/v1/login").bearer_auth(token)).await;
        assert_eq!(login.ok()["user_id"], "42");
    }
    assert_eq!(verdict(&host, &token(7)).await, format!("the token has no user id in {claim}"));
}

#[tokio::test]
async fn public_keys_are_rotated_while_the_host_runs() {
    let (stack, folder) = (Stack::start(Kind::Sqlite).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("keys.pem");
    let [old, new] =
        [(); 2].map(|()| rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
    let [old_token, new_token] = [&old, &new].map(|pair| {
        let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let key = EcdsaKeyPair::from_pkcs8(algorithm, &pair.serialize_der(), &random).unwrap();
        signed("ES256", &claims(json!({})), |it| key.sign(&random, it).unwrap().as_ref().into())
    });
    fs::write(&file, old.public_key_pem().replace('\n', "\r\n")).unwrap();
    let flag = format!("--jwt-key-file={}", file.display());
    let host = stack.host_with(&[&flag, "--jwt-algorithm=es256", JWT_FLAGS[1], JWT_FLAGS[2]]).await;
    assert_eq!(verdict(&host, &old_token).await, "ok");
    assert!(verdict(&host, &new_token).await.contains("wrong signature"));
    let confused = hs256(&old.public_key_pem(), &claims(json!({})));
    assert!(verdict(&host, &confused).await.contains("algorithm"));

    fs::write(&file, old.public_key_pem() + &new.public_key_pem()).unwrap();
    eventually("the new key holds", async || verdict(&host, &new_token).await == "ok").await;
    assert_eq!(verdict(&host, &old_token).await, "ok");
    fs::write(&file, new.public_key_pem()).unwrap();
    eventually("the old key is out", async || verdict(&host, &old_token).await != "ok").await;
    fs::write(&file, new.serialize_pem()).unwrap();
    eventually("it warns", async || host.process.log().contains("give the public key")).await;
    assert_eq!(verdict(&host, &new_token).await, "ok");
}

#[tokio::test]
async fn a_token_that_openssl_signed_with_rsa_is_accepted() {
    let (stack, folder) = (Stack::start(Kind::Sqlite).await, tempfile::tempdir().unwrap());
    let openssl = |line: &str| {
        let output = Command::new("openssl").args(line.split(' ')).current_dir(&folder).output();
        Some(output.unwrap()).filter(|it| it.status.success()).unwrap().stdout
    };
    openssl("genrsa -out private.pem 2048");
    openssl("rsa -in private.pem -pubout -out public.pem");
    let token = signed("RS256", &claims(json!({})), |message| {
        fs::write(folder.path().join("message"), message).unwrap();
        openssl("dgst -sha256 -sign private.pem message")
    });
    let flag = format!("--jwt-key-file={}/public.pem", folder.path().display());
    let flags = [&flag, JWT_FLAGS[1], JWT_FLAGS[2], "--jwt-algorithm=RS256"];
    assert_eq!(verdict(&*stack.host_with(&flags).await, &token).await, "ok");

    for (args, cause) in [
        (&flags[..3], "--jwt-key-file needs --jwt-algorithm"),
        (&[&flag, flags[1], flags[2], "--jwt-algorithm=HS256"], "a PEM key needs --jwt-algorithm"),
        (
            &[r#"--jwt-secret={"keys": [{"kty": "EC", "crv": "P-256"}]}"#, flags[1], flags[2]],
            "as PEM",
        ),
        (&["--api-key=a", "--api-key-file=b"], "not both"),
        (&[&flag, flags[1], flags[2], "--jwt-algorithm=ES256"], "does not suit"),
        (&JWT_FLAGS[..2], "need --jwt-audience"),
        (&JWT_FLAGS[1..], "need --jwt-secret"),
        (&["--jwt-secret=short", flags[1], flags[2]], "needs 32 bytes"),
    ] {
        let output = run("serve", [args, &["--listen=127.0.0.1:0"]].concat()).await;
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn api_keys_are_rotated_while_the_host_runs() {
    let folder = tempfile::tempdir().unwrap();
    let write = |text| fs::write(folder.path().join("thumbup.key"), text).unwrap();
    let serve = |flag: &str| {
        let mut serve = thumbup_tests::thumbup(folder.path());
        serve.args(["serve", "--listen=127.0.0.1:0", flag]);
        serve
    };
    let (old, new, comment) =
        ("an-old-key-for-tests", "a-new-key-for-tests", "#a-comment-on-the-keys");
    write(format!("\u{feff}{old}\r\n{comment}\r\n\r\n {new} \r\n"));
    assert_refused(&serve("--edge-key-file=thumbup.key").output().unwrap(), "must differ");
    let (process, host) = listening(serve("--log=info"), &folder).await;
    let holds = async |key| {
        Reply::of(host.anonymous("GET", "/v1/hot").bearer_auth(key)).await.status == 200
    };
    assert!(
        holds(old).await && holds(new).await && !holds(&new[1..]).await && !holds(comment).await
    );
    write(new.into());
    eventually("the old key is out", async || !holds(old).await).await;
    write(format!("{new}\nshort"));
    eventually("it warns", async || process.log().contains("needs 16 bytes")).await;
    assert!(holds(new).await && !holds("short").await);
}

#[tokio::test]
async fn a_weak_key_is_refused_wherever_it_comes_from() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (short, long) = ("fifteen-bytes-1", "sixteen-bytes-12");
    let mixed = write("mixed", &format!("{long}\n{short}"));
    // An address that cannot be used ends a host that has taken the key.
    let start =
        async |command, args: &[&str]| run(command, [args, &["--listen=none"]].concat()).await;
    assert_refused(&start("demo", &["--api-key", short]).await, "needs 16 bytes");
    for role in ["api", "edge", "view"] {
        for flag in [format!("--{role}-key={short}"), format!("--{role}-key-file={mixed}")] {
            assert_refused(&start("serve", &[&flag]).await, "needs 16 bytes");
        }
        assert_refused(&start("serve", &[&format!("--{role}-key={long}")]).await, "cannot listen");
    }
    let weak = Signer::new("rsa:1024");
    for form in ["x509 -in crt", "pkey -in key -pubout", "rsa -in key -RSAPublicKey_out"] {
        let file = write("weak.pem", &weak.pem(form));
        let flags = ["--jwt-key-file", &file, "--jwt-algorithm=RS256", JWT_FLAGS[1], JWT_FLAGS[2]];
        assert_refused(&start("serve", &flags).await, "needs 2,048 bits");
    }
}

#[tokio::test]
async fn the_secrets_in_the_example_settings_are_refused() {
    let example = include_str!("../../deploy/thumbup.toml");
    for name in ["api_key", "edge_key", "view_key", "jwt_secret", "webhook_secret"] {
        let line = example.lines().find(|line| line.starts_with(&format!("#{name} ="))).unwrap();
        let flag = format!("--{}", name.replace('_', "-"));
        let given = format!("{flag}={}", line.split('"').nth(1).unwrap());
        let more: &[&str] = match name {
            "jwt_secret" => &JWT_FLAGS[1..],
            "webhook_secret" => &["--webhook=http://127.0.0.1:1/"],
            _ => &[],
        };
        let output = run("serve", [&[&given, "--listen=127.0.0.1:0"], more].concat()).await;
        assert!(String::from_utf8_lossy(&output.stderr).contains(&flag), "{output:?}");
    }
}

#[tokio::test]
async fn a_half_signed_in_token_is_a_guest_or_nobody() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&[&JWT_FLAGS[..], &["--guests-per-target=1"]].concat()).await;
    host.declare("members", json!({"read": "user"})).await;
    host.declare("page", json!({"guests": true})).await;
    let routes = [
        ("GET", "/v1/reactions/page/a"),
        ("GET", "/v1/reactions/members/a"),
        ("PUT", "/v1/reactions/members/a/like"),
        ("POST", "/v1/login"),
        ("PUT", "/v1/reactions/page/a/like"),
    ];
    let firebase = |provider| json!({"sign_in_provider": provider});
    for (changes, expected) in [
        (json!({"sub": "a", "is_anonymous": true}), [200, 403, 403, 401, 200]),
        (json!({"sub": "b", "firebase": firebase("anonymous")}), [200, 403, 403, 401, 429]),
        (json!({"sub": "c", "sts": "pending"}), [200, 401, 401, 401, 401]),
        (json!({"sub": "a", "is_anonymous": false}), [200; 5]),
        (json!({"sub": "d", "firebase": firebase("password"), "sts": "active"}), [200; 5]),
    ] {
        let (token, mut statuses) = (hs256(JWT_SECRET, &claims(changes.clone())), Vec::new());
        for (method, path) in routes {
            statuses.push(Reply::of(host.anonymous(method, path).bearer_auth(&token)).await.status);
        }
        assert_eq!(statuses, expected, "{changes}");
    }
    // The guest who signed up is still one person.
    assert_eq!(host.react("e", "page/a/like", true).await.ok()["counts"]["like"], 3);

    let (cookie, pending) = (host.log_in(7).await, claims(json!({"sts": "pending"})));
    let with_cookie = |method, path| host.anonymous(method, path).header("cookie", &cookie);
    Reply::of(with_cookie("POST", "/v1/logout").bearer_auth(hs256(JWT_SECRET, &pending))).await;
    assert_eq!(Reply::of(with_cookie("GET", "/v1/me/likes")).await.status, 401);
}

#[tokio::test]
async fn a_secret_may_start_with_a_hash_sign_but_a_comment_is_never_one() {
    let (stack, folder) = (Stack::start(Kind::Sqlite).await, tempfile::tempdir().unwrap());
    let marked = format!("#{JWT_SECRET}");
    let (file, lines) = (folder.path().join("secrets"), format!("{marked}\n{JWT_SECRET}"));
    fs::write(&file, &lines).unwrap();
    for (flag, is_secret) in [
        (format!("--jwt-secret={marked}"), true),
        (format!("--jwt-secret={lines}"), false),
        (format!("--jwt-key-file={}", file.display()), false),
    ] {
        let flags = [&flag, "--jwt-algorithm=HS256", JWT_FLAGS[1], JWT_FLAGS[2]];
        let host = stack.host_with(&flags).await;
        let verdict = verdict(&host, &hs256(&marked, &claims(json!({})))).await;
        assert_eq!(verdict == "ok", is_secret, "{flag}: {verdict}");
    }
}
