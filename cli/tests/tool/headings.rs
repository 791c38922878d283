//! Files under other systems' headings.

use serde_json::{Value, json};

use crate::kit::Shop;

fn totals(shop: &mut Shop) -> Value {
    let items = shop.ask("ITEMS");
    let pair = |item: &Value| json!([item["item"], item["total"]]);
    items.as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn stock_loads_under_the_usual_headings_or_those_that_are_named() {
    let mut shop = Shop::with("");
    let shopify = [
        "--column",
        "item=Variant SKU",
        "--column",
        "total=Variant Inventory Qty",
    ];
    for (file, options, total) in [
        ("sku,quantity\nK1,5", &[][..], 5),
        ("SKU;Stock\nK1;5", &[], 5),
        ("sku,name,qty\nK1,Mug,12.0000", &[], 12),
        ("sku,name,qty\nK1,Mug,12.0", &[], 12),
        ("item,sku,total,qty\nK1,x,5,9", &[], 5),
        ("sku,qty,stock\nK1,9,5", &["--ignore", "qty"], 5),
        ("sku,qty,stock\nK1,9,5", &["--column", "total=stock"], 5),
        (
            "Handle,Variant SKU,Variant Inventory Qty\nmug,K1,5",
            &shopify,
            5,
        ),
        (
            "库存表\n商品编码,库存\nK1,5",
            &["--column", "item=商品编码", "--column", "total=库存"],
            5,
        ),
        ("item,total,Menge\nK1,9,5", &["--column", "total=menge"], 5),
        ("item,total,Vendor,Weekend\nK1,5,a,b", &[], 5),
        ("sku,warehouse,stock\nK1,north,2\nK1,south,3", &["--sum"], 5),
    ] {
        println!("{file:?}");
        shop.feed("load", file, options).exits(0);
        assert_eq!(totals(&mut shop), json!([["K1", total]]));
        shop.client.ok("DEL s");
    }
}

#[test]
fn a_refusal_shows_the_way_on() {
    let mut shop = Shop::with("");
    for (file, options, words) in [
        (
            "sku,name,qty\nK1,Mug,12.000",
            &[][..],
            &["\"12.000\" is not a whole number"][..],
        ),
        (
            "sku,qty,stock\nK1,9,5",
            &[],
            &["second total column", "--column 'total=qty'"],
        ),
        (
            "Handle,Variant SKU,Variant Inventory Qty\nmug,K1,5",
            &[],
            &[
                "\"Handle\", \"Variant SKU\", \"Variant Inventory Qty\"",
                "--column 'item=HEADING'",
            ],
        ),
        (
            "sku,warehouse,stock\nK1,north,2\nK1,south,3",
            &[],
            &["also in row 2", "--help"],
        ),
        (
            "sku,stock,limit\nK1,2,1\nK1,3,",
            &["--sum"],
            &["row 3, column limit: it differs from row 2"],
        ),
        (
            "item,total\nK1,5",
            &["--column", "total=Qty"],
            &["names \"Qty\""],
        ),
        (
            "item,total\nK1,5",
            &["--column", "price=total"],
            &["NAME is one of item, total"],
        ),
        (
            "item,total\nK1,5",
            &["--ignore", "Start"],
            &["--ignore names \"Start\""],
        ),
    ] {
        let refused = shop.feed("load", file, options).exits(2);
        words.iter().fold(refused, |ran, word| ran.tells(word));
    }
    assert_eq!(shop.client.ok("DBSIZE"), 0);
}

#[test]
fn a_heading_that_may_be_meant_for_a_missing_rule_is_not_dropped() {
    let mut shop = Shop::with("");
    for (heading, rule) in [
        ("Start Time", "start"),
        ("Starts At", "start"),
        ("startDate", "start"),
        ("开始时间", "start"),
        ("sale_end", "end"),
        ("ENDDATE", "end"),
    ] {
        let file = format!("item,total,{heading}\ndrop,5,2031-01-01T10:00:00Z");
        shop.feed("load", &file, &[])
            .fails(&format!("--column '{rule}={heading}'"))
            .tells(&format!("--ignore '{heading}'"));
        assert_eq!(shop.client.ok("DBSIZE"), 0);
        let ignoring = shop.feed("load", &file, &["--ignore", heading]).exits(0);
        assert_eq!(ignoring.stderr, "");
        assert_eq!(shop.ask("ITEMS")[0][rule], Value::Null);
        shop.feed("load", &file, &["--column", &format!("{rule}={heading}")])
            .exits(0);
        assert_eq!(shop.ask("ITEMS")[0][rule], 1_925_028_000_000_i64);
        shop.client.ok("FLUSHALL");
    }
}

#[test]
fn an_order_gets_no_quantity_or_state_by_default_if_the_file_seems_to_give_one() {
    let mut shop = Shop::with("STOCK.SET 5");
    let file = "user,order,Lineitem quantity,Financial Status\nu,a,3,refunded";
    shop.feed("import", file, &[])
        .fails("--column 'qty=Lineitem quantity'")
        .tells("--column 'state=Financial Status'");
    let columns = [
        "--column",
        "qty=Lineitem quantity",
        "--column",
        "state=Financial Status",
    ];
    shop.feed(
        "import",
        file.replace("refunded", "partially_paid"),
        &columns,
    )
    .fails("column Financial Status: \"partially_paid\" is not");
    assert_eq!(shop.orders(), [""; 0]);
    shop.feed("import", file, &columns).exits(0);
    assert_eq!(shop.orders(), ["u|a|refunded|3"]);
}

#[test]
fn dropping_the_spaces_around_an_item_makes_no_twin() {
    let mut shop = Shop::with("");
    let made = shop
        .client
        .call_args(&["SECKILL.STOCK.SET", "s", "5", "ITEM", "K1 "]);
    assert_eq!(made, Ok("OK".into()));
    shop.feed("load", "item,total\nK1,5", &[])
        .fails("differs from \"K1\" only in spaces");
    for (file, total) in [("item,total\nK1 ,6", 6), ("item,total\n=\"K1 \",7", 7)] {
        shop.feed("load", file, &[]).exits(0);
        assert_eq!(totals(&mut shop), json!([["K1 ", total]]));
    }
    shop.feed("import", "user,item\nann,K1 ", &[]).exits(0);
    assert_eq!(shop.ask("INFO")["sold"], 1);
}

#[test]
fn a_dry_run_of_load_lists_the_changes_and_makes_none() {
    let mut shop = Shop::with("STOCK.SET 5 ITEM same\nSTOCK.SET 5 ITEM more LIMIT 1");
    let before = shop.client.dump("s");
    let file = "item,total,limit,end\nsame,5,,\nmore,7,,\nnew,2,,2031-01-01T10:00:00Z";
    assert_eq!(
        shop.feed("load", file, &["--dry-run"]).exits(0).lines(),
        [
            "would change item \"more\": total 7 (now 5), limit NONE (now 1)",
            "would add item \"new\": total 2, end 2031-01-01T10:00:00.000Z",
            "Would load 3 items, 1 new. \"s\" would have 14 units in all.",
        ]
    );
    assert_eq!(shop.client.dump("s"), before);
}
