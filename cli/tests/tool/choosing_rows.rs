//! `--only`, `--skip`, `--map` and joined columns, on the shapes of shops' exports.

use crate::kit::{Ran, Shop};

const LISTING: &str =
    "Item number,Variation details,Available quantity\n11,,5\n11,Red,2\n11,Blue,3";

/// Loads a new sale, which must then have these totals.
#[track_caller]
fn loads(shop: &mut Shop, file: &str, options: &[&str], totals: &str) -> Ran {
    let ran = shop.feed("load", file, options).exits(0);
    let items = shop.ask("ITEMS");
    let pair = |it: &serde_json::Value| format!("{}={}", it["item"].as_str().unwrap(), it["total"]);
    assert_eq!(
        Vec::from_iter(items.as_array().unwrap().iter().map(pair)).join(" "),
        totals
    );
    shop.client.ok("DEL s");
    ran
}

#[test]
fn three_zeros_are_decimals_only_where_the_column_shows_it() {
    let (mut shop, total) = (Shop::with(""), ["--column", "total=In stock"]);
    let file = "SKU,In stock\nK1,9769.000\nK2,0.000\nK3,12.000";
    loads(&mut shop, file, &total, "K1=9769 K2=0 K3=12");
    loads(&mut shop, "sku;qty\nK1;12,000\nK2;0,000", &[], "K1=12 K2=0");
    for other in ["5.000", "0,000", "5000"] {
        shop.feed("load", format!("sku;qty\nK1;12.000\nK2;{other}"), &[])
            .fails("row 2, column qty: \"12.000\" is not")
            .tells("Only if it does not, add --map 'qty:*.000=*'");
    }
    loads(
        &mut shop,
        "sku,qty\nK1,12.000",
        &["--map", "qty:*.000=*"],
        "K1=12",
    );
}

#[test]
fn untracked_and_oversold_goods_can_be_skipped_and_are_counted() {
    let (mut shop, file) = (Shop::with(""), "SKU,Stock\nK1,5\nK2,\nK3,-2\nK4,-17");
    shop.feed("load", file, &[])
        .fails("--skip 'Stock='")
        .tells("--skip 'Stock=-*'")
        .tells("--map 'Stock:-*=0'");
    loads(
        &mut shop,
        file,
        &["--skip", "Stock=", "--skip", "Stock=-*"],
        "K1=5",
    )
    .tells("skipping 1 row by --skip 'Stock='")
    .tells("skipping 2 rows by --skip 'Stock=-*'");
    loads(
        &mut shop,
        file,
        &["--only", "stock=*", "--map", "Stock:-*=0"],
        "K1=5 K3=0 K4=0",
    )
    .tells("skipping 1 row by --only");
}

#[test]
fn a_listing_is_never_counted_together_with_its_variants() {
    let mut shop = Shop::with("");
    let whole = [
        "--column",
        "total=Available quantity",
        "--column",
        "item=Item number",
    ];
    let joined = [&whole[..3], &["item=Item number+Variation details"]].concat();
    let with = |flags: &[&'static str], more: &[&'static str]| [flags, more].concat();
    shop.feed("load", LISTING, &whole)
        .fails("--only or --skip")
        .never_shows("--sum");
    for options in [with(&whole, &["--sum"]), joined.clone()] {
        shop.feed("load", LISTING, &options)
            .fails("row 2, column Available quantity: it is the sum")
            .never_shows("--as-written");
    }
    loads(
        &mut shop,
        LISTING,
        &with(&whole, &["--only", "Variation details="]),
        "11=5",
    );
    loads(
        &mut shop,
        LISTING,
        &with(&whole, &["--skip", "Variation details=", "--sum"]),
        "11=5",
    );
    loads(
        &mut shop,
        LISTING,
        &with(&joined, &["--skip", "Variation details="]),
        "11-Red=2 11-Blue=3",
    );
    let parent = ["--skip", "Item number+Variation details=11"];
    loads(
        &mut shop,
        &format!("{LISTING}\n12,,7"),
        &with(&joined, &parent),
        "11-Red=2 11-Blue=3 12=7",
    );
    let sizes = "style,size,qty,note\na,S,4,new\na,M,4,";
    loads(
        &mut shop,
        sizes,
        &["--column", "item=style+size"],
        "a-S=4 a-M=4",
    );
}

