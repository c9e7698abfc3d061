//! Where Redis's commands have their keys, as `COMMAND INFO` of Redis 8.8 and Valkey 9 tells it.

use std::sync::LazyLock;

use foldhash::HashMap;

use self::KeySpec::{After, AllButLast, At, Counted, From, Streams};
use self::Use::{Delete, Read, Write};

const MAX_NAME_BYTES: usize = 32;

/// What a command does to a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Read,
    Write,
    Delete,
}

/// Argument 0 is the command's name.
#[derive(Clone, Copy)]
enum KeySpec {
    At(usize),
    /// From this argument to the last, in these steps.
    From(usize, usize),
    /// From the first argument to the last but one.
    AllButLast,
    /// This argument says how many follow, in these steps.
    Counted(usize, usize),
    /// The one after this word, if it comes at this argument or later.
    After(&'static str, usize),
    /// The first half of what follows `STREAMS`, at this argument or later.
    Streams(usize),
}

const SCRIPTS: &str = "eval eval_ro evalsha evalsha_ro fcall fcall_ro";

/// The reads whose replies depend on nothing but their keys' values.
const CACHEABLE: &str = "bf.exists bf.mexists bitcount bitfield_ro bitpos exists expiretime geodist geohash geopos \
     georadius_ro georadiusbymember_ro geosearch get getbit getrange hexists hget hgetall hkeys \
     hlen hmget hstrlen hvals json.arrindex json.arrlen json.get json.mget json.objkeys \
     json.objlen json.strlen json.type lcs lindex llen lpos lrange mget pexpiretime scard sdiff \
     sinter sintercard sismember smembers smismember strlen substr sunion type xlen xrange \
     xrevrange zcard zcount zdiff zinter zintercard zlexcount zmscore zrange zrangebylex \
     zrangebyscore zrank zrevrange zrevrangebylex zrevrangebyscore zrevrank zscore zunion";

const TABLE: &[(&[(KeySpec, Use)], &str)] = &[
    (
        &[(At(1), Read)],
        "arcount arget argetrange argrep arinfo arlastitems arlen armget arnext arop arscan bitcount \
         bitfield_ro bitpos digest dump expiretime geodist geohash geopos georadius_ro \
         georadiusbymember_ro geosearch get getbit getrange hexists hexpiretime hget hgetall hkeys \
         hlen hmget hpexpiretime hpttl hrandfield hscan hstrlen httl hvals lindex llen lpos lrange \
         pexpiretime pttl scard sismember smembers smismember sort_ro srandmember sscan strlen substr \
         ttl type vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vsim xlen \
         xpending xrange xrevrange zcard zcount zlexcount zmscore zrandmember zrange zrangebylex \
         zrangebyscore zrank zrevrange zrevrangebylex zrevrangebyscore zrevrank zscan zscore",
    ),
    (
        &[(At(1), Write)],
        "append ardel ardelrange arinsert armset arring arseek arset bitfield decr decrby \
         expire expireat geoadd getex getset hdel hexpire hexpireat hgetdel hgetex \
         hincrby hincrbyfloat hmset hpersist hpexpire hpexpireat hset hsetex hsetnx incr incrby \
         incrbyfloat increx linsert lpop lpush lpushx lrem lset ltrim persist pexpire pexpireat \
         pfadd psetex restore restore-asking rpop rpush rpushx sadd set setbit setex setnx setrange \
         spop srem vadd vrem vsetattr xack xackdel xadd xautoclaim xcfgset xclaim xdel xdelex \
         xidmprecord xnack xsetid xtrim zadd zincrby zpopmax zpopmin zrem zremrangebylex \
         zremrangebyrank zremrangebyscore",
    ),
    (&[(From(1, 1), Read)], "exists mget pfcount sdiff sinter sunion touch watch"),
    (&[(From(1, 1), Delete)], "del unlink"),
    (&[(At(1), Delete)], "delex delifeq getdel move"),
    (&[(At(1), Delete), (At(2), Write)], "rename renamenx"),
    (&[(From(1, 2), Write)], "mset msetnx"),
    (&[(AllButLast, Write)], "blpop brpop bzpopmax bzpopmin"),
    (&[(Counted(1, 1), Read)], "sintercard zdiff zinter zintercard zunion"),
    (&[(Counted(1, 1), Write)], "lmpop zmpop"),
    (&[(Counted(1, 2), Write)], "msetex"),
    (&[(Counted(2, 1), Write)], "blmpop bzmpop"),
    (&[(Counted(2, 1), Read)], SCRIPTS),
    (&[(Streams(1), Read)], "xread"),
    (&[(Streams(4), Write)], "xreadgroup"),
    (&[(At(1), Read), (At(2), Read)], "lcs"),
    (&[(At(1), Read), (At(2), Write)], "copy"),
    (&[(At(1), Write), (At(2), Read)], "geosearchstore zrangestore"),
    (&[(At(1), Write), (At(2), Write)], "blmove brpoplpush lmove rpoplpush smove"),
    (&[(At(1), Write), (From(2, 1), Read)], "pfmerge sdiffstore sinterstore sunionstore"),
    (&[(At(1), Write), (Counted(2, 1), Read)], "zdiffstore zinterstore zunionstore"),
    (&[(At(2), Write), (From(3, 1), Read)], "bitop"),
    (&[(At(1), Read), (After("store", 2), Write)], "sort"),
    (&[(At(1), Read), (After("store", 6), Write), (After("storedist", 6), Write)], "georadius"),
    (
        &[(At(1), Read), (After("store", 5), Write), (After("storedist", 5), Write)],
        "georadiusbymember",
    ),
    (&[(At(2), Read)], "object xinfo"),
    (&[(At(2), Write)], "pfdebug xgroup"),
    (&[(After("usage", 1), Read)], "memory"),
    // MIGRATE moves keys for an operator, and is no part of their traffic.
    (
        &[],
        "acl asking auth bgrewriteaof bgsave client cluster clusterscan command commandlog config \
         dbsize debug discard echo exec failover flushall flushdb function hello hotkeys info keys \
         lastsave latency lolwut migrate module monitor multi pfselftest ping psubscribe psync publish \
         pubsub punsubscribe quit randomkey readonly readwrite replconf replicaof reset role save scan \
         script select shutdown slaveof slowlog spublish ssubscribe subscribe sunsubscribe swapdb sync \
         time trimslots unsubscribe unwatch wait waitaof",
    ),
    // The modules that come with Redis 8.
    (
        &[(At(1), Read)],
        "bf.card bf.exists bf.info bf.mexists cf.count cf.exists cf.info cf.mexists cms.info \
         cms.query json.arrindex json.arrlen json.get json.objkeys json.objlen json.resp json.strlen \
         json.type tdigest.cdf tdigest.max tdigest.min tdigest.quantile tdigest.rank topk.count \
         topk.info topk.list topk.query ts.get ts.info ts.range ts.revrange",
    ),
    (
        &[(At(1), Write)],
        "bf.add bf.insert bf.madd bf.reserve cf.add cf.addnx cf.del cf.insert cf.insertnx cf.reserve \
         cms.incrby json.arrappend json.arrinsert json.arrpop json.arrtrim json.clear json.del \
         json.forget json.merge json.numincrby json.nummultby json.set json.strappend json.toggle \
         tdigest.add tdigest.create topk.add topk.incrby topk.reserve ts.add ts.create ts.decrby \
         ts.del ts.incrby",
    ),
    (&[(AllButLast, Read)], "json.mget"),
    (&[(From(1, 3), Write)], "json.mset ts.madd"),
    (&[], "ft.aggregate ft.cursor ft.info ft.search ts.mget ts.mrange ts.mrevrange"),
];

#[derive(Clone, Copy)]
pub struct Command {
    keys: &'static [(KeySpec, Use)],
    is_script: bool,
    is_cacheable: bool,
}

impl Command {
    /// An unknown command gets no guess, which could take a value for a key.
    pub fn named(name: &[u8]) -> Option<Self> {
        static COMMANDS: LazyLock<HashMap<&[u8], Command>> = LazyLock::new(|| {
            let commands = TABLE.iter().flat_map(|&(keys, names)| {
                names.split(' ').map(move |name| {
                    let is_cacheable = CACHEABLE.split(' ').any(|it| it == name);
                    (name.as_bytes(), Command { keys, is_script: names == SCRIPTS, is_cacheable })
                })
            });
            commands.collect()
        });
        let mut lower = [0; MAX_NAME_BYTES];
        let lower = lower.get_mut(..name.len())?;
        lower.copy_from_slice(name);
        lower.make_ascii_lowercase();
        COMMANDS.get(&*lower).copied()
    }

