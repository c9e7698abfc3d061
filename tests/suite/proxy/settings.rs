//! The proxy takes its settings as `serve` does.

use thumbup_tests::{Process, RedisServer, Resp, eventually, free_port, thumbup};

use super::fixture::cached;

#[tokio::test]
async fn a_setting_is_a_flag_a_variable_or_a_key_in_the_file() {
    let (redis, folder) = (RedisServer::start("").await, tempfile::tempdir().unwrap());
    let (url, port) = (redis.url(), free_port());
    let listen = format!("127.0.0.1:{port}");
    let own = format!(
        "url = '{url}'\nlisten = '{listen}'\nmin-rate = 0\nobserve = false\nnever = ['a*', 'b,c']"
    );
    // As the image sets it for the service.
    let inherited = ("THUMBUP_LISTEN", "0.0.0.0:9199");
    let variables = [
        ("THUMBUP_PROXY_URL", &*url),
        ("THUMBUP_PROXY_LISTEN", &listen),
        ("THUMBUP_MIN_RATE", "0"),
        ("THUMBUP_NEVER", r"a*, b\,c"),
    ];
    let flags = [&url, "--listen", &listen, "--min-rate=0", r"--never=a*,b\,c"];
    let of_the_service = "listen = '0.0.0.0:9199'\ndatabase = 'sqlite://x.db'";
    for (file, variables, flags) in
        [(&*own, &[][..], &[][..]), (of_the_service, &variables, &[]), ("", &[], &flags)]
    {
        std::fs::write(folder.path().join("thumbup.toml"), file).unwrap();
        let mut command = thumbup(folder.path());
        command.args(["proxy", "--config=thumbup.toml"]).args(flags);
        command.envs([inherited]).envs(variables.iter().copied());
        let proxy = Process::start(command, folder.path().join(format!("log{}", file.len())));
        eventually("it listens", async || proxy.log().contains(&listen)).await;
        let mut client = Resp::connect(port).await;
        cached(&redis, &mut client, "GET b").await;
        let before = redis.calls("get").await;
        for key in ["a1", "b,c"].repeat(9) {
            client.ask(&format!("GET {key}")).await;
        }
        assert_eq!(redis.calls("get").await, before + 18, "{file}");
    }
}

#[test]
fn a_misspelt_setting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (file, variable, cause) in [
        ("", "THUMBUP_NEVR", "did you mean THUMBUP_NEVER"),
        ("nevr = 'a'", "OTHER", "the settings are allow_remote, dashboard, listen"),
        ("memory = 64", "OTHER", "such as 64MB"),
        ("", "OTHER", "name the Redis"),
    ] {
        std::fs::write(folder.path().join("thumbup.toml"), file).unwrap();
        let mut command = thumbup(folder.path());
        command.args(["proxy", "--config=thumbup.toml", "--listen=127.0.0.1:0"]).env(variable, "a");
        let error = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(error.contains(cause), "{error}");
    }
}
