//! The rules of L2's leases, in its script on a real Redis. A lease is aged by shortening its TTL.

use thumbup_tests::RedisServer;

const SCRIPT: &str = concat!(
    "local slots, history = KEYS, 'history'\n",
    include_str!("../../host/backends/src/l2/l2.lua")
);
/// Far longer than a host's, so that no real time that passes makes a difference.
const LEASE_MS: i64 = 5_000_000;
const TAKE_OVER_MS: i64 = 500_000;
const LEASED: &str = "?";
const WAIT: &str = "";

struct Slot(RedisServer);

impl Slot {
    async fn new() -> Self {
        Self(RedisServer::start("").await)
    }

    async fn call(&self, operation: &str, args: &[&str]) -> Option<Vec<String>> {
        let call = ["EVAL", SCRIPT, "1", "slot", operation, "deployment"];
        self.0.try_args(&[&call, args].concat()).await.unwrap()
    }

    async fn read(&self, lease: &str) -> String {
        let args = [lease, &LEASE_MS.to_string(), &TAKE_OVER_MS.to_string()];
        self.call("read", &args).await.unwrap().remove(0)
    }

    async fn fill(&self, lease: &str, value: &str) {
        self.call("fill", &[lease, value, "5000000"]).await;
    }

    async fn age(&self, ms: i64) {
        let left = self.0.run::<i64>("PTTL slot").await - ms;
        assert!(self.0.run::<bool>(&format!("PEXPIRE slot {left}")).await);
    }
}

#[tokio::test]
async fn one_reader_gets_the_lease_and_only_it_can_fill() {
    let slot = Slot::new().await;
    assert_eq!([slot.read("a").await, slot.read("b").await], [LEASED, WAIT]);
    slot.fill("b", "unleased").await;
    assert_eq!(slot.read("b").await, WAIT);
    slot.fill("a", "first").await;
    slot.fill("a", "again").await;
    assert_eq!(slot.read("b").await, "=first");
}

#[tokio::test]
async fn an_old_lease_is_taken_over_by_one_reader_and_either_holder_may_fill() {
    let slot = Slot::new().await;
    for (first, second) in [("a", "b"), ("b", "a")] {
        assert_eq!(slot.read("a").await, LEASED);
        slot.age(TAKE_OVER_MS / 2).await;
        assert_eq!(slot.read("b").await, WAIT);
        slot.age(TAKE_OVER_MS / 2).await;
        assert_eq!([slot.read("b").await, slot.read("c").await], [LEASED, WAIT]);
        slot.fill(first, first).await;
        slot.fill(second, second).await;
        assert_eq!(slot.read("c").await, format!("={first}"));
        slot.0.run::<()>("DEL slot").await;
    }
}

#[tokio::test]
async fn only_the_last_five_leases_stay_good_and_none_past_its_lifetime() {
    let slot = Slot::new().await;
    for lease in ["a", "b", "c", "d", "e", "f"] {
        assert_eq!(slot.read(lease).await, LEASED);
        slot.age(TAKE_OVER_MS).await;
    }
    slot.fill("a", "sixth last").await;
    slot.fill("b", "fifth last").await;
    assert_eq!(slot.read("g").await, "=fifth last");

    slot.0.run::<()>("DEL slot").await;
    assert_eq!(slot.read("a").await, LEASED);
    slot.age(LEASE_MS).await;
    slot.fill("a", "too late").await;
    assert_eq!(slot.read("b").await, LEASED);
}

#[tokio::test]
async fn a_holder_that_gives_up_frees_the_slot_unless_another_is_loading() {
    let slot = Slot::new().await;
    assert_eq!(slot.read("a").await, LEASED);
    slot.fill("a", "").await;
    assert_eq!(slot.read("b").await, LEASED);
    slot.age(TAKE_OVER_MS).await;
    assert_eq!(slot.read("c").await, LEASED);
    slot.fill("b", "").await;
    slot.fill("c", "loaded").await;
    assert_eq!(slot.read("d").await, "=loaded");
}

#[tokio::test]
async fn every_write_destroys_the_lease() {
    let slot = Slot::new().await;
    let writes: [(_, &[_], _); 3] = [
        ("drop", &["channel", "news"], LEASED),
        ("overwrite", &["channel", "news", "5000000", "new"], "=new"),
        ("hold", &["5000000"], "!"),
    ];
    for (write, args, afterwards) in writes {
        assert_eq!(slot.read("a").await, LEASED);
        slot.call(write, args).await;
        slot.fill("a", "old").await;
        assert_eq!(slot.read("b").await, afterwards, "{write}");
        slot.0.run::<()>("DEL slot").await;
    }
}
