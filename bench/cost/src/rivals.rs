//! The ways of buying, and the built-in commands and Lua scripts that they are held against.

use clap::ValueEnum;
use testkit::Client;

use crate::meter::{
    OK, PIPELINE, SOLD_OUT, array_of, batch_of, measure, named_buy, unnamed_buy, user, user_and_id,
};
use crate::race::{Track, Work};

const BUYERS_WHEN_SOLD_OUT: usize = 10_000;
/// Without pipelining a command takes many times longer, and fewer are enough.
const LONE_COMMANDS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Rival {
    Decr,
    Sadd,
    Buy,
    BuyNamed,
    BuySoldOut,
    Lua,
    FullLua,
    Mbuy,
    MbuyNamed,
    MbuySoldOut,
    BatchedLua,
    Floor,
}

impl Rival {
    pub fn name(self) -> &'static str {
        match self {
            Self::Decr => "DECR",
            Self::Sadd => "SADD",
            Self::Buy => "BUY, unnamed",
            Self::BuyNamed => "BUY, named",
            Self::BuySoldOut => "BUY, sold out",
            Self::Lua => "shortest Lua",
            Self::FullLua => "full Lua",
            Self::Mbuy => "MBUY, unnamed",
            Self::MbuyNamed => "MBUY, named",
            Self::MbuySoldOut => "MBUY, sold out",
            Self::BatchedLua => "batched Lua",
            Self::Floor => "SMISMEMBER of no key",
        }
    }

    /// Makes its keys on the track. Only those that can take a batch heed `batch`.
    pub fn enter(self, track: &Track, users: usize, batch: usize) -> Work<'static> {
        let key = format!("s{}.{batch}", self as u8);
        self.open(track, &key, users);
        let script = |source| load(&mut track.server.client(), source);
        let all = move |n| batch_of(batch, n, user);
        // Those that store nothing cost the same at any count.
        let few = users / 2;
        let mut work = match self {
            Self::Decr => Work::new(users, ":", move |_| format!("DECR {key}")),
            Self::Sadd => Work::new(users, ":1\r", move |n| format!("SADD {key} {}", user(n))),
            Self::Buy => Work::new(users, OK, move |n| unnamed_buy(&key, n)),
            Self::BuyNamed => Work::new(users, OK, move |n| named_buy(&key, n)),
            Self::BuySoldOut => Work::new(few, SOLD_OUT, move |n| unnamed_buy(&key, n)),
            Self::Lua => {
                let hash = script(include_str!("shortest.lua"));
                Work::new(users, ":1\r", move |n| {
                    format!("EVALSHA {hash} 2 {key} {key}b {}", user(n))
                })
            }
            // It is so slow that it gets a smaller sale, which only helps it.
            Self::FullLua => {
                let hash = script(include_str!("full.lua"));
                Work::new(users / 10, ":1\r", move |n| {
                    let keys = format!("{key} {key}b {key}o {key}d {key}e");
                    format!("EVALSHA {hash} 5 {keys} {}", user_and_id(n))
                })
            }
            Self::Mbuy | Self::MbuySoldOut => {
                let reply = if self == Self::Mbuy { OK } else { SOLD_OUT };
                Work::batched(users, batch, &array_of(batch, reply), move |n| {
                    format!("SECKILL.MBUY {key} USERS {}", all(n))
                })
            }
            Self::MbuyNamed => Work::batched(users, batch, &array_of(batch, OK), move |n| {
                format!(
                    "SECKILL.MBUY {key} ORDERS {}",
                    batch_of(batch, n, user_and_id)
                )
            }),
            Self::BatchedLua => {
                let hash = script(include_str!("batched.lua"));
                let reply = format!("${batch}\r\n{}", "1".repeat(batch));
                Work::batched(users, batch, &reply, move |n| {
                    format!("EVALSHA {hash} 2 {key} {key}b {}", all(n))
                })
            }
            Self::Floor => Work::batched(users, batch, &array_of(batch, ":0"), move |n| {
                format!("SMISMEMBER {key} {}", all(n))
            }),
        };
        if track.pipeline == 1 {
            work.commands = work.commands.min(LONE_COMMANDS);
        }
        work
    }

    fn open(self, track: &Track, key: &str, users: usize) {
        let rules = track.rules;
        let stock =
            |rest: &str| track.prepare(&[&format!("SECKILL.STOCK.SET {key} {rest}{rules}")]);
        match self {
            Self::Sadd | Self::Floor => {}
            Self::Decr | Self::Lua | Self::FullLua | Self::BatchedLua => {
                track.prepare(&[&format!("SET {key} {users}")]);
            }
            Self::Buy | Self::Mbuy => stock(&users.to_string()),
            Self::BuyNamed | Self::MbuyNamed => stock(&format!("{users} HOLD 15m")),
            Self::BuySoldOut | Self::MbuySoldOut => {
                stock(&BUYERS_WHEN_SOLD_OUT.to_string());
                let winners = users..users + BUYERS_WHEN_SOLD_OUT;
                measure(&track.server, winners, PIPELINE, OK, |n| {
                    unnamed_buy(key, n)
                });
            }
        }
    }
}

pub fn load(client: &mut Client, source: &str) -> String {
    let hash = client.call_args(&["SCRIPT", "LOAD", source]);
    let hash = hash.expect("the script loads");
    hash.as_str().expect("a hash").to_owned()
}

/// A rival that is quick because it is wrong proves nothing, and the race has only wins.
pub fn check_batched_lua(track: &Track) {
    track.prepare(&["MSET one 7 many 7"]);
    let mut client = track.server.client();
    let single = load(&mut client, include_str!("shortest.lua"));
    let batched = load(&mut client, include_str!("batched.lua"));
    for users in ["a b", "c a c", "a b", "d b e d", "e f f g h", "a i"] {
        let buy = |user| {
            client
                .ok(&format!("EVALSHA {single} 2 one one-b {user}"))
                .to_string()
        };
        let answers: String = users.split(' ').map(buy).collect();
        let batch = format!("EVALSHA {batched} 2 many many-b {users}");
        assert_eq!(client.text(&batch), answers, "{users}");
    }
}