#[test]
fn values_of_one_heading_are_choices_and_headings_must_all_fit() {
    let file =
        "sku,qty,site,state\na,1,North,on\na,2,south,on\na,4,west,on\na,8,south,off\nTotal,15,,";
    let only = [
        "--only",
        "site=north",
        "--only",
        "site=South",
        "--only",
        "state=on",
        "--only",
        "site=wets",
        "--sum",
    ];
    loads(&mut Shop::with(""), file, &only, "a=3")
        .tells("skipping 3 rows")
        .tells("no row fits --only 'site=wets'")
        .never_shows("site=north");
}

#[test]
fn a_flag_that_cannot_be_meant_or_a_row_that_is_out_of_place_changes_nothing() {
    let mut shop = Shop::with("");
    for (row, flags, cause) in [
        (
            "",
            ["--only", "sight=n"],
            "must be one of the headings, which are \"sku\"",
        ),
        ("", ["--skip", "site"], "--skip HEADING=VALUE"),
        ("", ["--map", "n=s"], "--map HEADING:OLD=NEW"),
        ("", ["--only", "site=north"], "leave none of its rows"),
        ("", ["--only", "site!=n"], "only a plain ="),
        ("", ["--only", "qty >= 1"], "only a plain ="),
        ("", ["--skip", "site==n"], "only a plain ="),
        ("", ["--skip", "site=*n*"], "only one *"),
        ("", ["--sheet", "A"], "--sheet is for a workbook"),
        ("b,1,000,n", ["--only", "site=n"], "more cells"),
        ("b,1,\"s\nc,1,n", ["--only", "site=n"], "never closed"),
        (
            "site,sku,qty\nn,b,1",
            ["--only", "site=n"],
            "a second header",
        ),
        (
            "1.8E+18,1,n",
            ["--column", "item=sku+site"],
            "a spreadsheet has dropped",
        ),
    ] {
        shop.feed("load", format!("sku,qty,site\na,1,n\n{row}"), &flags)
            .fails(cause);
    }
    assert_eq!(shop.client.ok("DBSIZE"), 0);
}

#[test]
fn another_systems_states_are_mapped_for_orders_and_choose_users() {
    let mut shop = Shop::with("STOCK.SET 5");
    let file =
        "Order #,Email,Attendee Status\n1,a@example.com,Attending\n2,b@example.com,Not Attending";
    let mut options = vec![
        "--column",
        "user_id=Email",
        "--column",
        "state=Attendee Status",
    ];
    options.extend(["--map", "Attendee Status:Attending=confirmed"]);
    shop.feed("import", file, &options)
        .fails("row 3")
        .tells("--map 'HEADING:WORD=STATE'");
    options.extend(["--map", "Attendee Status:Not Attending=cancelled"]);
    shop.feed("import", file, &options).exits(0);
    assert_eq!(
        shop.orders(),
        ["a@example.com|1|confirmed|1", "b@example.com|2|cancelled|1"]
    );

    let ban = [
        "--ban",
        "--column",
        "user=Email",
        "--only",
        "Attendee Status=Not *",
    ];
    shop.feed("access", file, &ban)
        .exits(0)
        .prints("Banned 1 user.");
    assert_eq!(shop.ask("BUY b@example.com"), "NOT_ALLOWED");
}

#[test]
fn two_sizes_of_one_listing_are_summed_or_are_two_items() {
    let file = "user,order,item,size,qty\nann,1,shirt,S,1\nann,1,shirt,M,2";
    let mut shop = Shop::with("STOCK.SET 5 ITEM shirt");
    shop.feed("import", file, &[])
        .fails("has this item already");
    shop.feed("import", file, &["--sum"]).exits(0);
    assert_eq!(shop.ask("STOCK.GET ITEM shirt"), "2");

    shop.client.ok("DEL s");
    shop.send("STOCK.SET 5 ITEM shirt-S\nSTOCK.SET 5 ITEM shirt-M");
    shop.feed("import", file, &["--column", "item=item+size"])
        .exits(0);
    assert_eq!(shop.orders(), ["ann|1|placed|3"]);
    assert_eq!(shop.ask("STOCK.GET ITEM shirt-M"), "3");
}
