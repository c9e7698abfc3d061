//! MySQL URLs as providers print them, and what each TLS mode accepts.

use std::path::Path;
use std::process::Output;

use thumbup_tests::{Database, Host, MysqlServer, Proxy, Trap, run};

use crate::security::authority;
use crate::starting::assert_refused;

/// A database that a host has started on, and a user whom it lets in only as `requirement` says.
struct Server {
    url: String,
    database: Database,
}

impl Server {
    async fn start(options: &[String], requirement: &str) -> Self {
        let mut database = Database::Mysql(MysqlServer::start(options).await.into());
        let user = format!("CREATE USER thumbup IDENTIFIED BY 'secret' REQUIRE {requirement}");
        database.query(&user).await;
        database.query("GRANT ALL ON thumbup.* TO thumbup").await;
        drop(Host::start(&[format!("--database={}", database.url())]).await);
        let url = format!("mysql://thumbup:secret@127.0.0.1:{}/thumbup", database.server().port);
        Self { url, database }
    }

    async fn with_certificate(folder: &Path) -> Self {
        let folder = folder.display();
        let options =
            [format!("--ssl-cert={folder}/server.pem"), format!("--ssl-key={folder}/server.key")];
        Self::start(&options, "SSL").await
    }

    async fn check(&self, query: &str, ca: Option<&str>) -> Output {
        let url = format!("--database={}?{query}", self.url);
        run("check", [url].into_iter().chain(ca.map(|ca| format!("--database-ca={ca}")))).await
    }

    async fn accepts(&self, query: &str, ca: Option<&str>) {
        let output = self.check(query, ca).await;
        assert!(output.status.success(), "{query}: {}", String::from_utf8_lossy(&output.stderr));
    }

    async fn refuses(&self, query: &str, ca: Option<&str>, cause: &str) {
        let output = self.check(query, ca).await;
        assert!(!output.status.success(), "{query} is accepted");
        assert_refused(&output, cause);
    }
}

const UNCHECKED: [&str; 8] = [
    "ssl-mode=REQUIRED",
    "sslmode=require",
    "SSL_MODE=required&charset=utf8mb4&reconnect=true",
    "sslaccept=accept_invalid_certs",
    "useSSL=true&requireSSL=false&serverTimezone=UTC",
    "tls=skip-verify&parseTime=True",
    r#"ssl={"rejectUnauthorized":false}"#,
    "require_ssl=true&verify_ca=false",
];

const FULLY_CHECKED: [&str; 9] = [
    "sslMode=VERIFY_IDENTITY",
    "sslmode=verify-full",
    "sslaccept=strict",
    "ssl-mode=REQUIRED&sslaccept=strict",
    "useSSL=true&verifyServerCertificate=true",
    "tls=true",
    "ssl=true",
    r#"ssl={"rejectUnauthorized":true}"#,
    "require_ssl=true",
];

/// The certificate has no subjectAltName, like the one that MySQL generates at its first start.
#[tokio::test]
async fn a_certificate_without_a_host_name_passes_only_where_the_url_allows_it() {
    let ((folder, ours), (_other, theirs)) = (authority(&[]), authority(&[]));
    let server = Server::with_certificate(folder.path()).await;

    for query in UNCHECKED.into_iter().chain(["", "ssl-mode=PREFERRED", "tls=preferred"]) {
        server.accepts(query, None).await;
    }
    for query in ["ssl-mode=VERIFY_CA", "require_ssl=true&ssl-mode=VERIFY_CA"] {
        server.accepts(query, Some(&ours)).await;
        server.refuses(query, Some(&theirs), "invalid peer certificate").await;
        server.refuses(query, None, "needs the CA's file").await;
    }
    for mode in ["", "ssl-mode=PREFERRED&", "ssl-mode=REQUIRED&", "ssl-mode=VERIFY_CA&"] {
        server.accepts(&format!("{mode}ssl-ca={ours}"), None).await;
        server.refuses(&format!("{mode}ssl-ca={theirs}"), None, "invalid peer certificate").await;
    }
    for query in FULLY_CHECKED.into_iter().chain(["", "ssl-mode=REQUIRED", "ssl-mode=PREFERRED"]) {
        server.refuses(query, Some(&ours), "add ssl-mode=VERIFY_CA").await;
    }
    for query in ["ssl-mode=DISABLED", "useSSL=false", "tls=false"] {
        server.refuses(query, None, "Access denied").await;
    }

    let socket = &server.database.query("SELECT @@socket").await[0][0];
    let url = format!("--database=mysql://root@localhost/thumbup?socket={socket}");
    let by_socket = run("check", [url]).await;
    assert!(by_socket.status.success(), "{by_socket:?}");

    let url = format!("--database={}?ssl-mode=VERIFY_CA", server.url);
    let host = Host::start(&[url, format!("--database-ca={ours}")]).await;
    host.create_posts([1]).await;
    assert!(host.like(7, 1).await);
}

