//! Random histories, each with a loss.

use crate::kit::{Database, Engine, Shop};
use crate::restore::{dry_run, standing};

const SEATS: &str =
    "UNIT ITEM seat ADD ROW A NAMES s0 s1 s2 s3\nUNIT ITEM seat ADD ROW B NAMES s4 s5 s6 s7";
const CODES: &str = "UNIT ITEM code ADD SECRETS c0 k0 c1 k1 c2 k2 c3 k3 c4 k4 c5 k5 c6 k6 c7 k7";

/// The codes come first, since that is where they stand once they have been loaded again.
pub fn open(shop: &mut Shop, rules: &str, x: u8, y: u8) {
    shop.send(&format!(
        "CREATE LIMIT NONE HOLD 1h {rules}\n{CODES}\nSTOCK.SET {x} ITEM x\n{SEATS}\nSTOCK.SET {y} ITEM y"
    ));
}

fn load_codes_if_gone(shop: &mut Shop, database: &Database) {
    if shop.ask("INFO").is_null() {
        shop.restore(database).exits(1).prints("with secrets");
        shop.send(CODES);
    }
}

/// `SECKILL_SEEDS` asks for a longer trial.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SECKILL_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn any_history_comes_back_after_one_loss_upon_another() {
    let mut shop = Shop::with("");
    for seed in seeds(10) {
        let (database, mut random) = (
            Database::new(Engine::Sqlite),
            fastrand::Rng::with_seed(seed),
        );
        shop.client.ok("DEL s");
        open(&mut shop, "", 9, 9);
        for round in 0..4 {
            act_at_random(&mut shop, &mut random);
            let earlier = shop.client.dump("s");
            act_at_random(&mut shop, &mut random);
            shop.sync(&database);
            let (_, items) = standing(&mut shop);
            let units = all_units(&mut shop);
            if round == 2 {
                shop.client.ok("DEL s");
            } else {
                shop.client.restore("s", &earlier).unwrap();
            }
            println!("seed {seed}, round {round}");
            load_codes_if_gone(&mut shop, &database);
            let foretold = dry_run(&shop, &database).exits(0);
            let summary = foretold
                .lines()
                .last()
                .unwrap()
                .replace("Would restore", "Restored");
            shop.restore(&database).exits(0).prints(&summary);
            assert_eq!(standing(&mut shop).1, items);
            assert_eq!(all_units(&mut shop), units);
            shop.audit(&database).exits(0);
            shop.send("CONFIG FROZEN NO");
        }
    }
}

/// Buyers may have taken the stock or the ids, so not every order can come back.
#[test]
fn after_a_loss_with_the_sale_running_on_the_audit_is_clean_once_what_is_listed_is_settled() {
    let mut shop = Shop::with("");
    for seed in seeds(20) {
        let (database, mut random) = (
            Database::new(Engine::Sqlite),
            fastrand::Rng::with_seed(seed),
        );
        shop.client.ok("DEL s");
        open(&mut shop, "", 12, 12);
        act_at_random(&mut shop, &mut random);
        let earlier = shop.client.dump("s");
        act_at_random(&mut shop, &mut random);
        shop.sync(&database);
        let paid = "SELECT row_no FROM seckill_orders WHERE state IN ('confirmed', 'refunded')";
        let paid_before = database.query(paid);
        let seen = database.query(
            "SELECT unit FROM seckill_units JOIN seckill_orders USING (sale, row_no) \
             WHERE item = 'code' AND state = 'confirmed'",
        );
        shop.client.restore("s", &earlier).unwrap();
        act_at_random(&mut shop, &mut random);

        let (foretold, restored) = (dry_run(&shop, &database), shop.restore(&database));
        let audit = shop.audit(&database);
        let story = format!("seed {seed}: {foretold:#?} {restored:#?} {audit:#?}");
        let events = shop.events();
        let again = shop.restore(&database);
        assert_eq!(
            [foretold.code, audit.code, again.code],
            [restored.code; 3],
            "{story}"
        );
        assert_ne!(restored.code, Some(2), "{story}");
        assert_eq!(shop.events(), events, "a repeat changes nothing; {story}");
        let paid_after = database.query(paid);
        assert!(
            paid_before.iter().all(|row| paid_after.contains(row)),
            "{story}"
        );

        let rows = database.query("SELECT row_no FROM seckill_orders WHERE forgotten = 1");
        let mut options = Vec::from_iter(rows.iter().flat_map(|row| ["--give-up", row]));
        options.push("--keep-totals");
        println!(
            "{story} {:#?}",
            database.query("SELECT * FROM seckill_orders")
        );
        end_orders_with_lost_codes(&mut shop, &database, &options);
        shop.audit(&database).exits(0);
        for code in shop.ask("UNITS ITEM code").as_array().unwrap() {
            let was_seen = seen.iter().any(|name| code["name"] == **name);
            assert!(
                !was_seen || code["state"] == "sold" || code["state"] == "dropped",
                "{code} {story}"
            );
        }
    }
}

