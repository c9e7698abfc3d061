//! Guests: what their token is good for, and the quotas of their address.

use futures_util::future::join_all;
use serde_json::json;
use thumbup_tests::{
    Client, JWT_FLAGS, JWT_SECRET, Kind, Nginx, Reply, Stack, claims, eventually, hs256,
};

const PAGE: &str = "https://blog.example";

async fn from(host: &Client, address: &str, token: Option<&str>, route: &str) -> Reply {
    let (method, path) = route.split_once(' ').unwrap();
    let request = host.anonymous(method, path).header("x-forwarded-for", address);
    Reply::of(token.into_iter().fold(request, |request, it| request.bearer_auth(it))).await
}

async fn guest(host: &Client, address: &str) -> String {
    from(host, address, None, "POST /v1/guests").await.ok()["token"].as_str().unwrap().into()
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, cause: &str) {
    assert!(
        reply.status == status && reply.text().contains(cause),
        "{} {}",
        reply.status,
        reply.text()
    );
}

#[tokio::test]
async fn a_guests_token_is_good_on_every_host_for_the_types_that_take_guests() {
    let stack = Stack::start(Kind::SqliteJournal).await;
    let (mut one, other) = (stack.host_with(&JWT_FLAGS).await, stack.host().await);
    assert_refused(&from(&one, "", None, "POST /v1/guests").await, 403, "no type takes guests");
    one.declare("members", json!({})).await;
    one.declare("poll", json!({"guests": true, "read": "user"})).await;
    one.declare("page", json!({"guests": true})).await;
    let (token, second) = (guest(&other, "").await, guest(&one, "").await);
    let call = async |host: &Client, route: &str| from(host, "", Some(&token), route).await;

    assert_eq!(call(&one, "PUT /v1/reactions/page/a/like").await.ok()["counts"]["like"], 1);
    assert_eq!(call(&other, "PUT /v1/reactions/page/a/like").await.ok()["changed"], false);
    one.restart().await;
    let feed = call(&one, "GET /v1/reactions/page?id=a&include=type").await.ok();
    assert_eq!(feed["items"][0]["mine"], json!(["like"]));
    assert_eq!(feed["type"], json!({"kinds": ["like"], "exclusive": false, "guests": true}));
    assert_eq!(
        from(&one, "", Some(&second), "GET /v1/reactions/page/a").await.ok()["mine"],
        json!([])
    );

    assert_refused(&call(&one, "PUT /v1/reactions/members/a/like").await, 403, "guests");
    assert_eq!(call(&one, "GET /v1/reactions/members/a").await.ok().get("mine"), None);
    assert_eq!(call(&one, "PUT /v1/reactions/poll/a/like").await.ok().get("counts"), None);
    for path in ["reactions/poll/a", "reactions/poll?id=a", "trending/poll"] {
        assert_refused(&call(&one, &format!("GET /v1/{path}")).await, 403, "guest");
    }
    let forged = format!("{}{}", &second[..39], &token[39..]);
    assert_refused(
        &from(&one, "", Some(&forged), "GET /v1/reactions/page/a").await,
        401,
        "not from here",
    );

    // No user can be that guest.
    let id = format!("guest:{}", &token[6..38]);
    let listed = async || {
        one.call("GET", "/v1/reactions/page/a/like").await.ok()["items"][0]["user_id"] == id
    };
    eventually("the guest is listed", listed).await;
    let jwt = hs256(JWT_SECRET, &claims(json!({"sub": id})));
    assert_refused(
        &from(&one, "", Some(&jwt), "GET /v1/reactions/page/a").await,
        401,
        "kept for guests",
    );
}

