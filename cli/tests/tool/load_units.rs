//! `load` of seats and of codes.

use serde_json::json;

use crate::kit::Shop;

const SEATS: &str = "item,row,unit\nstalls,A,A1\ncircle,,007\nstalls,A,A2\nstalls,乙,B1\n";
const CODES: &str = "unit,secret\nc1,hush-1\nc2,\"hush, \"\"2\"\"\"\n";

fn units(shop: &mut Shop, item: &str) -> Vec<String> {
    let units = shop.ask(&format!("UNITS {item}"));
    let text =
        |unit: &serde_json::Value| format!("{} {} {}", unit["row"], unit["name"], unit["state"]);
    let texts = units.as_array().unwrap().iter().map(text);
    texts.map(|text| text.replace('"', "")).collect()
}

#[test]
fn seats_load_in_order_and_a_second_load_adds_only_the_new() {
    let mut shop = Shop::with("CREATE LIMIT 4");
    let dry = shop.feed("load", SEATS, &["--dry-run"]).exits(0);
    dry.prints("would add 3 units to item \"stalls\"");
    assert_eq!(shop.events(), 1);

    shop.feed("load", SEATS, &[])
        .exits(0)
        .prints("4 units")
        .prints("4 new");
    shop.send("BUY mei ITEM stalls 2 TOGETHER\nUNIT ITEM stalls DROP B1");
    let more = format!("\u{FEFF}Seats;;\r\n{}stalls;乙;B2", SEATS.replace(',', ";"));
    shop.feed("load", more, &[])
        .exits(0)
        .prints("5 units")
        .prints("1 new");
    let stalls = ["A A1 sold", "A A2 sold", "乙 B1 dropped", "乙 B2 free"];
    assert_eq!(units(&mut shop, "ITEM stalls"), stalls);
    assert_eq!(units(&mut shop, "ITEM circle"), ["null 007 free"]);
}

#[test]
fn a_row_of_thousands_stays_one_row() {
    let mut shop = Shop::with("CREATE LIMIT NONE");
    let seats = String::from_iter((0..2500).map(|n| format!("s{n}\n")));
    shop.feed("load", format!("Seat\n{seats}"), &[]).exits(0);
    shop.send("BUY mei ORDER a QTY 600 TOGETHER\nBUY mei ORDER b QTY 1000 TOGETHER");
    assert_eq!(shop.ask("STOCK.GET"), "900");
}

#[test]
fn a_file_that_does_not_fit_the_sale_changes_nothing() {
    let mut shop = Shop::with("STOCK.SET 5 ITEM drinks\nUNIT ITEM stalls ADD ROW A NAMES A1");
    let events = shop.events();
    for (file, options, cause) in [
        (
            "item,unit\nnew,x\nstalls,A1",
            &[][..],
            "row 3, row: the sale has \"A1\" in the row \"A\"",
        ),
        (
            "item,unit\nnew,x\nnew,x",
            &[],
            "row 3, column unit: \"x\" is also in row 2",
        ),
        (
            "item,unit\nnew,x\ndrinks,y",
            &[],
            "row 3, column item: the item counts its stock",
        ),
        (
            "item,unit\nnew,x\n,y",
            &[],
            "row 3, column item: it is empty",
        ),
        ("unit\nx", &[], "the sale's items have names"),
        ("item,unit,row,secret\nnew,x,A,y", &[], "a row or a secret"),
        (
            "item,unit,Voucher code\nnew,x,y",
            &[],
            "--column 'secret=Voucher code'",
        ),
        (
            "item,unit,In stock\nnew,pcs,5",
            &[],
            "--column 'total=In stock'",
        ),
        ("item,unit\nnew,x", &["--parts", "2"], "a sale in parts"),
        ("item,total\nnew,1\nstalls,9", &[], "row 3"),
    ] {
        shop.feed("load", file, options).fails(cause);
        assert_eq!(shop.events(), events, "{file}");
    }
}

#[test]
fn a_file_of_totals_may_have_a_unit_of_measure() {
    let mut shop = Shop::with("CREATE");
    shop.feed("load", "SKU,Unit,Qty\ntea,box,12", &[]).exits(0);
    assert_eq!(shop.ask("STOCK.GET ITEM tea"), "12");
}

