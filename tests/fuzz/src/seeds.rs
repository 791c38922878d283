//! Valid inputs that use every command, option and kind of record.
//!
//! The module makes those of today's format, so they cannot go stale. Those in `format-1/` are
//! the first four stories as the first release wrote them, and those in `format-2/` are snapshots
//! from `tests/fixtures/format-2`, without their checksums.

use seckill::Sandbox;

use super::{END_OF_ARGUMENT, END_OF_COMMAND, END_OF_PART, KEY, perform};

/// An empty line lets a minute pass.
const STORIES: [&str; 15] = [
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
    "CREATE LIMIT NONE HOLD 90s
     STOCK.SET 9 ITEM a
     SETSTOCK 9 ITEM b
     BUY mei ORDER o1 ITEM a 1
     AMEND ORDER o1 IFREVISION 1 ITEM a 3 ITEM b 2 UNTIL 1800000200000 DATA gift
     CONFIRM ORDER o1 IFREVISION 2
     REFUND ORDER o1 ITEM a 1 ID r1 NORESTOCK
     MBUY ITEM b 1 FORMAT JSON ORDERS raj o2 ana o3 raj o2
     MBUY ITEM a 1 USERS li wu
     REFUND ORDER o2 EARLY
     CONFIG FROZEN YES
     SCAN 0 STATE placed ITEM b COUNT 2",
    "STOCK.SET 9 LIMIT NONE HOLD 5m
     BUY mei ORDER o1 QTY 2
     CONFIRM ORDER o1
     BUY raj
     CONFIRM USER raj
     BUY ana ORDER o2 QTY 2
     CANCEL ORDER o3

     TRIM $ BEFORE 1800000060000
     AMEND ORDER o2 QTY 1
     ADDSTOCK 1 ID s1
     EVENTS $ BLOCK 10",
    "CREATE LIMIT 4 HOLD 90s REBUY NO QUEUE 9 OFFER 30s INVITED 1800000060000
     STOCK.SET 2 ITEM adult
     STOCK.SET 2 ITEM child
     QUOTA hall 3 ITEM adult ITEM child
     QUOTA each 2 PERUSER EVERY 1d FROM 2027-01-01T00:00:00Z
     QUOTA daily 9 EVERY 2m FROM 1800000000000
     ACCESS INVITE mei raj ana
     JOIN mei ORDER o1 ITEM adult 2
     JOIN raj ORDER o2 ITEM child 2
     JOIN ana ORDER o3 ITEM adult 1 FORMAT MAP

     JOIN li ORDER o4 ITEM adult 2
     ACCESS BAN ana
     CANCEL ORDER o1
     QUOTAS USER raj
     QUOTA daily NONE",
    "STOCK.SET 1 QUEUE 5 DRAW 1800000060000 HOLD 2m
     JOIN mei ORDER o1
     JOIN raj ORDER o2
     JOIN ana ORDER o3

     DRAW lot
     JOIN li ORDER o4",
    "CREATE PART 0 PARTS 2 LIMIT 3
     STOCK.SET 5 ITEM a
     GIVE 1 2 ITEM a
     TAKE 1 4 ITEM a
     ALONE YES ITEM a IFVERSION 4
     MBUY ITEM a 2 USERS mei raj ana li
     FLOWS COUNT 1",
    r#"STOCK.SET 9 QUEUE 2
     ADOPT {"number":7,"user":"mei","state":"expired","items":[{"item":null,"qty":1}],"expires_at":1700000000000} KEEPNUMBER
     ADOPT {"user":"raj","id":"o1","state":"confirmed","items":[{"item":null,"qty":1}],"revision":2,"refunds":[{"id":"r","items":[{"item":null,"qty":1}],"restocked":1,"last":0}]}
     ADOPT {"user":"ana","id":"o2","state":"waiting","items":[{"item":null,"qty":20}],"placed_at":null} FORMAT MAP
     ADOPT TRIMMED 2 ORDERS 20 BUYERS 9"#,
    "STOCK.SET 9 LIMIT 3 HOLD 30s DURABLE NO
     MBUY QTY 2 USERS mei raj ana
     CONFIRM USER mei NUMBER 1 PAYMENT p1 IFREVISION 1
     CONFIRM USER mei PAYMENT p2
     REFUND USER mei NUMBER 1 PAYMENT p1 QTY 1 ID r NORESTOCK
     STOCK.SET 9
     IMPORT li ORDER o1 CONFIRMED PAYMENT 付款

     CONFIRM USER raj ONTIME
     REFUND USER ana PAYMENT p3 IFREVISION 1
     CANCEL USER raj NUMBER 2
     IMPORT wu ORDER o2 CONFIRMED
     REFUND ORDER o2 PAYMENT p4",
    r#"STOCK.SET ITEM a 2 LIMIT 1 ITEM b 0
     CONFIG QUEUE 2
     ADOPT {"user":"mei","state":"refunded","items":[{"item":"a","qty":1}],"payment":"p"} DRYRUN
     ADOPT ORDERS {"user":"mei","state":"confirmed","items":[{"item":"a","qty":1}],"payment":"p"} {"user":"raj","state":"cancelled","items":[{"item":"b","qty":1}],"reason":"SOLD_OUT"}
     JOIN ana ORDER o1 ITEM b 1
     CONFIG ITEM b END 1700000000000
     ACCESS RESET ana
     QUOTA each 1 ITEM a PERUSER
     QUOTAS OFFSET 0 COUNT 1
     GETSTOCK ITEM a"#,
    "CREATE LIMIT NONE HOLD 30s
     UNIT ITEM a ADD ROW r NAMES s1 s2 s3 s4 s5 s6
     UNIT ITEM b ADD NAMES s1 s2 s3 s4 s5 s6
     UNIT ITEM a DROP s2 s3
     UNIT ITEM a RETURN s3
     QUOTA q 9 ITEM a EVERY 1d FROM 1800000000000
     BUY mei ORDER o1 ITEM a 2 ITEM b 2 SAME TOGETHER
     QUOTA q 9 ITEM a ITEM b EVERY 1d FROM 1800000000000

     IMPORT raj ORDER o2 ITEM b 2 UNIT s1 UNIT s3 CONFIRMED
     CONFIRM ORDER o1
     AMEND ORDER o2 EXCHANGE IFREVISION 1 ITEM b 2 UNIT s1 UNIT s2
     REFUND ORDER o2 ITEM b 1 UNIT s2 ID r NORESTOCK
     UNITS ITEM a FORMAT BITS",
    "UNIT ADD SECRETS c1 x c2 y c3 z
     CONFIG QUEUE 2 LIMIT 2
     MBUY ORDERS mei o1 raj o2 ana o3
     JOIN li ORDER o4 QTY 2
     AMEND ORDER o4 QTY 1
     CONFIRM ORDER o1
     REVEAL ORDER o1 USER mei FORMAT JSON
     REFUND ORDER o1
     CANCEL ORDER o2
     UNITS OFFSET 1 COUNT 2",
    r#"UNIT ADD SECRETS c1 w c2 x c3 y c4 z
     CONFIG LIMIT NONE
     ADOPT {"user":"mei","id":"o1","state":"confirmed","items":[{"item":null,"qty":1,"units":["c2"],"choice":"first"}],"revision":2,"exchanges":1}
     ADOPT {"user":"raj","state":"refunded","items":[{"item":null,"qty":1,"units":["c1"],"spent":1}]}
     ADOPT TRIMMED 1 UNIT c3 SPENT c4

     TRIM $ BEFORE 1800000060000"#,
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
    let of_format_1: [&[u8]; 4] = [
        include_bytes!("../format-1/effect-1"),
        include_bytes!("../format-1/effect-2"),
        include_bytes!("../format-1/effect-3"),
        include_bytes!("../format-1/effect-4"),
    ];
    played()
        .map(join)
        .chain(of_format_1.map(Vec::from))
        .collect()
}

pub fn old_snapshots() -> Vec<Vec<u8>> {
    vec![
        include_bytes!("../format-1/snapshot-1").into(),
        include_bytes!("../format-1/snapshot-2").into(),
        include_bytes!("../format-1/snapshot-3").into(),
        include_bytes!("../format-1/snapshot-4").into(),
        include_bytes!("../format-2/changed").into(),
        include_bytes!("../format-2/fair").into(),
        include_bytes!("../format-2/drawn").into(),
        include_bytes!("../format-2/part").into(),
    ]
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