#[tokio::test]
async fn an_address_has_quotas_across_the_fleet_and_is_not_stored() {
    const HERE: &str = "2001:db8:1:2::7";
    let flags = [
        "--trusted-proxies=127.0.0.1",
        "--new-guests=3",
        "--guests-per-target=2",
        "--new-guest-targets=2",
    ];
    for kind in [Kind::Sqlite, Kind::SqliteJournal] {
        let stack = Stack::start(kind).await;
        let first = stack.host_with(&flags).await;
        let second = if kind.is_journal() { Some(stack.host_with(&flags).await) } else { None };
        let second = second.as_ref().unwrap_or(&first);
        first.declare("page", json!({"guests": true})).await;
        let tokens =
            [guest(&first, HERE).await, guest(second, HERE).await, guest(&first, HERE).await];
        let refused = from(second, "2001:db8:1:2::8", None, "POST /v1/guests").await;
        assert_refused(&refused, 429, "--new-guests");
        assert!((3_000..=3_600).contains(&refused.header("retry-after").parse::<u32>().unwrap()));

        let react = async |host: &Client, guest: usize, method: &str, id: &str| {
            from(
                host,
                HERE,
                Some(&tokens[guest]),
                &format!("{method} /v1/reactions/page/{id}/like"),
            )
            .await
        };
        // One guest can change their mind any number of times.
        for method in ["PUT", "DELETE", "PUT", "DELETE", "PUT"] {
            react(&first, 0, method, "hidden-a").await.ok();
        }
        react(second, 1, "PUT", "hidden-a").await.ok();
        assert_refused(&react(&first, 2, "PUT", "hidden-a").await, 429, "--guests-per-target");
        react(second, 2, "PUT", "hidden-b").await.ok();
        assert_refused(&react(&first, 2, "PUT", "c").await, 429, "--new-guest-targets");
        first.react("ann", "page/d/like", true).await.ok();
        eventually("a target that exists is free", async || {
            react(second, 2, "PUT", "d").await.status == 200
        })
        .await;
        let elsewhere = guest(second, "192.0.2.9").await;
        from(&first, "192.0.2.9", Some(&elsewhere), "PUT /v1/reactions/page/hidden-a/like")
            .await
            .ok();

        let mut stored = stack.database.dump().await;
        if let Some(redis) = &stack.redis {
            stored.extend(redis.dump().await);
            let quotas: Vec<String> = redis.run("KEYS *:quota:*").await;
            assert_eq!(quotas.len(), 2);
            for key in quotas {
                assert!((1..=3_600_000).contains(&redis.run::<i64>(&format!("PTTL {key}")).await));
            }
        }
        for (name, text) in stored.into_iter().chain([("log".into(), first.process.log())]) {
            assert!(!text.contains("2001:db8") && !text.contains("192.0.2"), "{name}");
            assert!(!name.contains("quota") || !text.contains("hidden"), "{name}");
        }
    }
}

#[tokio::test]
async fn without_its_redis_a_host_keeps_the_quotas_by_itself() {
    let mut stack = Stack::start(Kind::SqliteJournal).await;
    let host = stack.host_with(&["--ack=database", "--new-guests=1"]).await;
    host.declare("page", json!({"guests": true})).await;
    stack.redis.as_mut().unwrap().process.kill();
    from(&host, "", Some(&guest(&host, "").await), "PUT /v1/reactions/page/a/like").await.ok();
    assert_refused(&from(&host, "", None, "POST /v1/guests").await, 429, "--new-guests");
}

#[tokio::test]
async fn behind_nginx_only_a_listed_page_writes_and_a_path_keeps_its_slashes() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&[&format!("--cors-origins={PAGE}")]).await;
    host.declare("page", json!({"guests": true})).await;
    let nginx = Nginx::start(host.port).await;
    let token = guest(&nginx.client, "").await;
    let send = async |origin: &str, method: &str, path: &str| {
        Reply::of(nginx.client.anonymous(method, path).header("origin", origin).bearer_auth(&token))
            .await
    };
    for (escaped, id) in [("%2F", "/"), ("%2F2026%2F%2Fcaf%C3%A9%20%252F%2F", "/2026//café %2F/")]
    {
        let path = format!("/v1/reactions/page/{escaped}/like");
        assert_refused(&send("https://other.example", "PUT", &path).await, 403, "--cors-origins");
        assert_eq!(send(PAGE, "PUT", &path).await.ok()["id"], id);
        let feed = send(PAGE, "GET", &format!("/v1/reactions/page?id={escaped}")).await.ok();
        assert_eq!(
            feed["items"][0],
            json!({"type": "page", "id": id, "counts": {"like": 1}, "mine": ["like"]})
        );
    }
    let minted =
        nginx.client.anonymous("POST", "/v1/guests").header("origin", "https://other.example");
    assert_refused(&Reply::of(minted).await, 403, "--cors-origins");
    assert_eq!(nginx.client.call("GET", "/thumbup.js").await.status, 200);
    assert_eq!(nginx.client.call("GET", "/demo/article").await.status, 404);
}