#[test]
fn codes_load_and_amounts_may_repeat_if_that_is_meant() {
    let mut shop = Shop::with("CREATE LIMIT NONE");
    let amounts = format!("{CODES}c3,100.00\nc4,100.00");
    shop.feed("load", &amounts, &[])
        .fails("row 5, column secret: it is also in row 4");
    shop.feed("load", &amounts, &["--repeat-secrets"]).exits(0);
    shop.send("IMPORT mei QTY 4 CONFIRMED");
    let units = shop.ask("REVEAL USER mei")["units"].take();
    let secrets = Vec::from_iter(units.as_array().unwrap().iter().map(|it| &it["secret"]));
    assert_eq!(
        json!(secrets),
        json!(["hush-1", "hush, \"2\"", "100.00", "100.00"])
    );
}

#[test]
fn no_secret_is_ever_printed() {
    let mut shop = Shop::with("CREATE");
    for options in [&["--dry-run"][..], &[], &[]] {
        shop.feed("load", CODES, options)
            .exits(0)
            .never_shows("hush");
    }
    let (events, long) = (shop.events(), "hush".repeat(300));
    for (file, cause) in [
        ("c3,hush-3\nc4,hush-4", "no header row"),
        ("hush-3\nhush-4", "no header row"),
        ("secret\nhush-3", "no header row that names unit"),
        ("unit,secret\nc3,hush-3\nc4,hush-3", "--repeat-secrets"),
        (
            "unit,secret\nc3,hush-3\nc2,hush-4",
            "row 3: the sale has this unit with another secret",
        ),
        ("unit,secret\nc3,hush-3,hush-4", "more cells"),
        ("unit,secret\nc3 hush-3", "one cell"),
        ("unit,secret\nc3,\"hush-3\nc4,hush-4", "never closed"),
        ("unit,secret\n\"c3,hush-3\nc4\",hush-4", "row 2"),
        ("unit,secret\n\"c3\nhush-3\",hush-4", "several lines"),
        ("secret,unit\nTotal: hush-3,c3", "a row of sums"),
        ("unit,secret\nc3,hush\x07", "invisible"),
        ("unit,secret\nc3,hush\u{200B}", "invisible"),
        (
            "unit,secret\nc3,1.8E+18",
            "digits a spreadsheet has dropped",
        ),
        (&format!("unit,secret\nc3,{long}"), "the most is 1024"),
        ("unit,secret\nc3,", "it is empty"),
        ("unit\nc3", "secrets"),
    ] {
        shop.feed("load", file, &[])
            .fails(cause)
            .never_shows("hush");
        assert_eq!(shop.events(), events, "{file}");
    }
}

#[test]
fn a_later_file_cannot_bring_a_secret_back_unseen() {
    let mut shop = Shop::with("");
    shop.feed("load", CODES, &[]).exits(0);
    shop.feed("load", "unit,secret\nc3,hush-1", &[])
        .fails("2 units that the file lacks");
    shop.feed("load", format!("{CODES}c3,hush-1"), &[])
        .fails("also in row 2");
    assert_eq!(shop.ask("STOCK.GET"), "2");
    shop.feed("load", format!("{CODES}c3,hush-3"), &[])
        .exits(0)
        .prints("1 new");
}

#[test]
fn what_the_module_would_refuse_halfway_is_found_first() {
    let mut shop = Shop::with("UNIT ITEM seats ADD NAMES A1\nUNIT ITEM codes ADD SECRETS c1 hush");
    let events = shop.events();
    for (file, cause) in [
        ("item,unit\nseats,A2\ncodes,c2", "row 3: "),
        ("item,unit,secret\nnew,n1,x\nseats,A2,y", "row 3: "),
        ("item,unit,secret\ncodes,c1,other", "another secret"),
        ("item,unit,secret\nnew,n1,123456.0", "formatted as a number"),
        (
            "item,unit,start\nnew,n1,2031-01-01T00:00:00Z",
            "--ignore start",
        ),
    ] {
        for options in [&["--dry-run"][..], &[]] {
            shop.feed("load", file, options).fails(cause);
        }
    }
    assert_eq!(shop.events(), events);
}

#[test]
fn a_seat_may_be_named_by_its_row_and_number() {
    let (mut shop, file) = (Shop::with(""), "Row,Seat\nA,1\nB,1");
    shop.feed("load", file, &[]).fails("--column unit=Row+Seat");
    shop.feed("load", file, &["--column", "unit=Row+Seat"])
        .exits(0);
    assert_eq!(units(&mut shop, ""), ["A A-1 free", "B B-1 free"]);
}