#[tokio::test]
async fn a_full_check_needs_a_trusted_authority() {
    let (folder, ca) = authority(&["127.0.0.1"]);
    let server = Server::with_certificate(folder.path()).await;

    for query in FULLY_CHECKED {
        server.accepts(query, Some(&ca)).await;
        server.accepts(&format!("{query}&ssl-ca={ca}"), None).await;
        server.refuses(query, None, "name the server's CA in --database-ca").await;
    }
}

#[tokio::test]
async fn verify_ca_sends_the_servers_name() {
    let (folder, ca) = authority(&["localhost"]);
    let mut server = Server::with_certificate(folder.path()).await;
    let link = Proxy::start(server.database.server().port).await;
    server.url = format!("mysql://thumbup:secret@localhost:{}/thumbup", link.port);
    // Only the handshake has it in the clear.
    link.set_trap("localhost", Trap::Hold);
    let sees_name = async {
        link.sprung().await;
        link.heal();
    };
    tokio::join!(server.accepts("ssl-mode=VERIFY_CA", Some(&ca)), sees_name);
}

#[tokio::test]
async fn only_preferred_goes_on_without_tls() {
    // Left alone, MySQL would generate a certificate.
    let server = Server::start(&["--tls-version=".into()], "NONE").await;

    for query in ["", "ssl-mode=PREFERRED", "ssl-mode=DISABLED", "useSSL=false", "TCP_NODELAY=True"]
    {
        server.accepts(query, None).await;
    }
    for query in UNCHECKED.into_iter().chain(FULLY_CHECKED) {
        server.refuses(query, None, "does not have this capability").await;
    }
}

#[tokio::test]
async fn a_bad_parameter_is_named_and_the_password_is_not() {
    for (url, cause) in [
        ("a:secret@127.0.0.1:1/a?sslmod=REQUIRED", r#"unknown parameter "sslmod""#),
        ("a@127.0.0.1:1/a?password=secret", r#"unknown parameter "password""#),
        ("a:secret@127.0.0.1:1/a?ssl-mode=secret", "VERIFY_CA or VERIFY_IDENTITY"),
        (r#"a@127.0.0.1:1/a?ssl={"key":"secret"}"#, r#"bad value for "ssl""#),
        ("a@127.0.0.1:1/a?tcp_nodelay=secret", r#"bad value for "tcp_nodelay""#),
        ("localhost:1/a?secret@127.0.0.1:1/a", "percent-encode"),
        ("a:secret@127.0.0.1:1/a?ssl-mode=DISABLED&tls=true", "turns TLS off"),
        ("a:secret@127.0.0.1:1/a?ssl-mode=DISABLED&ssl-ca=ca.pem", "turns TLS off"),
        ("a:secret@127.0.0.1:1/a?ssl-ca=absent.pem", "cannot read absent.pem"),
    ] {
        assert_refused(&run("check", [format!("--database=mysql://{url}")]).await, cause);
    }
}

#[tokio::test]
async fn a_server_without_tls_is_not_asked_for_it_on_every_connection() {
    let server = Server::start(&["--tls-version=".into()], "NONE").await;
    let status = async |name: &str| {
        let rows = server.database.query(&format!("SHOW GLOBAL STATUS LIKE '{name}'")).await;
        rows[0][1].parse::<u32>().unwrap()
    };
    let before = status("Aborted_connects").await;
    let host = Host::start(&[format!("--database={}", server.url)]).await;
    futures_util::future::join_all((1..=20).map(|post| host.create_posts([post]))).await;
    assert!(status("Threads_connected").await > 3);
    assert!(status("Aborted_connects").await <= before + 1);
}
