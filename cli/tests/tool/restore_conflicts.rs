//! Orders that have gone one way in the lost history, and another since.

use crate::kit::{Database, Engine, Shop};
use crate::restore::dry_run;

const GIVE_UP: &[&str] = &["--give-up", "1"];

/// Ann buys two units. Commands are parted by commas, and `r1` is a refund of one unit under that id.
fn after_losing(lost: &str, since: &str) -> (Shop, Database) {
    let line = |step: &str| match step.split_once(' ') {
        Some((verb, options)) => format!("{verb} ORDER a {options}\n"),
        None if step.starts_with('r') => format!("REFUND ORDER a QTY 1 ID {step}\n"),
        None => format!("{step} ORDER a\n"),
    };
    let steps = |all: &str| String::from_iter(all.split_terminator(", ").map(line));
    let database = Database::new(Engine::Sqlite);
    let mut shop = Shop::with("STOCK.SET 9 LIMIT 5 HOLD 1h\nBUY ann ORDER a QTY 2 DATA x");
    shop.lose(&steps(lost), &database);
    shop.send(&steps(since));
    (shop, database)
}

#[test]
fn a_conflict_is_listed_and_changes_neither_side_until_it_is_given_up() {
    let (larger, smaller) = (
        "AMEND QTY 5, CONFIRM IFREVISION 2, r1",
        "AMEND QTY 1, CONFIRM IFREVISION 2",
    );
    for (lost, since, reason, settled) in [
        (larger, "CONFIRM, r2", "changed in Redis too", "confirmed|1"),
        (
            larger,
            "CONFIRM, r1, r2",
            "changed in Redis too",
            "refunded|1",
        ),
        (
            smaller,
            "CONFIRM, r1",
            "changed in Redis too",
            "confirmed|1",
        ),
        (
            "CONFIRM, r1",
            "CONFIRM, r2",
            "changed in Redis too",
            "confirmed|1",
        ),
        (
            "CONFIRM, r1",
            "CONFIRM, REFUND",
            "changed in Redis too",
            "refunded|2",
        ),
        (
            "CONFIRM, REFUND",
            "CONFIRM, r1",
            "changed in Redis too",
            "confirmed|1",
        ),
        ("CONFIRM", "AMEND QTY 5", "has been amended", "refunded|5"),
        (smaller, "AMEND QTY 5", "has been amended", "refunded|5"),
        ("CANCEL", "AMEND QTY 5", "has been amended", "cancelled|5"),
        ("CONFIRM", "CANCEL", "Redis has cancelled it", "cancelled|2"),
    ] {
        println!("{lost}; {since}");
        let (mut shop, database) = after_losing(lost, since);
        let before = (shop.orders(), database.orders());
        for ran in [dry_run(&shop, &database), shop.restore(&database)] {
            ran.exits(1).prints(reason).prints("--give-up 1");
        }
        shop.audit(&database).exits(1);
        assert_eq!((shop.orders(), database.orders()), before);
        for _ in 0..2 {
            shop.restore_with(&database, GIVE_UP).exits(0);
            assert_eq!(shop.orders(), [format!("ann|a|{settled}")]);
            assert_eq!(database.forgotten(), [""; 0]);
            shop.audit(&database).exits(0);
        }
    }
}

#[test]
fn an_order_that_has_all_of_the_other_history_is_no_conflict() {
    for (lost, since, order) in [
        ("CONFIRM, r1", "CONFIRM, r2, r1", "refunded|1"),
        (
            "AMEND QTY 5, CONFIRM IFREVISION 2, r1",
            "CONFIRM, r1",
            "confirmed|4",
        ),
        ("AMEND DATA y, AMEND DATA x", "", "placed|2"),
    ] {
        let (mut shop, database) = after_losing(lost, since);
        shop.restore(&database).exits(0);
        assert_eq!(shop.orders(), [format!("ann|a|{order}")], "{lost}; {since}");
        shop.assert_agrees_with(&database);
    }
}

#[test]
fn a_conflict_outlasts_a_second_loss() {
    let (mut shop, database) = after_losing("CONFIRM, r1", "CONFIRM, r2");
    shop.sync(&database);
    shop.client.ok("DEL s");
    shop.restore(&database)
        .exits(1)
        .prints("\"r1\"")
        .prints("\"r2\"");
    shop.restore_with(&database, GIVE_UP).exits(0);
    shop.assert_agrees_with(&database);
}

#[test]
fn a_second_payment_since_a_loss_is_listed_until_it_is_settled() {
    for lost in ["CONFIRM PAYMENT P1", "REFUND PAYMENT P1"] {
        let (mut shop, database) = after_losing(lost, "CONFIRM PAYMENT P2");
        shop.restore(&database).exits(1).prints("it was paid twice");
        shop.audit(&database).exits(1);
        let payment = || database.query("SELECT payment_id FROM seckill_orders");
        assert_eq!(payment(), ["P1"]);
        shop.restore_with(&database, &["--give-up", "1,7"])
            .fails("no row 7");
        shop.restore_with(&database, GIVE_UP).exits(0);
        assert_eq!(payment(), ["P2"]);
        assert_eq!(shop.orders(), ["ann|a|confirmed|2"]);
        shop.assert_agrees_with(&database);
    }
}

#[test]
fn a_second_payment_outlasts_a_second_loss_and_what_follows_it() {
    for since in ["AMEND ORDER a DATA x2", "CONFIRM ORDER a PAYMENT P1"] {
        let (mut shop, database) = after_losing("CONFIRM PAYMENT P1", "");
        shop.lose("CONFIRM ORDER a PAYMENT P2", &database);
        shop.send(since);
        for ran in [dry_run(&shop, &database), shop.restore(&database)] {
            ran.exits(1).prints("\"P2\"").prints("paid twice");
        }
        shop.restore_with(&database, GIVE_UP).exits(0);
        assert_eq!(shop.ask("ORDERS")[0]["payment"], "P1");
        assert_eq!(shop.orders(), ["ann|a|confirmed|2"]);
        shop.assert_agrees_with(&database);
    }
}