    pub fn is_script(self) -> bool {
        self.is_script
    }

    /// Whether it only reads, and its reply depends on nothing but its keys' values.
    pub fn is_cacheable(self) -> bool {
        self.is_cacheable
    }

    /// Whether it can name any.
    pub fn has_keys(self) -> bool {
        !self.keys.is_empty()
    }

    /// Whether its one key comes right after its name.
    pub fn has_only_first_key(self) -> bool {
        matches!(self.keys, [(At(1), _)])
    }

    /// Gives each key, and what the command does to it.
    pub fn keys<'a>(self, arguments: &[&'a [u8]], mut each: impl FnMut(&'a [u8], Use)) {
        let from = |first: usize| arguments.get(first..).unwrap_or_default();
        let after = |word: &str, first: usize| {
            let is = |at: usize, word: &str| arguments[at].eq_ignore_ascii_case(word.as_bytes());
            // SORT's patterns can be any word.
            let is_pattern = |at| at > first && (is(at - 1, "by") || is(at - 1, "get"));
            let at = (first..arguments.len()).find(|&at| is(at, word) && !is_pattern(at));
            at.map_or(&[][..], |at| from(at + 1))
        };
        let number = |at: usize| str::from_utf8(arguments.get(at)?).ok()?.parse().ok();
        for &(keys, kind) in self.keys {
            let (candidates, step, most) = match keys {
                At(at) => (from(at), 1, 1),
                From(first, step) => (from(first), step, usize::MAX),
                AllButLast => (from(1), 1, arguments.len().saturating_sub(2)),
                Counted(at, step) => (from(at + 1), step, number(at).unwrap_or(0)),
                After(word, first) => (after(word, first), 1, 1),
                Streams(first) => (after("streams", first), 1, after("streams", first).len() / 2),
            };
            candidates.iter().step_by(step).take(most).for_each(|key| each(key, kind));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cacheable_command_only_reads_and_its_keys_are_known() {
        for name in CACHEABLE.split(' ') {
            let mut uses = Vec::new();
            let args = [name.as_bytes(), b"1", b"key"];
            Command::named(args[0]).unwrap().keys(&args, |_, usage| uses.push(usage));
            assert!(!uses.is_empty() && uses.iter().all(|&it| it == Read), "{name}");
        }
    }
}
