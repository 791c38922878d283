//! Valid inputs that use every command, option and kind of record.

use seckill::Sandbox;

use super::{END_OF_ARGUMENT, END_OF_COMMAND, END_OF_PART, KEY, perform};

/// An empty line lets a minute pass.
const STORIES: [&str; 4] = [
    "STOCK.SET 2 NX
     BUY mei
     BUY raj QTY 1 FORMAT JSON
     BUY ana
     CANCEL USER mei
     BUY mei DATA again
     CONFIRM USER raj
     REFUND USER raj FORMAT MAP
     STOCK.GET
     ORDERS USER mei OFFSET 1 COUNT 5",
    "CREATE LIMIT 5 HOLD 30s REBUY NO START 2027-01-01T00:00:00+08:00 END 1900000000000
     STOCK.SET 4 ITEM 手机 LIMIT 2 IFVERSION 1
     STOCK.SET 300 ITEM case PAUSED NO
     BUY mei ORDER o1 ITEM 手机 2 ITEM case 1 DATA {\"cart\":7}
     CHECK raj ORDER o2 ITEM 手机 1 FORMAT MAP
     BUY raj ORDER o2 ITEM 手机 2

     SWEEP
     CONFIRM ORDER o1 LATE
     CANCEL ORDER o2 USER raj
     CANCEL ORDER o3
     STOCK.ADD -1 ITEM case ID r1
     CONFIG ITEM case LIMIT NONE END NONE
     ITEMS OFFSET 1 COUNT 1
     EVENTS 0 COUNT 1000 FORMAT JSON",
    "STOCK.SET 999999999999999 LIMIT NONE HOLD 365d
     IMPORT mei ORDER i1 QTY 1000000000 UNTIL 9999-12-31T23:59:59.999Z
     IMPORT raj CONFIRMED
     IMPORT ana ORDER i2 UNTIL NONE
     CONFIG IFVERSION 1 PAUSED YES HOLD 1ms
     STOCK.ADD 1
     INFO FORMAT JSON",
    // One user with enough orders to be kept in another way.
    "STOCK.SET 20 LIMIT 15 HOLD 90s
     BUY u
     BUY u ORDER a
     BUY u ORDER b
     BUY u ORDER c QTY 2

     BUY u ORDER d
     BUY u ORDER e
     BUY u ORDER f
     BUY u ORDER g
     BUY u ORDER h

     BUY u
     CONFIRM ORDER a LATE
     ORDERS USER u ORDER h",
];

pub fn scripts() -> Vec<Vec<u8>> {
    let encode = |story: &str| {
        let lines: Vec<_> = story.lines().map(str::trim).collect();
        let separate = |byte| match byte {
            b'\n' => END_OF_COMMAND,
            b' ' => END_OF_ARGUMENT,
            other => other,
        };
        lines.join("\n").bytes().map(separate).collect()
    };
    STORIES.map(encode).into()
}

fn played() -> impl Iterator<Item = Sandbox> {
    scripts().into_iter().map(|script| {
        let mut sandbox = Sandbox::new(1);
        for command in script.split(|&byte| byte == END_OF_COMMAND) {
            perform(&mut sandbox, command).expect("a seed is valid");
        }
        sandbox
    })
}

pub fn effects() -> Vec<Vec<u8>> {
    let join = |mut sandbox: Sandbox| {
        let effects: Vec<_> = sandbox
            .take_replicated()
            .into_iter()
            .filter_map(|mut command| command.pop())
            .collect();
        effects.join(END_OF_PART)
    };
    played().map(join).collect()
}

pub fn snapshots() -> Vec<Vec<u8>> {
    let join = |sandbox: Sandbox| {
        let chunks = sandbox.save(KEY).expect("a seed makes a sale");
        let bodies: Vec<_> = chunks
            .iter()
            .map(|chunk| &chunk[..chunk.len() - size_of::<u32>()])
            .collect();
        bodies.join(END_OF_PART)
    };
    played().map(join).collect()
}