/// Does as `restore` says, until it lists nothing.
fn end_orders_with_lost_codes(shop: &mut Shop, database: &Database, options: &[&str]) {
    for _ in 0..9 {
        let ran = shop.restore_with(database, options);
        let Some((_, rest)) = ran.stdout.split_once("an order has the unit ") else {
            ran.exits(0);
            return;
        };
        let (code, orders) = (
            rest.split(',').next().unwrap(),
            shop.ask("ORDERS COUNT 1000"),
        );
        let order = orders.as_array().unwrap().iter().find(|it| {
            (it["state"] == "placed" || it["state"] == "confirmed")
                && it["items"].to_string().contains(code)
        });
        let (number, user) = order
            .map(|it| (&it["number"], it["user"].as_str().unwrap()))
            .unwrap();
        shop.send(&format!("REFUND NUMBER {number} USER {user} EARLY"));
    }
    panic!("the sale has only 8 codes");
}

fn all_units(shop: &mut Shop) -> [serde_json::Value; 2] {
    ["seat", "code"].map(|item| shop.ask(&format!("UNITS ITEM {item}")))
}

#[test]
fn a_restored_sale_answers_every_later_command_as_the_original_does() {
    let shop = &mut Shop::with("");
    for seed in seeds(10) {
        println!("seed {seed}");
        let (database, random) = (
            Database::new(Engine::Sqlite),
            &mut fastrand::Rng::with_seed(seed),
        );
        shop.client.ok("FLUSHALL");
        open(shop, "QUEUE 9", 20, 6);
        if seed % 5 == 4 {
            shop.send("CONFIG DRAW 2099-01-01T00:00:00Z");
        }
        // The quotas' periods turn in the middle of the history.
        let midnight = testkit::now_ms() + 100;
        let mut earlier = Vec::new();
        for round in 0..4 {
            for _ in 0..30 {
                match any_command(random, midnight, "r") {
                    line if line.starts_with("BUY") && random.bool() => {
                        let_a_hold_expire(shop, &line)
                    }
                    line => drop(answer(shop, "s", &line)),
                }
            }
            if round == 1 {
                testkit::wait_until("the period has turned", || testkit::now_ms() > midnight);
            }
            if round == 1 && seed % 5 == 4 {
                shop.send("CONFIG DRAW 2020-01-01T00:00:00Z\nDRAW seed");
            }
            shop.send("SWEEP");
            if round == seed % 3 {
                earlier = shop.client.dump("s");
            }
        }
        shop.sync(&database);
        let is_trimmed = seed % 4 == 3;
        if is_trimmed {
            shop.trim();
            shop.sync(&database);
        }
        shop.client.ok("RENAME s original");
        if seed % 2 == 0 {
            shop.client.restore("s", &earlier).unwrap();
            shop.send("CONFIG FROZEN YES");
        }
        for _ in 0..2 {
            load_codes_if_gone(shop, &database);
            shop.restore(&database).exits(0);
            shop.audit(&database).exits(0);
            shop.send("CONFIG FROZEN NO");
            // A restore puts the ids of trimmed restocks back too.
            let restocks = if is_trimmed { "new" } else { "r" };
            let reads = [
                "ITEMS",
                "UNITS ITEM seat",
                "UNITS ITEM code",
                "QUOTAS USER u0",
                "QUOTAS USER u1",
                "QUOTAS USER u2",
            ]
            .map(String::from);
            let writes = Vec::from_iter((0..60).map(|_| any_command(random, midnight, restocks)));
            for line in reads.iter().chain(&writes).chain(&reads) {
                let [restored, original] = ["s", "original"].map(|key| {
                    shop.client.ok(&format!("SECKILL.SWEEP {key}"));
                    answer(shop, key, line)
                });
                assert_eq!(restored, original, "seed {seed}: {line}");
            }
            shop.sync(&database);
            shop.client.ok("DEL s");
        }
    }
}

/// Errors are part of a history too.
fn answer(shop: &mut Shop, key: &str, line: &str) -> Result<serde_json::Value, String> {
    let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
    shop.client.call(&format!("SECKILL.{name} {key} {rest}"))
}

