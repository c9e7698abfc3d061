//! URLs as providers print them, against a server that demands TLS and a password.

use std::fs;
use std::process::Command;

use thumbup_tests::{Host, PostgresServer, free_port, run};

use crate::security::authority;
use crate::starting::assert_refused;

/// `Ok` if `check` works with these arguments, and else the cause that it must name.
async fn expect(args: &str, outcome: Result<(), &str>) {
    let output = run("check", format!("--database={args}").split(' ')).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.success(), outcome.is_ok(), "{args}: {said}");
    outcome.unwrap_or_else(|cause| assert_refused(&output, cause));
}

async fn started() -> PostgresServer {
    let server = PostgresServer::start(&[]).await;
    drop(Host::start(&[format!("--database={}", PostgresServer::app_url(server.port))]).await);
    server
}

async fn demand_tls(server: &mut PostgresServer, certificate: &[u8], key: &[u8]) {
    server.write("server.crt", certificate);
    server.write("server.key", key);
    server.write("postgresql.auto.conf", "ssl = on");
    server.write("pg_hba.conf", "local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256");
    server.crash().await;
}

#[tokio::test]
async fn each_sslmode_checks_what_libpq_checks() {
    let ((folder, ours), (_other, theirs)) = (authority(&["localhost"]), authority(&["localhost"]));
    let mut server = started().await;
    let [named, unnamed] = ["localhost", "127.0.0.1"]
        .map(|host| format!("postgresql://app:secret@{host}:{}/thumbup", server.port));
    expect(&format!("{named}?sslmode=require"), Err("does not support TLS")).await;
    expect(&format!("{named}?channel_binding=require"), Err("channel binding")).await;
    expect(&format!("{named}?sslmode=prefer&ssl=true"), Err("does not support TLS")).await;
    expect(&format!("{named}?require_auth=scram-sha-256"), Err("the server's method, none")).await;

    let read = |name| fs::read(folder.path().join(name)).unwrap();
    demand_tls(&mut server, &read("server.pem"), &read("server.key")).await;
    let socket = format!("host={}&port={}", server.folder().display(), server.port);
    for (args, outcome) in [
        (unnamed.clone(), Ok(())),
        (format!("{unnamed}?sslmode=require&channel_binding=require"), Ok(())),
        (format!("{unnamed}?ssl=true&schema=public&connection_limit=1"), Ok(())),
        (format!("{unnamed}?sslmode=verify-ca&sslrootcert={ours}"), Ok(())),
        (format!("{unnamed}?sslmode=verify-ca --database-ca={ours}"), Ok(())),
        (format!("{named}?sslmode=verify-full&sslrootcert={ours}&channel_binding=require"), Ok(())),
        (format!("{named} --database-ca={ours}"), Ok(())),
        (format!("postgres://app@/thumbup?{socket}&sslmode=require"), Ok(())),
        (
            format!("{unnamed}?sslmode=allow&sslcompression=0&workaround=supabase-pooler.vercel"),
            Ok(()),
        ),
        (format!("{unnamed}?sslaccept=accept_invalid_certs"), Ok(())),
        (format!("{named}?sslaccept=strict&sslcert={ours}"), Ok(())),
        (format!("{unnamed}?sslaccept=strict&sslrootcert={ours}"), Err("not valid for name")),
        (format!("{named}?sslaccept=strict&sslmode=require"), Err("name the server's CA")),
        (format!("{unnamed}?require_auth=scram-sha-256&ssl_min_protocol_version=TLSv1.3"), Ok(())),
        (format!("{unnamed}?require_auth=!password,!md5,!none"), Ok(())),
        (format!("{unnamed}?require_auth=md5"), Err("the server's method, scram-sha-256")),
        (format!("{unnamed}?sslmode=disable"), Err("no encryption")),
        (format!("{unnamed}?sslmode=verify-full&sslrootcert={ours}"), Err("use sslmode=verify-ca")),
        (format!("{unnamed} --database-ca={ours}"), Err("use sslmode=verify-ca")),
        (format!("{named}?sslmode=verify-full"), Err("name the server's CA")),
        (format!("{named}?sslrootcert=system"), Err("name the server's CA")),
        (format!("{named}?sslmode=require&sslrootcert={theirs}"), Err("invalid peer certificate")),
        (format!("{named}?sslrootcert=/missing.pem"), Err("cannot read /missing.pem")),
        (named.replace("secret", "not-secret"), Err("password authentication failed")),
        (format!("{named}s"), Err("\"thumbups\" does not exist")),
    ] {
        expect(&args, outcome).await;
    }
}

