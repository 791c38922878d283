//! `load` makes a sale with its rules, and undoes nothing when it runs again.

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
fn only_the_cells_that_have_changed_in_the_file_change_the_sale() {
    let mut shop = Shop::with("");
    let items = |shop: &mut Shop| {
        let all = shop.ask("ITEMS");
        json!([
            all[0]["total"],
            all[0]["limit"],
            all[1]["total"],
            all[1]["end"]
        ])
    };
    shop.feed("load", FILE, &RULES).exits(0);
    let loaded = items(&mut shop);
    shop.send("STOCK.SET 6 ITEM tea LIMIT 1\nCONFIG ITEM cup END NONE");
    shop.feed("load", FILE, &RULES)
        .exits(0)
        .prints("\"tea\" keeps its total of 6")
        .prints("\"tea\" keeps its limit")
        .prints("\"cup\" keeps its end");
    assert_eq!(items(&mut shop), json!([6, 1, 4, null]));
    shop.feed(
        "load",
        FILE.replace("10,3", "10,2").replace("cup,4", "cup,9"),
        &[],
    )
    .exits(0);
    assert_eq!(items(&mut shop), json!([6, 2, 9, null]));
    shop.feed("load", FILE, &["--overwrite"]).exits(0);
    assert_eq!(items(&mut shop), loaded);

    shop.client.ok("DEL s");
    shop.feed("load", FILE, &RULES)
        .exits(0)
        .never_shows("keeps");
    assert_eq!(items(&mut shop), loaded);
}

#[test]
fn a_lost_part_is_not_stocked_again() {
    let (mut shop, file, parts) = (Shop::with(""), "item,total\ntea,10", ["--parts", "2"]);
    shop.feed("load", file, &parts).exits(0);
    shop.client.ok("DEL s:1");
    shop.feed("load", file, &parts).fails("\"s:1\" is missing");
    assert_eq!(shop.client.ok("EXISTS s:1"), 0);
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
