//! `load` makes a sale with its rules, which it keeps when `load` runs again.

use serde_json::json;

use crate::kit::Shop;

const RULES: [&str; 6] = ["HOLD", "15m", "limit", "3", "PAUSED", "YES"];
const FILE: &str = "item,total,limit,end\ntea,10,3,\ncup,4,,2031-01-01T00:00:00Z";

#[test]
fn a_new_sale_has_its_rules_before_its_stock_and_keeps_later_ones() {
    for (file, parts, keys) in [
        (FILE, &[][..], &["s"][..]),
        (FILE, &["--parts", "2"], &["s:0", "s:1"]),
        ("unit\nA1\nA2", &[], &["s"]),
    ] {
        let (mut shop, options) = (Shop::with(""), [&RULES, parts].concat());
        shop.feed("load", file, &[&options[..], &["--dry-run"]].concat())
            .exits(0);
        assert_eq!(shop.client.ok("DBSIZE"), 0);
        shop.feed("load", file, &options).exits(0);
        let mut changed = Vec::new();
        for key in keys {
            let first = shop.client.ok(&format!("SECKILL.EVENTS {key} 0"))["events"][0].take();
            assert_eq!(
                json!([first["hold_ms"], first["limit"], first["paused"]]),
                json!([900_000, 3, 1])
            );
            shop.client
                .ok(&format!("SECKILL.CONFIG {key} PAUSED NO LIMIT 1 HOLD 5m"));
            changed.push(shop.client.dump(key));
        }
        shop.feed("load", file, &options)
            .exits(0)
            .tells("keeps its own rules");
        assert_eq!(
            Vec::from_iter(keys.iter().map(|key| shop.client.dump(key))),
            changed
        );
    }
}

#[test]
fn a_wrong_rule_or_file_makes_no_sale() {
    let mut shop = Shop::with("");
    for (rules, cause) in [
        (&["HOLD", "900", "--dry-run"][..], "HOLD needs a unit"),
        (&["more.csv"], "must be rules"),
        (&["LIMIT", "3", "HOLD"], "must be rules"),
        (&["ITEM", "tea", "LIMIT", "3"], "ITEM is not a rule"),
        (&["FROZEN", "NO"], "FROZEN is not a rule"),
        (&["LIMIT", "2"], "3 is above a new sale's limit of 2"),
    ] {
        shop.feed("load", FILE, rules).fails(cause);
    }
    assert_eq!(shop.client.ok("DBSIZE"), 0);
}

#[test]
fn the_file_sets_the_items_again_and_each_change_is_listed() {
    let mut shop = Shop::with("");
    shop.feed("load", FILE, &RULES).exits(0);
    let loaded = shop.ask("ITEMS");
    shop.send("STOCK.SET 60 ITEM tea LIMIT 1\nCONFIG ITEM cup END NONE");
    assert_eq!(
        shop.feed("load", FILE, &[]).exits(0).lines()[..2],
        [
            "changed item \"tea\": total 10 (was 60), limit 3 (was 1)",
            "changed item \"cup\": end 2031-01-01T00:00:00.000Z (was NONE)"
        ]
    );
    assert_eq!(shop.ask("ITEMS"), loaded);
    assert_eq!(shop.client.ok("DBSIZE"), 1);
}

#[test]
fn no_part_is_stocked_by_itself_or_after_it_was_lost() {
    let (mut shop, file, parts) = (Shop::with(""), "item,total\ntea,10", ["--parts", "2"]);
    shop.feed("load", file, &parts).exits(0);
    shop.client.ok("DEL s:1");
    shop.feed("load", file, &parts).fails("\"s:1\" is missing");
    let path = shop.server.dir().join("items.csv");
    std::fs::write(&path, file).unwrap();
    let load = |key| shop.run(&["load", key, path.to_str().unwrap()]);
    for part in ["s:0", "s:1"] {
        load(part).fails("Load into \"s\", with --parts 2");
    }
    load("s:2").exits(0);
    assert_eq!(shop.client.ok("EXISTS s:1"), 0);
    assert_eq!(shop.client.text("SECKILL.STOCK.GET s:0 ITEM tea"), "5");
}

#[test]
fn another_letter_case_makes_no_second_item_or_seat() {
    let shop = Shop::with("STOCK.SET 5 ITEM tea\nUNIT ITEM hall ADD NAMES A1");
    for file in [
        "item,total\nTea,5",
        "item,total\ncup,1\nCUP,1",
        "item,unit\nHall,A2",
        "item,unit\nhall,a1",
    ] {
        shop.feed("load", file, &[]).fails("only in letter case");
    }
    shop.feed("load", "item,total\nTea,2", &["--as-written"])
        .exits(0);
    shop.feed("load", "item,total\nTea,3\ntea,4", &[])
        .exits(0)
        .prints("0 new");
}