#[tokio::test]
async fn prefer_and_allow_go_without_tls_only_where_the_url_asks_for_no_more() {
    let ((folder, _), mut server) = (authority(&["localhost"]), started().await);
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    server.write("server.crt", read("server.pem"));
    server.write("server.key", read("server.key"));
    server.write("postgresql.auto.conf", "ssl = on\nssl_max_protocol_version = 'TLSv1.2'");
    server.write("pg_hba.conf", "local all all trust\nhostnossl all all 127.0.0.1/32 password");
    server.crash().await;
    let url = format!("postgres://app:secret@127.0.0.1:{}/thumbup", server.port);
    for (query, outcome) in [
        ("", Ok(())),
        ("sslmode=allow", Ok(())),
        ("sslmode=prefer&require_auth=password", Ok(())),
        ("sslmode=require", Err("SSL encryption")),
        ("ssl_min_protocol_version=TLSv1.3", Err("ProtocolVersion")),
    ] {
        expect(&format!("{url}?{query}"), outcome).await;
    }
    expect(&format!("{url}?require_auth=scram-sha-256"), Err("the server's method, password"))
        .await;

    server.write("postgresql.auto.conf", "ssl = on\nssl_min_protocol_version = 'TLSv1.3'");
    server.crash().await;
    expect(&format!("{url}?ssl_max_protocol_version=TLSv1.2"), Ok(())).await;
}

/// `root.crt` is its own CA, and `old.crt` is X.509 version 1.
#[tokio::test]
async fn certificates_that_the_postgresql_manual_makes_work_for_server_and_client() {
    let (mut server, folder) = (started().await, tempfile::tempdir().unwrap());
    let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    for line in [
        format!("req -x509 {key} -subj /CN=app -keyout root.key -out root.crt"),
        format!("req -new {key} -subj /CN=db -keyout old.key -out old.csr"),
        "x509 -req -in old.csr -CA root.crt -CAkey root.key -CAcreateserial -out old.crt".into(),
    ] {
        let made = Command::new("openssl").args(line.split(' ')).current_dir(&folder).output();
        assert!(made.unwrap().status.success(), "{line}");
    }
    let (read, path) =
        (|name| fs::read(folder.path().join(name)).unwrap(), folder.path().display());
    let url = format!("postgres://app:secret@127.0.0.1:{}/thumbup", server.port);
    demand_tls(&mut server, &read("old.crt"), &read("old.key")).await;
    expect(&format!("{url}?sslmode=require&channel_binding=require"), Ok(())).await;
    demand_tls(&mut server, &read("root.crt"), &read("root.key")).await;
    expect(&format!("{url}?sslmode=verify-ca&sslrootcert={path}/root.crt"), Ok(())).await;

    server.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'server.crt'");
    server.write("pg_hba.conf", "local all all trust\nhostssl all all 127.0.0.1/32 cert");
    server.crash().await;
    expect(&url, Err("requires a valid client certificate")).await;
    expect(&format!("{url}?sslcert={path}/root.crt&sslkey={path}/root.key"), Ok(())).await;
}

#[tokio::test]
async fn of_several_servers_the_primary_is_used_and_a_standby_alone_is_refused() {
    let primary = started().await;
    let standby = primary.add_standby().await;
    let hosts = [free_port(), standby.port, primary.port].map(|port| format!("127.0.0.1:{port}"));
    let host =
        Host::start(&[format!("--database=postgres://app@{}/thumbup", hosts.join(","))]).await;
    host.create_posts([1]).await;
    assert!(host.like(7, 1).await);

    let url = format!("--database={}", PostgresServer::app_url(standby.port));
    assert_refused(&run("serve", [&url, "--listen=127.0.0.1:0"]).await, "is read-only");
}
