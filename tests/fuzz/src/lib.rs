//! What the fuzzers run. `fuzz/` runs it with coverage, and this crate's test in a quick seeded form.
//!
//! Refusing an input is always right. Whatever is accepted must leave a sale that passes the audit.

mod audit;
mod seeds;
mod table;

use std::fs;

use seckill::Sandbox;
use serde_json::Value;

use audit::{assert_sound, assert_stays_sound, log};

const KEY: &str = "sale";
/// Neither is ever part of UTF-8, so an argument can hold any text, spaces and line breaks too.
const END_OF_COMMAND: u8 = 0xff;
const END_OF_ARGUMENT: u8 = 0xfe;
/// Effects and chunks are binary, so it takes more than a byte to part them.
const END_OF_PART: &[u8] = b"\xffPART\xff";

pub struct Target {
    pub name: &'static str,
    /// Panics on a fault, and otherwise says whether all of the input was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const ARGUMENTS: Target = Target {
    name: "arguments",
    run: run_commands,
    seeds: seeds::scripts,
};
pub const EFFECT: Target = Target {
    name: "effect",
    run: apply_effects,
    seeds: seeds::effects,
};
pub const SNAPSHOT: Target = Target {
    name: "snapshot",
    run: load_chunks,
    seeds: seeds::snapshots,
};
pub const OLD_SNAPSHOT: Target = Target {
    name: "old_snapshot",
    run: load_chunks,
    seeds: seeds::old_snapshots,
};
pub const SHEET: Target = Target {
    name: "sheet",
    run: table::read_every_way,
    seeds: table::files,
};

impl Target {
    /// Into the folder that `cargo fuzz` reads.
    pub fn write_seeds(&self) {
        let corpus = format!(
            "{}/../../fuzz/corpus/{}",
            env!("CARGO_MANIFEST_DIR"),
            self.name
        );
        fs::create_dir_all(&corpus).expect("the corpus has a folder");
        for (index, seed) in (self.seeds)().iter().enumerate() {
            fs::write(format!("{corpus}/seed-{index}"), seed).expect("the seed is written");
        }
    }
}

/// Commands without their prefix and key. An empty one lets a minute pass, and the argument `$`
/// is the cursor at the end of the log, which no fuzzer would guess.
fn perform(sandbox: &mut Sandbox, command: &[u8]) -> Result<Value, String> {
    if command.is_empty() {
        sandbox.now_ms += 60_000;
        return Ok(Value::Null);
    }
    let mut args: Vec<_> = command.split(|&byte| byte == END_OF_ARGUMENT).collect();
    let end = args.contains(&&b"$"[..]).then(|| log(sandbox).1);
    for arg in args.iter_mut().filter(|arg| **arg == b"$") {
        *arg = end.as_deref().unwrap_or_default().as_bytes();
    }
    let name = [b"SECKILL.", args[0]].concat();
    args.splice(..1, [&name, KEY.as_bytes()]);
    sandbox.call(&args)
}

fn run_commands(input: &[u8]) -> bool {
    let (mut primary, mut replica) = (Sandbox::new(1), Sandbox::new(2));
    let mut is_accepted = true;
    for command in input.split(|&byte| byte == END_OF_COMMAND) {
        let reply = perform(&mut primary, command);
        let effects = primary.take_replicated();
        if let Err(error) = reply {
            is_accepted = false;
            assert_is_an_error_line(&error);
            if !effects.is_empty() {
                let news = log(&mut primary).0.split_off(log(&mut replica).0.len());
                let is_upkeep = |it: &Value| it["type"] == "expired" || it["from"] == "waiting";
                assert!(news.iter().all(is_upkeep), "{error} logged {news:?}");
            }
        }
        for effect in effects {
            replica
                .feed(&effect)
                .expect("the replica takes its primary's effect");
        }
    }
    assert_eq!(replica.save(KEY), primary.save(KEY), "the replica differs");
    assert_sound(&mut primary);
    is_accepted
}

/// A line break in an error would end it early, and pass the caller's text off as another reply.
fn assert_is_an_error_line(error: &str) {
    let has_code = ["ERR ", "DIVERGED ", "TRIMMED ", "TRYAGAIN "]
        .iter()
        .any(|code| error.starts_with(code));
    assert!(has_code && !error.contains(char::is_control), "{error:?}");
}

fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(end) = input
        .windows(END_OF_PART.len())
        .position(|bytes| bytes == END_OF_PART)
    {
        parts.push(&input[..end]);
        input = &input[end + END_OF_PART.len()..];
    }
    parts.push(input);
    parts
}

/// Gives whether the sale came out whole. One that did not must refuse to sell.
fn feed(sandbox: &mut Sandbox, command: &str, payloads: &[impl AsRef<[u8]>]) -> bool {
    let mut has_failed = false;
    for payload in payloads {
        let reply = sandbox.feed(&[command.as_bytes(), KEY.as_bytes(), payload.as_ref()]);
        has_failed |= reply
            .inspect_err(|error| assert_is_an_error_line(error))
            .is_err();
    }
    let is_whole = assert_stays_sound(sandbox);
    assert!(
        !(has_failed && is_whole),
        "the sale sells after a failed {command}"
    );
    is_whole
}

fn apply_effects(input: &[u8]) -> bool {
    feed(&mut Sandbox::new(3), "SECKILL.APPLY", &parts(input))
}

/// Chunks without their checksums, which no fuzzer would guess. They go in both ways: as from an
/// RDB file or `RESTORE`, and as from a rewritten AOF.
fn load_chunks(input: &[u8]) -> bool {
    let seal = |body: &[u8]| [body, &crc32fast::hash(body).to_le_bytes()].concat();
    let chunks: Vec<_> = parts(input).into_iter().map(seal).collect();
    let mut restored = Sandbox::new(3);
    if restored.restore(KEY, &chunks).is_ok() {
        assert_stays_sound(&mut restored);
    }
    assert!(Sandbox::new(3).restore(KEY, &[input.to_vec()]).is_err() || has_checksum(input));
    feed(&mut Sandbox::new(3), "SECKILL.LOAD", &chunks)
}

fn has_checksum(chunk: &[u8]) -> bool {
    chunk
        .split_last_chunk()
        .is_some_and(|(body, sum)| crc32fast::hash(body).to_le_bytes() == *sum)
}
