//! Where a story is told, and how its time maps onto that place's clock.

use std::time::Duration;

use redis::Value as Resp;
use seckill::Sandbox;
use serde_json::Value;
use testkit::{Answer, Client, Server, now_ms};

/// Stories keep their times this far apart.
const LEEWAY_STORY_MS: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

pub enum Stage {
    Sandbox(Box<Sandbox>),
    Server(Box<Client>, Protocol),
}

pub struct Clock {
    start_ms: u64,
    /// Real milliseconds to a second of the story.
    pace: u64,
    /// How late a server's reading of its clock may be.
    leeway_ms: u64,
    waited_ms: u64,
}

impl Stage {
    pub fn sandbox() -> Self {
        let mut sandbox = Sandbox::new(1);
        sandbox.now_ms = 1_800_000_000_000;
        Self::Sandbox(Box::new(sandbox))
    }

    pub fn server(server: &Server, protocol: Protocol) -> Self {
        let client = match protocol {
            Protocol::Resp2 => Client::resp2(server.port()).expect("a connection"),
            Protocol::Resp3 => server.client(),
        };
        Self::Server(Box::new(client), protocol)
    }

    pub fn protocol(&self) -> Option<Protocol> {
        match self {
            Self::Sandbox(_) => None,
            Self::Server(_, protocol) => Some(*protocol),
        }
    }

    /// Starts story time. The sandbox ignores `pace`, since its time costs nothing.
    pub fn clock(&self, pace: u64) -> Clock {
        let (start_ms, pace, leeway_ms) = match self {
            Self::Sandbox(sandbox) => (sandbox.now_ms, 1000, 1),
            Self::Server(..) => (now_ms(), pace, LEEWAY_STORY_MS * pace / 1000),
        };
        Clock {
            start_ms,
            pace,
            leeway_ms,
            waited_ms: 0,
        }
    }

    pub fn wait(&mut self, clock: &mut Clock, story_ms: u64) {
        let ms = clock.duration_ms(story_ms);
        clock.waited_ms += ms;
        match self {
            Self::Sandbox(sandbox) => sandbox.now_ms += ms,
            // In full from now: a hold that began late must still be over.
            Self::Server(..) => std::thread::sleep(Duration::from_millis(ms + 1)),
        }
    }

    /// Whether the commands took so long that the server's clock is no longer the story's.
    pub fn has_overrun(&self, clock: &Clock) -> bool {
        let limit_ms = clock.start_ms + clock.waited_ms + clock.leeway_ms;
        matches!(self, Self::Server(..)) && now_ms() >= limit_ms
    }

    /// One of the module's commands.
    pub fn call(&mut self, args: &[Vec<u8>]) -> Answer {
        match self {
            Self::Sandbox(sandbox) => sandbox.call(args),
            Self::Server(client, _) => {
                let packed = redis::Cmd::new().arg(args).get_packed_command();
                let reply = client.connection.send_packed_command(&packed);
                let reply = reply.and_then(|()| client.connection.recv_response());
                strictly(reply.expect("the server answers"))
            }
        }
    }

    /// One of Redis's commands. The sandbox has a counterpart to only a few.
    pub fn call_redis(&mut self, args: &[Vec<u8>]) -> Answer {
        let sandbox = match self {
            Self::Sandbox(sandbox) => sandbox,
            Self::Server(client, _) => return client.call_args(args),
        };
        match String::from_utf8_lossy(&args.join(&b' '))
            .split(' ')
            .collect::<Vec<_>>()[..]
        {
            ["DEL", key] => sandbox.delete(key),
            ["COPY", from, to, "REPLACE"] => sandbox.copy(from, to),
            ["CONFIG", "SET", setting, value] => {
                let conditions = &mut sandbox.conditions;
                match setting {
                    "maxmemory" => sandbox.out_of_memory = value != "0",
                    "maxmemory-policy" => sandbox.may_evict = value != "noeviction",
                    "seckill.freeze-new-sales" => conditions.freezes_new_sales = value == "yes",
                    "seckill.min-replicas" => {
                        conditions.replicas_needed = value.parse().unwrap_or(0);
                        conditions.awaits_replicas = conditions.replicas_needed > 0;
                    }
                    other => panic!("the sandbox has no {other}"),
                }
                return Ok("OK".into());
            }
            ref other => panic!("the sandbox has no {other:?}"),
        }
        Ok(1.into())
    }

    /// Takes the sandbox's sales through a snapshot, if anything was written since the last time.
    pub fn reload(&mut self, keys: &[String]) -> Result<(), String> {
        let Self::Sandbox(sandbox) = self else {
            return Ok(());
        };
        if !sandbox.take_replicated().is_empty() {
            for key in keys {
                if let Some(chunks) = sandbox.save(key) {
                    sandbox.restore(key, &chunks)?;
                }
            }
        }
        Ok(())
    }

    /// All that is stored under a key.
    pub fn contents(&mut self, key: &str) -> Option<Vec<u8>> {
        match self {
            Self::Sandbox(sandbox) => sandbox.save(key).map(|chunks| chunks.concat()),
            Self::Server(client, _) => {
                let dump = redis::cmd("DUMP").arg(key).query(&mut client.connection);
                dump.expect("DUMP answers")
            }
        }
    }
}

impl Clock {
    pub fn duration_ms(&self, story_ms: u64) -> u64 {
        story_ms * self.pace / 1000
    }

    pub fn instant_ms(&self, story_ms: u64) -> u64 {
        self.start_ms + self.duration_ms(story_ms)
    }

    pub fn is_at(&self, story_ms: u64, unix_ms: u64) -> bool {
        let instant = self.instant_ms(story_ms);
        (instant..instant + self.leeway_ms).contains(&unix_ms)
    }
}

/// Unlike the kit's client, this lets no simple string pass for a bulk string.
fn strictly(reply: Resp) -> Answer {
    match reply {
        Resp::Nil => Ok(Value::Null),
        Resp::Int(number) => Ok(number.into()),
        Resp::BulkString(bytes) => Ok(String::from_utf8(bytes).expect("UTF-8").into()),
        Resp::Array(list) => list.into_iter().map(strictly).collect(),
        Resp::Map(fields) => (fields.into_iter())
            .map(|(name, value)| {
                let name = strictly(name)?.as_str().unwrap_or("?").to_owned();
                Ok((name, strictly(value)?))
            })
            .collect(),
        Resp::ServerError(error) => {
            let details = error.details().unwrap_or_default();
            Err(format!("{} {details}", error.code()))
        }
        other => Err(format!("(a type that the module never sends: {other:?})")),
    }
}
