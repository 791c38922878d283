//! `access` and `draw`.

use crate::kit::Shop;

#[test]
fn a_list_of_users_is_invited_banned_or_reset() {
    let mut shop = Shop::with("CREATE INVITED YES\nSTOCK.SET 9");
    let guests = (0..2500).fold("Guests\n\nUser ID;Name\n".to_owned(), |file, n| {
        file + &format!("{n:04};x\n")
    });
    shop.feed("access", &guests, &["--invite"])
        .exits(0)
        .prints("Invited 2500 users.");
    shop.feed(
        "access",
        "E-Mail\n0001",
        &["--ban", "--column", "user=E-Mail"],
    )
    .exits(0);
    let answers =
        |shop: &mut Shop| ["0001", "2499", "1"].map(|user| shop.ask(&format!("CHECK {user}")));
    assert_eq!(answers(&mut shop), ["NOT_ALLOWED", "OK", "NOT_ALLOWED"]);
    shop.feed("access", "user\n0001\n2499", &["--reset"])
        .exits(0);
    shop.feed("access", "user\n0001", &["--invite"]).exits(0);
    assert_eq!(answers(&mut shop), ["OK", "NOT_ALLOWED", "NOT_ALLOWED"]);
}

#[test]
fn a_faulty_list_changes_nobody() {
    let mut shop = Shop::with("");
    shop.feed("access", "user\nann", &["--ban"])
        .fails("no such sale");
    shop.send("STOCK.SET 9");
    let before = shop.client.dump("s");
    for (file, options, message) in [
        ("user\nann\n1.8E+18", &["--ban"][..], "row 3, column user"),
        ("user\nann\n(1 row)", &["--ban"], "looks like a footer"),
        ("ann\nbob", &["--ban"], "--column 'user_id=HEADING'"),
        ("user\nann", &[], "--invite"),
        ("user\nann", &["--ban", "--reset"], "cannot be used with"),
    ] {
        shop.feed("access", file, options).fails(message);
    }
    assert_eq!(shop.client.dump("s"), before);
}

#[test]
fn the_entrants_are_the_same_before_and_after_the_draw() {
    let mut shop = Shop::with("CREATE LIMIT 2 QUEUE 9 DRAW 2099-01-01T00:00:00Z\nSTOCK.SET 2");
    for entry in [
        "小明 ORDER 1",
        "\"bob\\ ORDER 2",
        "cat ORDER 3",
        "小明 ORDER 4",
    ] {
        assert_eq!(shop.ask(&format!("JOIN {entry}")), "WAITING");
    }
    shop.send("CANCEL ORDER 3");
    let draw = |shop: &Shop, options: &[&str]| shop.run(&[&["draw", "s"], options].concat());
    let entrants = "小明\n\"bob\\\n小明\n";
    assert_eq!(
        draw(&shop, &["--entrants"])
            .exits(0)
            .tells("not final")
            .stdout,
        entrants
    );
    draw(&shop, &["--seed", "x"]).fails("entries are open until 2099-01-01");

    shop.send("CONFIG DRAW 2020-01-01T00:00:00Z");
    assert_eq!(draw(&shop, &["--entrants"]).exits(0).stderr, "");
    for _ in 0..2 {
        draw(&shop, &["--seed", "-7 12"]).exits(0);
    }
    draw(&shop, &["--seed", "x"]).fails("another seed, \"-7 12\"");
    assert_eq!(shop.ask("JOIN dan ORDER 5"), "WAITING");
    assert_eq!(shop.ask("INFO")["sold"], 2);
    assert_eq!(draw(&shop, &["--entrants"]).exits(0).stdout, entrants);
    shop.trim();
    draw(&shop, &["--entrants"]).fails("trimmed");
    draw(&Shop::with("STOCK.SET 1"), &["--seed", "x"]).fails("has no draw");
}