fn any_command(random: &mut fastrand::Rng, midnight: u64, restocks: &str) -> String {
    let (user, id, qty) = (random.u8(..3), random.u8(..8), random.u8(1..4));
    let (item, order) = (
        random.choice(["x", "y", "seat", "code"]).unwrap(),
        format!("ORDER {user}-{id}"),
    );
    let (name, address) = match random.u8(..4) {
        0 => ("", format!("USER u{user}")),
        _ => (order.as_str(), order.clone()),
    };
    let action = random.u8(..46);
    if action >= 38 {
        return about_units(random, user, &order);
    }
    let mut one_of = |words: &[&'static str]| *random.choice(words).unwrap();
    match action {
        0..8 => format!("BUY u{user} {name} ITEM {item} {qty}"),
        8..10 => format!("JOIN u{user} {order} ITEM {item} {qty}"),
        10 => format!("IMPORT u{user} {name} ITEM {item} 1 CONFIRMED"),
        11..17 => format!(
            "CONFIRM {address} {}",
            one_of(&["", "PAYMENT p", "PAYMENT q IFREVISION 2", "ONTIME"])
        ),
        17..19 => format!("CANCEL {address}"),
        19 => format!("REFUND {address} {}", one_of(&["", "EARLY", "NORESTOCK"])),
        20..22 => format!("REFUND {order} ITEM {item} 1 ID r{qty}"),
        22..25 => format!(
            "AMEND {order} ITEM {item} {qty} {}",
            one_of(&["", "DATA d", "UNTIL NONE"])
        ),
        25 => format!(
            "STOCK.ADD {} ITEM {item} ID {restocks}{id}",
            one_of(&["-2", "3"])
        ),
        26 => format!("STOCK.SET {} ITEM {item}", one_of(&["6", "20"])),
        27 => format!(
            "CONFIG {}",
            one_of(&[
                "LIMIT 12",
                "LIMIT NONE",
                "REBUY NO",
                "REBUY YES",
                "ITEM y LIMIT 4",
                "OFFER 2h"
            ])
        ),
        28 => format!(
            "ACCESS {} u{user}",
            one_of(&["BAN", "INVITE", "RESET", "RESET"])
        ),
        29 => format!("QUOTA q{qty} NONE"),
        30 => format!(
            "QUOTA q{qty} {} ITEM {item} {}",
            5 + id,
            one_of(&["", "PERUSER"])
        ),
        31..36 => format!(
            "QUOTA g{} {} {} EVERY 1d FROM {midnight}",
            qty % 2,
            8 + id,
            one_of(&["ITEM x", "ITEM x ITEM seat", "ITEM x ITEM y ITEM seat"])
        ),
        _ => format!(
            "QUOTA q{qty} {} {} EVERY 1d FROM {midnight}",
            8 + id,
            one_of(&["", "PERUSER"])
        ),
    }
}

fn about_units(random: &mut fastrand::Rng, user: u8, order: &str) -> String {
    let (seat, revision) = (random.u8(..10), random.u8(1..3));
    let picked = format!("seat 1 UNIT s{seat}");
    let lines = random
        .choice([&picked, &picked, "seat 2 TOGETHER", "x 1 DATA e"])
        .unwrap();
    match random.u8(..12) {
        0..2 => format!("BUY u{user} {order} ITEM {lines}"),
        2..4 => format!("IMPORT u{user} {order} ITEM {lines} CONFIRMED"),
        4 => format!("AMEND {order} ITEM {lines}"),
        5..8 => format!("AMEND {order} EXCHANGE IFREVISION {revision} ITEM {lines}"),
        8 => format!("REFUND {order} ITEM {picked} ID r{seat} NORESTOCK"),
        9 => format!("UNIT ITEM seat ADD ROW C NAMES s{}", 8 + seat % 2),
        10 => format!("UNIT ITEM seat RETURN s{seat}"),
        _ => format!("UNIT ITEM seat DROP s{seat}"),
    }
}

pub fn act_at_random(shop: &mut Shop, random: &mut fastrand::Rng) {
    for _ in 0..30 {
        let (user, id) = (random.u8(..3), random.u8(..6));
        let (item, qty) = (
            random.choice(["x", "y", "seat", "code"]).unwrap(),
            random.u8(1..3),
        );
        let (name, address) = match random.bool() {
            true => (format!("ORDER {user}-{id}"), format!("ORDER {user}-{id}")),
            false => (String::new(), format!("USER u{user}")),
        };
        let action = random.u8(..25);
        if action >= 19 {
            let _ = answer(
                shop,
                "s",
                &about_units(random, user, &format!("ORDER {user}-{id}")),
            );
            continue;
        } else if action >= 16 {
            let_a_hold_expire(shop, &format!("BUY u{user} {name} ITEM {item} {qty}"));
            continue;
        }
        let _ = answer(
            shop,
            "s",
            &match action {
                0..5 => format!("BUY u{user} {name} ITEM {item} {qty}"),
                5..7 => format!("CONFIRM {address} IFREVISION {qty} PAYMENT p{user}-{id}"),
                7..9 => format!("CANCEL {address}"),
                9..11 => format!("REFUND {address}"),
                11..14 => format!("AMEND ORDER {user}-{id} ITEM {item} {qty}"),
                14 => format!("REFUND ORDER {user}-{id} ITEM {item} 1 ID r{qty}"),
                _ => format!(
                    "STOCK.ADD {} ITEM {item} ID r{id}",
                    random.choice([-2, 3]).unwrap()
                ),
            },
        );
    }
}

fn let_a_hold_expire(shop: &mut Shop, purchase: &str) {
    shop.send("CONFIG HOLD 1ms");
    shop.ask(purchase);
    shop.send("CONFIG HOLD 1h");
    let deadline = testkit::now_ms() + 1;
    testkit::wait_until("the deadline has passed", || testkit::now_ms() > deadline);
    shop.send("SWEEP");
}
