use redis::ConnectionLike;
use serde_json::Value;

use crate::{PATIENCE, wait_until};

/// What a server takes in one read. Valkey 9.0 and 9.1.0 never finish a pipeline of which they have
/// read half a command when an earlier one blocks, as a held reply does.
const PIPELINE_BYTES: usize = 16_000;

/// A reply as JSON, or the server's whole error line. A broken connection gives `IO ...`.
pub type Answer = Result<Value, String>;

/// One connection. It speaks RESP3 unless made by [`Client::resp2`], so maps arrive as objects.
pub struct Client {
    pub connection: redis::Connection,
}

impl Client {
    pub fn connect(port: u16) -> redis::RedisResult<Self> {
        Self::open(&format!("redis://127.0.0.1:{port}/?protocol=resp3"))
    }

    pub fn resp2(port: u16) -> redis::RedisResult<Self> {
        Self::open(&format!("redis://127.0.0.1:{port}"))
    }

    fn open(url: &str) -> redis::RedisResult<Self> {
        let connection = redis::Client::open(url)?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { connection })
    }

    /// Sends a command whose arguments are separated by spaces.
    pub fn call(&mut self, line: &str) -> Answer {
        self.call_args(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn call_args(&mut self, args: &[impl AsRef<[u8]>]) -> Answer {
        let reply = self.connection.req_command(&command(args));
        to_json(reply.map_err(|error| format!("IO {error}"))?)
    }

    /// Sends a command without waiting for its answer, which [`Client::receive`] gives.
    pub fn send(&mut self, line: &str) {
        self.send_together(&[line]);
    }

    /// The same for several commands, which arrive in one piece.
    pub fn send_together(&mut self, lines: &[&str]) {
        let pack =
            |line: &&str| command(&Vec::from_iter(line.split_whitespace())).get_packed_command();
        let packed = Vec::from_iter(lines.iter().flat_map(pack));
        self.connection
            .send_packed_command(&packed)
            .expect("the command is sent");
    }

    pub fn receive(&mut self) -> Answer {
        let reply = self.connection.recv_response();
        to_json(reply.map_err(|error| format!("IO {error}"))?)
    }

    /// Sends the lines in pipelines and returns every answer.
    #[must_use = "an answer may be an error or a refusal; see `all_ok`"]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item = String>) -> Vec<Answer> {
        let pack =
            |line: String| command(&Vec::from_iter(line.split_whitespace())).get_packed_command();
        let mut commands = lines.into_iter().map(pack).peekable();
        let mut answers = Vec::new();
        while let Some(mut packed) = commands.next() {
            let mut count = 1;
            while let Some(next) =
                commands.next_if(|next| packed.len() + next.len() <= PIPELINE_BYTES)
            {
                packed.extend(next);
                count += 1;
            }
            let replies = self.connection.req_packed_commands(&packed, 0, count);
            answers.extend(
                replies
                    .expect("the pipeline is answered")
                    .into_iter()
                    .map(to_json),
            );
        }
        answers
    }

    /// The reply to a command that must not be an error. It may be a refusal.
    #[track_caller]
    pub fn reply(&mut self, line: &str) -> Value {
        match self.call(line) {
            Ok(reply) => reply,
            Err(error) => panic!("{line}: {error}"),
        }
    }

    /// The reply to a command that must succeed: no error, and no answer other than `OK`, whether
    /// bare, in details, in a batch or in a transaction.
    #[track_caller]
    pub fn ok(&mut self, line: &str) -> Value {
        let reply = self.reply(line);
        let name = line.trim_start().to_uppercase();
        if name.starts_with("SECKILL.") || name == "EXEC" {
            assert!(!has_failure(&reply), "{line}: {reply}");
        }
        reply
    }

    /// The reply to a command that is sent again for as long as replicas are missing or silent.
    #[track_caller]
    pub fn until_sure(&mut self, line: &str) -> Value {
        let is_unsure =
            |error: &String| error.starts_with("UNSURE") || error.starts_with("NOREPLICAS");
        let mut answer = Ok(Value::Null);
        wait_until("the replicas acknowledge", || {
            answer = self.call(line);
            !answer.as_ref().is_err_and(is_unsure)
        });
        answer.unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    /// Sends the lines in pipelines. Each must succeed, as for [`Client::ok`].
    #[track_caller]
    pub fn all_ok(&mut self, lines: impl IntoIterator<Item = String>) {
        for (index, answer) in self.pipeline(lines).into_iter().enumerate() {
            let is_ok = answer.as_ref().is_ok_and(|reply| !has_failure(reply));
            assert!(is_ok, "command {index}: {answer:?}");
        }
    }

    /// The error of a command that must fail.
    #[track_caller]
    pub fn error(&mut self, line: &str) -> String {
        match self.call(line) {
            Ok(reply) => panic!("{line}: expected an error, got {reply}"),
            Err(error) => error,
        }
    }

    /// The reply to a command that must answer with text.
    #[track_caller]
    pub fn text(&mut self, line: &str) -> String {
        match self.reply(line) {
            Value::String(text) => text,
            other => panic!("{line}: expected text, got {other}"),
        }
    }

    /// One field of `INFO section`; empty when the server does not report it.
    #[track_caller]
    pub fn info(&mut self, section: &str, field: &str) -> String {
        let info = self.text(&format!("INFO {section}"));
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().to_owned()
    }

    pub fn dump(&mut self, key: &str) -> Vec<u8> {
        redis::cmd("DUMP")
            .arg(key)
            .query(&mut self.connection)
            .expect("DUMP gives a payload")
    }

    pub fn restore(&mut self, key: &str, payload: &[u8]) -> Answer {
        self.call_args(&[&b"RESTORE"[..], key.as_bytes(), b"0", payload, b"REPLACE"])
    }
}

fn has_failure(reply: &Value) -> bool {
    let is_answer =
        |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    match reply {
        Value::String(json) if json.starts_with(['{', '[']) => {
            serde_json::from_str(json).is_ok_and(|reply| has_failure(&reply))
        }
        Value::String(text) => is_answer(text) && text != "OK" && text != "QUEUED",
        Value::Array(replies) => replies.iter().any(has_failure),
        Value::Object(fields) => {
            fields.contains_key("error") || fields.get("status").is_some_and(has_failure)
        }
        _ => false,
    }
}

fn command(args: &[impl AsRef<[u8]>]) -> redis::Cmd {
    let mut command = redis::Cmd::new();
    for arg in args {
        command.arg(arg.as_ref());
    }
    command
}

fn to_json(reply: redis::Value) -> Answer {
    use redis::Value as Resp;
    Ok(match reply {
        Resp::Nil => Value::Null,
        Resp::Okay => "OK".into(),
        Resp::Int(number) => number.into(),
        Resp::Double(number) => number.into(),
        Resp::Boolean(flag) => flag.into(),
        Resp::SimpleString(text) | Resp::VerbatimString { text, .. } => text.into(),
        Resp::BulkString(bytes) => String::from_utf8_lossy(&bytes).into(),
        Resp::Array(list) | Resp::Set(list) | Resp::Push { data: list, .. } => {
            // An error inside a list, as EXEC gives, must not hide its neighbours.
            let element =
                |reply| to_json(reply).unwrap_or_else(|e| serde_json::json!({"error": e}));
            list.into_iter().map(element).collect()
        }
        Resp::Map(pairs) => {
            let mut fields = serde_json::Map::new();
            for (name, value) in pairs {
                let name = to_json(name)?;
                let name = name
                    .as_str()
                    .map_or_else(|| name.to_string(), str::to_owned);
                fields.insert(name, to_json(value)?);
            }
            fields.into()
        }
        Resp::ServerError(error) => {
            return Err(format!(
                "{} {}",
                error.code(),
                error.details().unwrap_or_default()
            ));
        }
        other => panic!("unexpected kind of reply: {other:?}"),
    })
}
