//! Neither `load` nor `restore` lets a set-up that runs again undo a `STOCK.ADD`.

use serde_json::{Value, json};

use crate::kit::{Database, Engine, Shop};

const FILE: &str = "item,total\ntea,100\ncup,5";
const PARTS: [&str; 2] = ["--parts", "2"];

/// The total and `adjusted` of the first item.
fn stock(shop: &mut Shop, key: &str) -> Value {
    let item = shop.client.ok(&format!("SECKILL.ITEMS {key}"))[0].take();
    json!([item["total"], item["adjusted"]])
}

#[test]
fn load_leaves_an_adjusted_total_and_says_so() {
    let mut shop = Shop::with("CREATE LIMIT NONE");
    shop.feed("load", FILE, &[]).exits(0);
    shop.send("STOCK.ADD -31 ITEM tea\nSTOCK.ADD 5 ITEM cup\nBUY ann ITEM cup 8");
    let before = shop.client.dump("s");
    shop.feed("load", FILE, &["--dry-run"])
        .exits(0)
        .prints("item \"tea\" would keep its total of 69")
        .never_shows("would change");
    shop.feed("load", FILE, &[])
        .exits(0)
        .prints("item \"tea\" keeps its total of 69")
        .prints("item \"cup\" keeps its total of 10")
        .prints("--overwrite")
        .prints("has 79 units");
    shop.feed("load", FILE, &["--overwrite"])
        .fails("5 is below the 8 units");
    assert_eq!(shop.client.dump("s"), before);

    shop.feed("load", "item,total,limit\ntea,100,3\ncup,9,", &[])
        .exits(0)
        .prints("has 78 units");
    assert_eq!(stock(&mut shop, "s"), json!([69, -31]));
    assert_eq!(shop.ask("ITEMS")[0]["limit"], 3);
    shop.feed("load", "item,total,limit\ntea,100,2", &["--overwrite"])
        .exits(0)
        .never_shows("keeps");
    assert_eq!(stock(&mut shop, "s"), json!([100, 0]));
    assert_eq!(shop.ask("ITEMS")[0]["limit"], 2);
}

#[test]
fn in_parts_it_is_the_whole_total_that_counts() {
    let mut shop = Shop::with("");
    let mut load = |file: &str, more: &[&str]| {
        shop.client
            .call("SECKILL.STOCK.ADD s:1 -31 ITEM tea")
            .unwrap();
        shop.feed("load", file, &[&PARTS, more].concat()).exits(0);
        [stock(&mut shop, "s:0"), stock(&mut shop, "s:1")]
    };
    assert_eq!(load(FILE, &[]), [json!([50, 0]), json!([50, 0])]);
    assert_eq!(
        load(FILE, &["--overwrite"]),
        [json!([50, 0]), json!([50, 0])]
    );
    // The second part's share is the figure that it had.
    let more = FILE.replace("100", "101");
    assert_eq!(load(&more, &[]), [json!([51, 0]), json!([50, 0])]);
    assert_eq!(load(&more, &[]), [json!([51, 0]), json!([19, -31])]);
}

#[test]
fn an_adjustment_comes_back_with_its_total() {
    let write_off = "BUY ann ORDER a ITEM tea 4\nCONFIRM ORDER a\nREFUND ORDER a NORESTOCK";
    for (lost, total, adjusted) in [
        ("STOCK.ADD -31 ITEM tea", 69, -31),
        (
            "STOCK.ADD 50 ITEM tea ID truck\nBUY ann ITEM tea 120",
            150,
            50,
        ),
        (write_off, 96, -4),
        ("STOCK.SET 131 ITEM tea\nSTOCK.ADD -31 ITEM tea", 100, -31),
        ("STOCK.ADD -31 ITEM tea\nSTOCK.SET 70 ITEM tea", 70, 0),
    ] {
        let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with(""));
        shop.send("CREATE LIMIT NONE\nSTOCK.SET 100 ITEM tea");
        shop.lose(lost, &database);
        // After a failover, with the key gone, and with the sale made anew.
        for anew in ["", "STOCK.SET 100 ITEM tea", ""] {
            println!("{lost}, then {anew}");
            shop.restore(&database).exits(0);
            assert_eq!(stock(&mut shop, "s"), json!([total, adjusted]));
            shop.assert_agrees_with(&database);
            let events = shop.events();
            shop.restore(&database).exits(0).never_shows("lost a total");
            assert_eq!(shop.events(), events);
            shop.client.ok("DEL s");
            shop.send(&anew.replace("100", &(total - adjusted).to_string()));
        }
    }
}

#[test]
fn after_a_restore_the_set_up_is_refused_and_can_be_forced() {
    let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 100"));
    shop.lose("STOCK.ADD -31", &database);
    shop.restore(&database).exits(0);
    assert_eq!(shop.ask("STOCK.SET 100"), "CONFLICT");
    let version = shop.ask("INFO")["version"].take();
    shop.send(&format!("STOCK.SET 100 IFVERSION {version}"));
    shop.sync(&database);
    shop.client.ok("DEL s");
    shop.restore(&database).exits(0);
    assert_eq!(stock(&mut shop, "s"), json!([100, 0]));
}

/// The figure is all that the killed run had sent.
#[test]
fn a_restore_that_was_killed_before_the_adjustment_gives_none_up() {
    for delta in [-31, 31] {
        let (database, mut shop) = (Database::new(Engine::Sqlite), Shop::with("STOCK.SET 50"));
        shop.lose(&format!("STOCK.SET 100\nSTOCK.ADD {delta}"), &database);
        shop.send("CONFIG FROZEN YES\nSTOCK.SET 100");
        shop.restore(&database).exits(0);
        assert_eq!(stock(&mut shop, "s"), json!([100 + delta, delta]));
        shop.assert_agrees_with(&database);
    }
}

#[test]
fn a_total_comes_back_though_more_than_its_figure_has_been_sold_since() {
    let database = Database::new(Engine::Sqlite);
    let mut shop = Shop::with("STOCK.SET 10 LIMIT NONE");
    shop.lose("STOCK.SET 5\nSTOCK.ADD 50", &database);
    shop.send("BUY ann QTY 8");
    shop.restore(&database).exits(0);
    assert_eq!(shop.ask("INFO")["total"], 55);
    shop.assert_agrees_with(&database);
    shop.send("CANCEL USER ann\nSTOCK.SET 5");
    shop.restore(&database).exits(0);
    assert_eq!(shop.ask("INFO")["total"], 5);
}