#[tokio::test]
async fn behind_an_untrusted_proxy_the_log_and_each_refusal_name_the_flag() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--new-guests=1", "--address-rate=1"]).await;
    host.declare("page", json!({"guests": true})).await;
    guest(&host, "192.0.2.1").await;
    eventually("it warns", async || host.process.log().contains("--trusted-proxies")).await;
    for flag in ["--new-guests", "--address-rate"] {
        eventually(&format!("{flag} refuses"), async || {
            let reply = from(&host, "192.0.2.2", None, "POST /v1/guests").await;
            assert_refused(&reply, 429, "--trusted-proxies");
            reply.text().contains(flag)
        })
        .await;
    }
}

#[tokio::test]
async fn a_provisional_token_makes_a_guest_with_its_first_reaction_within_the_quota() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--new-guests=1"]).await;
    host.declare("page", json!({"guests": true})).await;
    let call = async |token: &str, route: &str| from(&host, "", Some(token), route).await;
    let (like, read) = ("PUT /v1/reactions/page/a/like", "GET /v1/reactions/page/a");
    let provisional = format!("guest_new_{}", "7".repeat(32));

    let signed = call(&provisional, like).await.ok()["guest_token"].as_str().unwrap().to_owned();
    assert_eq!(call(&provisional, like).await.ok()["guest_token"], signed);
    assert_eq!(call(&provisional, read).await.ok()["mine"], json!(["like"]));
    let again = call(&signed, like).await.ok();
    assert_eq!((&again["changed"], again.get("guest_token")), (&json!(false), None));

    // A guest's id, which lists show, is not its secret.
    let other = format!("guest_new_{}", &signed[6..38]);
    assert_eq!(call(&other, read).await.ok()["mine"], json!([]));
    assert_refused(&call(&other, like).await, 429, "--new-guests");
    let taken_back = call(&other, "DELETE /v1/reactions/page/a/like").await.ok();
    assert_eq!((&taken_back["counts"]["like"], taken_back.get("guest_token")), (&json!(1), None));
    assert_refused(&call("guest_new_short", like).await, 401, "not from here");
}

#[tokio::test]
async fn the_provisional_tokens_of_an_address_share_one_users_rate() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host_with(&["--user-rate=1", "--trusted-proxies=127.0.0.1"]).await;
    host.declare("page", json!({"guests": true})).await;
    let unlike = async |address: &str, number: u32| {
        let token = format!("guest_new_{number:032}");
        from(&host, address, Some(&token), "DELETE /v1/reactions/page/a/like").await
    };

    let replies = join_all((0..40).map(|number| unlike("10.0.0.1", number))).await;
    let refusal = replies.iter().find(|it| it.status != 200).expect("a refusal");
    assert_refused(refusal, 429, "--user-rate");
    unlike("10.0.0.2", 40).await.ok();
}

#[tokio::test]
async fn a_write_that_a_later_round_has_overtaken_is_refused() {
    let stack = Stack::start(Kind::Sqlite).await;
    let host = stack.host().await;
    host.declare("poll", json!({"kinds": ["up", "down"], "exclusive": true, "guests": true})).await;
    let token = guest(&host, "").await;
    let vote = async |path: &str, round: &str| {
        let request = host.anonymous("PUT", &format!("/v1/reactions/poll/{path}"));
        Reply::of(request.bearer_auth(&token).header("x-write-round", round)).await
    };

    vote("a/down", "tab 1").await.ok();
    assert_refused(&vote("a/up", "tab 0").await, 412, "overtaken");
    assert_eq!(vote("a/down", "tab 1").await.ok()["changed"], false);
    assert_eq!(vote("b/up", "tab 0").await.ok()["mine"], json!(["up"]));
    assert_eq!(vote("a/up", "other 0").await.ok()["mine"], json!(["up"]));
    assert_refused(&vote("a/up", "1").await, 400, "X-Write-Round");
}
