//! `load`, and with it the reading of files as people save them.

use serde_json::{Value, json};

use crate::kit::{Shop, seckill};

const CLEAN: &str = "item,total,limit,start,end
phone,1500,2,2026-11-11T00:00:00+08:00,2026-11-12T00:00:00+08:00
茶杯,40,,,
007,7,1,,
";

fn fresh() -> Shop {
    Shop::with("CREATE LIMIT 5")
}

/// Item, total, limit, start and end of each item.
fn items(shop: &mut Shop) -> Value {
    let row =
        |item: &Value| json!(["item", "total", "limit", "start", "end"].map(|field| &item[field]));
    shop.ask("ITEMS")
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

fn clean_items() -> Value {
    json!([
        [
            "phone",
            1500,
            2,
            1_794_326_400_000_i64,
            1_794_412_800_000_i64
        ],
        ["茶杯", 40, null, null, null],
        ["007", 7, 1, null, null],
    ])
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let quoted = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let texts = [
        CLEAN.into(),
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        CLEAN.replace(',', ";"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        CLEAN.replace("item,total,limit", " Item ,TOTAL,Limit*"),
        CLEAN.replace('\n', "\n\n,,,,\n"),
        CLEAN.replace('\n', ",,\n"),
        format!("双十一 stock, final,,,\n\n{CLEAN}"),
        CLEAN.lines().map(quoted).collect(),
        CLEAN.replace("1500", "1500.00").replace("40,", "40,none"),
        CLEAN.replace("T00:00:00+08:00", " 00:00+08"),
        CLEAN.replace("007,", "item,total,limit,start,end\n007,"),
    ];
    let utf16 = format!("\u{FEFF}{}", CLEAN.replace(',', "\t"));
    let encoded = [
        (
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "utf-8",
        ),
        (encoding_rs::GBK.encode(CLEAN).0.into_owned(), "gbk"),
    ];
    let mut shop = fresh();
    for (file, encoding) in texts
        .map(|text| (text.into_bytes(), "utf-8"))
        .into_iter()
        .chain(encoded)
    {
        println!("{:?}", String::from_utf8_lossy(&file));
        let loaded = shop.feed("load", file, &["--encoding", encoding]).exits(0);
        assert_eq!(
            loaded.stdout,
            "Loaded 3 items, 3 new. \"s\" has 1547 units in all.\n"
        );
        assert_eq!(items(&mut shop), clean_items());
        shop.client.ok("DEL s");
        shop.send("CREATE LIMIT 5");
    }
}

#[test]
fn a_fault_names_its_row_and_column_and_nothing_changes() {
    let mut shop = fresh();
    shop.send("STOCK.SET 9 ITEM old\nBUY ann ITEM old 3");
    let before = shop.client.dump("s");
    let long = format!("{},1", "x".repeat(257));
    for (row, message) in [
        ("a,many", "total: \"many\" is not a whole number"),
        ("a,-1", "total: \"-1\" is not"),
        ("a,1.5", "total: \"1.5\" is not"),
        ("a,12.000", "total: \"12.000\" is not"),
        ("a,\"12,000\"", "total: \"12,000\" is not"),
        ("a,1.23E+05", "total: \"1.23E+05\" is not"),
        (
            "a,9223372036854775808",
            "total: \"9223372036854775808\" is not",
        ),
        ("a,1000000000000000", "total: a sale's totals may add up to"),
        ("a,", "total: it is empty"),
        (
            "old,2",
            "total: 2 is below the 3 units already held or sold",
        ),
        (",1", "item: it is empty"),
        ("007,1", "item: \"007\" is also in row 4"),
        (
            "6.9E+12,1",
            "item: \"6.9E+12\" is a long number whose digits a spreadsheet has dropped",
        ),
        (
            "a\u{200B},1",
            "item: \"a\\u{200b}\" holds an invisible character",
        ),
        (
            " \"a\",1",
            "item: there is a space before its opening quote",
        ),
        (&long, "item: it has 257 bytes"),
        ("a,1,0", "limit: \"0\" is not"),
        ("a,1,6", "limit: 6 is above the sale's limit of 5"),
        (
            "a,1,,2026-11-11 00:00:00",
            "start: \"2026-11-11 00:00:00\" is not a time with its offset",
        ),
        ("a,1,,01/02/2026", "start: \"01/02/2026\" is not a time"),
        ("a,1,,1794326400", "start: \"1794326400\" is not between"),
        (
            "a,1,,1794326400000,1794326400000",
            "end: the item's end must be after its start",
        ),
        ("a,1,,,,x", "6: the row has more cells than the header"),
        ("a,\"1\nb,2", "2: its double quote is never closed"),
        ("Total,1547", "1: \"Total\" looks like a row of sums"),
        ("合计：,1547", "1: \"合计：\" looks like a row of sums"),
    ] {
        for line_end in ["\n", "\r\n"] {
            let file = format!("{CLEAN}\n{row}\n").replace('\n', line_end);
            shop.feed("load", file, &[])
                .fails("1 fault, so nothing was changed")
                .tells(&format!("row 6, column {message}"));
        }
    }
    assert_eq!(shop.client.dump("s"), before);
}

#[test]
fn a_file_that_is_no_table_of_items_says_why() {
    let mut shop = Shop::with("");
    let gbk = encoding_rs::GBK.encode(CLEAN).0;
    for (file, message) in [
        (
            &*gbk,
            "is not UTF-8 text. Name its encoding, as in --encoding gbk",
        ),
        (b"", "is empty"),
        (b"item,units\na,1", "has the headings \"item\", \"units\""),
        (b"item,total\n", "a header but no rows"),
        (
            b"item,total,Total\na,1,2",
            "row 1, column 3: the header has a second total column",
        ),
        (
            b"item,total,note\na,1,\"big\nb,2,small",
            "row 2, column 3: its double quote is never closed",
        ),
        (CLEAN.as_bytes(), "Add LIMIT NONE after the file"),
    ] {
        shop.feed("load", file, &[]).fails(message);
    }
    shop.feed("load", CLEAN, &["--encoding", "ansi"])
        .fails("--encoding takes a name");
    shop.run(&["load", "s", "missing.csv"])
        .fails("cannot read \"missing.csv\"");
    assert_eq!(shop.client.ok("DBSIZE"), 0);
    shop.send("STOCK.SET 1");
    shop.feed("load", CLEAN, &[]).fails("has an unnamed item");
}

#[test]
fn what_is_not_read_as_written_is_noted() {
    fresh()
        .feed("load", "item,total,limt\na,1,2\nb ,1,2", &[])
        .exits(0)
        .tells("not reading the columns \"limt\"")
        .tells("dropping the spaces around cells, first in row 3");
}

#[test]
fn loading_again_erases_no_sale_and_keeps_the_rules_that_it_does_not_name() {
    let mut shop = fresh();
    shop.feed("load", CLEAN, &[]).exits(0);
    shop.send("BUY ann ITEM 007 1");
    let events = shop.events();
    shop.feed("load", CLEAN, &[]).exits(0).prints("0 new");
    assert_eq!(
        (shop.events(), shop.ask("STOCK.GET ITEM 007")),
        (events, "6".into())
    );

    shop.feed("load", "item,total,end\nphone,9,\n7,1,", &[])
        .exits(0)
        .prints("2 items, 1 new");
    let items = items(&mut shop);
    assert_eq!(
        items[0],
        json!(["phone", 9, 2, 1_794_326_400_000_i64, null])
    );
    assert_eq!((&items[2][0], &items[3][0]), (&"007".into(), &"7".into()));
}

#[test]
fn the_file_may_be_standard_input() {
    let mut shop = fresh();
    let path = shop.server.dir().join("input");
    std::fs::write(&path, CLEAN).unwrap();
    let mut load = seckill(&shop.server.url());
    load.args(["load", "s", "-"])
        .stdin(std::fs::File::open(path).unwrap());
    assert!(load.output().unwrap().status.success());
    assert_eq!(items(&mut shop), clean_items());
}

#[test]
fn one_item_too_many_is_refused_before_any_is_loaded() {
    let mut shop = Shop::with("");
    let file = |items| {
        (0..items).fold("item,total\n".to_owned(), |file, n| {
            file + &format!("i{n},1\n")
        })
    };
    shop.feed("load", file(100_001), &[])
        .fails("row 100002, column item: a sale has 100000 items at most");
    assert_eq!(shop.client.ok("DBSIZE"), 0);
    shop.feed("load", file(1201), &[]).exits(0);
    assert_eq!(shop.ask("INFO")["total"], 1201);
}
