//! TLS, and the least rights that the manual lists.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::TempDir;
use thumbup_tests::{
    Database, Host, JWT_FLAGS, MysqlServer, RedisServer, Reply, eventually, free_port, run,
};

use crate::starting::assert_refused;

const MANUAL: &str = include_str!("../../docs/reference/operations.md");

/// The manual's line that starts with this.
pub fn documented(start: &str) -> &'static str {
    MANUAL.lines().find(|line| line.starts_with(start)).unwrap()
}

/// Writes `ca.pem`, and `server.pem` and `server.key` for these hosts.
pub fn certify(folder: &Path, hosts: &[&str]) {
    let mut ca = rcgen::CertificateParams::default();
    ca.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    ca.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
    let ca = rcgen::CertifiedIssuer::self_signed(ca, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let hosts: Vec<_> = hosts.iter().map(|&host| host.into()).collect();
    let server = rcgen::CertificateParams::new(hosts).unwrap().signed_by(&key, &ca).unwrap();
    for (name, pem) in
        [("ca.pem", ca.pem()), ("server.pem", server.pem()), ("server.key", key.serialize_pem())]
    {
        fs::write(folder.join(name), pem).unwrap();
    }
}

/// A folder of certificates, and the path of its CA's.
pub fn authority(hosts: &[&str]) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    certify(folder.path(), hosts);
    let ca = format!("{}/ca.pem", folder.path().display());
    (folder, ca)
}

#[tokio::test]
async fn the_least_rights_suffice_over_tls_and_another_ca_is_refused() {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    certify(ours.path(), &["127.0.0.1"]);
    certify(theirs.path(), &["127.0.0.1"]);
    let (ours, theirs, tls_port) = (ours.path().display(), theirs.path().display(), free_port());

    let redis = RedisServer::start(&format!(
        "tls-port {tls_port}\ntls-cert-file {ours}/server.pem\ntls-key-file {ours}/server.key\ntls-auth-clients no"
    ))
    .await;
    redis
        .run::<()>(
            &documented("ACL SETUSER")
                .replace("PASSWORD", "p@ss/secret")
                .replace("thumb:", "app.a:"),
        )
        .await;
    let mut options =
        ["--log-bin=log", "--binlog-format=ROW", "--server-id=1"].map(String::from).to_vec();
    options
        .extend([format!("--ssl-cert={ours}/server.pem"), format!("--ssl-key={ours}/server.key")]);
    let mut database = Database::Mysql(MysqlServer::start(&options).await.into());
    database.query("CREATE USER thumbup IDENTIFIED BY 'p@ss/secret' REQUIRE SSL").await;
    database.query(documented("GRANT SELECT")).await;
    database.query(documented("GRANT CREATE")).await;

    let login = "thumbup:p%40ss%2Fsecret@127.0.0.1";
    let args = [
        format!("--database=mysql://{login}:{}/thumbup", database.server().port),
        format!("--database-ca={ours}/ca.pem"),
        format!("--redis=rediss://{login}:{tls_port}/3"),
        format!("--redis-ca={ours}/ca.pem"),
        "--redis-prefix=app.a".into(),
        "--ack=journal".into(),
    ];
    let with = async |command, more: &[&str]| {
        run(command, args.iter().map(String::as_str).chain(more.iter().copied())).await
    };
    drop(Host::start(&args).await);
    // Only a migration needs these.
    database
        .query(&documented("GRANT CREATE").replace("GRANT", "REVOKE").replace(" TO ", " FROM "))
        .await;

    let following = ["--listen=127.0.0.1:0", "--binlog"];
    assert_refused(&with("serve", &following).await, "Access denied");
    database.query(documented("GRANT REPLICATION")).await;

    let host =
        Host::start(&[&args[..], &["--binlog".into()], &JWT_FLAGS.map(String::from)].concat())
            .await;
    host.create_posts([1, 2]).await;
    assert!(
        host.like(1, 1).await
            && host.like(1, 2).await
            && host.like(2, 1).await
            && host.unlike(2, 1).await
    );
    assert_eq!(host.call("DELETE", "/v1/posts/2").await.status, 204);
    database.expect_rows(1).await;
    host.put_post(1, json!({"title": "a"})).await.ok();
    eventually("L2 answers", async || host.read(3).await.tier() == "l2").await;
    assert_eq!(host.read_as(1, 1).await.ok()["liked"], true);
    host.call("PUT", "/v1/hot/post:1/pin").await.ok();
    host.call("GET", "/v1/hot").await.ok();
    let logout = host.anonymous("POST", "/v1/logout").header("cookie", host.log_in(1).await);
    assert_eq!(Reply::of(logout).await.status, 204);
    assert!(with("check", &["--repair"]).await.status.success());

    for (arg, cause) in [
        (format!("--database-ca={theirs}/ca.pem"), "certificate"),
        (format!("--redis-ca={theirs}/ca.pem"), "certificate"),
        (format!("--redis=rediss://thumbup:secret@127.0.0.1:{tls_port}/3"), "WRONGPASS"),
    ] {
        assert_refused(&with("check", &[&arg]).await, cause);
    }
    assert!(!host.process.log().contains("WARN"), "{}", host.process.log());
    assert!(with("switch", &["--ack=database"]).await.status.success());

    let denied: Vec<redis::Value> = redis.run("ACL LOG").await;
    assert!(denied.iter().all(|entry| format!("{entry:?}").contains("auth")), "{denied:?}");
    assert!(redis.info("db3").await.starts_with("keys=") && redis.info("db0").await.is_empty());
}
