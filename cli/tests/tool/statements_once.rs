//! The shop's statements run once for each event, whatever is lost, killed or brought in.

use crate::kit::{Database, Engine};
use crate::restore_at_random::{act_at_random, open, seeds};
use crate::statements::{Own, manual};

on_each_database!(
    a_loss_and_a_restore_apply_nothing_twice,
    orders_that_the_shop_may_have_are_not_guessed_at,
    kills_and_rivals_apply_nothing_twice,
);

impl Own {
    fn lose(&mut self, lines: &str) {
        let before = self.shop.client.dump("s");
        self.shop.send(lines);
        self.sync(&[]).exits(0);
        self.shop.client.restore("s", &before).unwrap();
    }
}

fn a_loss_and_a_restore_apply_nothing_twice(engine: Engine) {
    let mut own = Own::new(engine);
    own.shop.send("BUY 1 ORDER a ITEM 1 1");
    own.lose(
        "CONFIRM ORDER a PAYMENT p\nBUY 2 ORDER b ITEM 1 2\nBUY 3 ORDER c ITEM 2 2
         CONFIRM ORDER c\nREFUND ORDER c ITEM 2 1 ID r\nBUY 4 ORDER d ITEM 2 1\nBUY 6 ORDER f ITEM 2 1",
    );
    // Another order takes a lost number, and two things are sent again.
    (own.shop).send("BUY 5 ORDER e ITEM 1 1\nBUY 2 ORDER b ITEM 1 2\nCONFIRM ORDER a PAYMENT p");
    own.sync(&[]).exits(0).tells("DIVERGED");
    assert_eq!(own.stock(), ["6", "7"]);
    // What only `restore` sees is left for `sync`.
    own.shop.send("CANCEL ORDER e\nCANCEL ORDER f");
    (own.shop.restore_with(&own.database, &["--give-up", "4"])).exits(0);
    assert_eq!(own.pending().len(), 3);
    own.sync(&[]).exits(0);
    let orders = own.orders();
    assert_eq!(
        orders.join(" "),
        "1|a|confirmed|1 2|b|placed|2 3|c|confirmed|1 4|d|cancelled|1 5|e|cancelled|1 6|f|cancelled|1"
    );
    own.shop.client.ok("DEL s");
    own.shop.restore(&own.database).exits(0);
    own.assert_agrees();

    // The manual's repair of rows that were deleted.
    (own.database).query("DELETE FROM seckill_orders WHERE order_id = 'b'");
    (own.database).query("UPDATE seckill_sales SET event_cursor = '0'");
    own.assert_agrees();
    assert_eq!(own.orders(), orders);
    own.shop.send("CANCEL ORDER b");
    own.assert_agrees();
}

fn orders_that_the_shop_may_have_are_not_guessed_at(engine: Engine) {
    for choice in ["apply", "skip"] {
        let mut own = Own::new(engine);
        let has = |own: &Own, user, state| {
            if choice == "skip" {
                let columns = "t_order (id, user_id, qty, status)";
                let values = format!("('o{user}', {user}, 1, '{state}')");
                (own.database).query(&format!("INSERT INTO {columns} VALUES {values}"));
                (own.database).query("UPDATE t_good SET stock = stock - 1 WHERE id = 1");
            }
        };
        own.shop.send("BUY 1 ORDER o1 ITEM 1 1\nCONFIRM ORDER o1");
        own.shop.sync(&own.database);
        has(&own, 1, "confirmed");
        own.sync(&[]).fails("--existing");
        own.sync(&["--existing", choice]).exits(0);
        own.assert_agrees();

        let file = "user_id,order_id,item,state\n2,o2,1,placed\n";
        own.shop.feed("import", file, &[]).exits(0);
        (own.shop).send("IMPORT 3 ORDER o3 ITEM 1 1 CONFIRMED\nCANCEL ORDER o2");
        has(&own, 2, "placed");
        has(&own, 3, "confirmed");
        (own.shop.sync_with(&own.database, &[])).fails("needs --statements");
        own.sync(&[]).exits(1).tells("--existing");
        own.sync(&["--existing", choice]).exits(0);
        own.shop.feed("import", file, &[]);
        own.assert_agrees();
    }
}

fn kills_and_rivals_apply_nothing_twice(engine: Engine) {
    let mut own = Own::new(engine);
    own.shop.send("STOCK.SET 1000 ITEM 1");
    (own.database).query("UPDATE t_good SET stock = 1000 WHERE id = 1");
    let before = own.shop.events();
    for round in 1..5 {
        let (mut rivals, seq) = ([own.follow(), own.follow()], own.shop.events());
        for n in round * 100..round * 100 + 70 {
            own.shop.send(&format!("BUY {n} ORDER o{n} ITEM 1 1"));
        }
        rivals[0].until("it has moved", || own.database.seq() > seq);
        // They are killed with work in hand.
        let more = (0..150).map(|n| format!("SECKILL.BUY s {round} ORDER {round}-{n} ITEM 1 1"));
        assert!(own.shop.client.pipeline(more).iter().all(Result::is_ok));
        std::thread::sleep(std::time::Duration::from_millis(20 * round));
        drop(rivals);
        let torn = format!(
            "SELECT sale FROM seckill_sales WHERE seq - {before} <> (SELECT COUNT(*) FROM seckill_orders) \
             OR seq - {before} <> (SELECT COUNT(*) FROM t_order)"
        );
        assert_eq!(own.database.query(&torn), [""; 0]);
    }
    own.assert_agrees();
    own.shop.assert_agrees_with(&own.database);
}

#[test]
fn a_fault_that_passes_is_no_refusal() {
    for engine in [Engine::MariaDb, Engine::Postgres] {
        let mut own = Own::new(engine);
        let obstacle = Database::at(&own.database.url);
        let mut sync = own.follow();
        sync.until("it has begun", || own.database.seq() > 0);
        obstacle.query("BEGIN");
        obstacle.query("UPDATE t_good SET stock = 10");
        own.shop.send("BUY 1 ORDER a ITEM 1 1");
        let (find, end) = match engine {
            Engine::Postgres => (
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
                "SELECT pg_terminate_backend(ID)",
            ),
            _ => (
                "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'UPDATE t_good%'",
                "KILL ID",
            ),
        };
        sync.until("it waits", || !own.database.query(find).is_empty());
        (own.database).query(&end.replace("ID", &own.database.query(find)[0]));
        sync.until_it_says("trying again");
        obstacle.query("ROLLBACK");
        sync.until_it_says("working again").never_shows("REFUSED");
        own.assert_agrees();
    }
}

#[test]
fn a_deadlock_is_no_refusal() {
    let mut own = Own::new(Engine::Postgres);
    own.database.query(
        "CREATE SEQUENCE tries;
         CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN IF nextval(''tries'') < 3 THEN RAISE deadlock_detected; END IF; RETURN NEW; END';
         CREATE TRIGGER clash BEFORE UPDATE ON t_good FOR EACH ROW EXECUTE FUNCTION clash()",
    );
    own.shop.send("BUY 1 ORDER a ITEM 1 1");
    own.sync(&[])
        .exits(0)
        .tells("trying again")
        .never_shows("REFUSED");
    own.assert_agrees();
}

#[test]
fn units_that_were_taken_off_sale_before_there_were_statements_stay_taken() {
    let mut own = Own::new(Engine::Sqlite);
    for (n, refund) in [
        "",
        "NORESTOCK",
        "ITEM 1 1 ID r NORESTOCK",
        "ITEM 1 1 ITEM 2 2 ID r NORESTOCK",
        "ITEM 2 1 ID r",
    ]
    .iter()
    .enumerate()
    {
        (own.shop).send(&format!(
            "BUY {n} ORDER o{n} ITEM 1 1 ITEM 2 2\nCONFIRM ORDER o{n}\nREFUND ORDER o{n} {refund}"
        ));
    }
    own.shop.ask("UNIT ITEM 3 ADD SECRETS a A b B c C d D");
    own.database.query("INSERT INTO t_good VALUES (3, 4)");
    (own.shop).send(
        "BUY 7 ORDER codes ITEM 3 3\nCONFIRM ORDER codes
         REFUND ORDER codes ITEM 3 1 ID r UNIT a\nREFUND ORDER codes",
    );
    own.shop.sync(&own.database);
    own.sync(&["--existing", "apply"]).exits(0);
    assert_eq!(own.stock(), ["6", "3", "1"]);
}

#[test]
fn archiving_strands_no_event_and_keeps_to_the_statements() {
    let mut own = Own::new(Engine::Sqlite);
    own.shop.send("BUY 13 ORDER a ITEM 1 1");
    own.sync(&[]).exits(1);
    own.shop.client.ok("DEL s");
    own.shop.send("STOCK.SET 5 ITEM 2\nBUY 2 ORDER b ITEM 2 1");
    let archive = ["--archive-as", "old"];
    own.sync(&archive).fails("seckill_pending");
    own.write(manual().replace(":user_id", ":user_id + 100"));
    own.sync(&[]).fails("DIVERGED");
    (own.shop.sync_with(&own.database, &archive)).fails("needs --statements");
    own.sync(&archive).exits(0);
    assert_eq!(own.orders(), ["102|b|placed|1", "113|a|placed|1"]);
}

#[test]
fn skipping_cannot_be_left_on() {
    let (own, rest) = (
        Own::new(Engine::Sqlite),
        ["--statements", "x", "--existing", "skip"],
    );
    let arguments = [&["sync", "s", "--to", &own.database.url], &rest[..]].concat();
    own.shop.run(&arguments).fails("needs --once");
}

#[test]
fn a_lost_hold_that_cannot_come_back_still_expires() {
    let mut own = Own::new(Engine::Sqlite);
    own.write(manual().replace("= :order_id", "= :order_id AND user_id = :user_id"));
    own.lose("BUY 1 ORDER a ITEM 1 1");
    own.shop.send("BUY 2 ORDER a ITEM 2 1");
    (own.database).query("UPDATE seckill_orders SET expires_at = 1700000000000");
    own.shop.restore(&own.database).exits(0);
    own.sync(&[]).exits(0);
    assert_eq!(own.orders(), ["1|a|expired|1", "2|a|placed|1"]);
    assert_eq!(own.stock(), ["10", "9"]);
}

#[test]
fn after_any_history_with_losses_the_shop_has_what_the_rows_say() {
    let mut own = Own::new(Engine::Sqlite);
    own.write(
        "-- on placed
         INSERT INTO t_order VALUES (:row_no, :state);
         -- on amended, confirmed, cancelled, expired, returned, refunded
         UPDATE t_order SET status = :state WHERE id = :row_no;
         -- on amended, returned, refunded
         DELETE FROM t_line WHERE id = :row_no;
         -- on placed, amended, returned, refunded
         INSERT INTO t_line VALUES (:row_no, :item, :qty);
         -- on stock
         INSERT INTO t_taken VALUES (:item, :taken)",
    );
    let live = "FROM seckill_orders, json_each(items) WHERE state IN ('placed', 'confirmed')";
    // Seats and codes are also taken off sale.
    let pairs = [
        (
            "SELECT * FROM t_order",
            "SELECT row_no, state FROM seckill_orders".into(),
        ),
        (
            "SELECT id, item, qty FROM t_line JOIN t_order USING (id) WHERE status IN ('placed', 'confirmed')",
            format!("SELECT row_no, value ->> 'item', value ->> 'qty' {live}"),
        ),
        (
            "SELECT item, SUM(qty) FROM t_taken WHERE item IN ('x', 'y') GROUP BY 1 HAVING SUM(qty) <> 0",
            format!(
                "SELECT value ->> 'item' AS item, SUM(value ->> 'qty') {live} AND item IN ('x', 'y') GROUP BY 1"
            ),
        ),
    ];
    for seed in seeds(4) {
        let random = &mut fastrand::Rng::with_seed(seed);
        own.database = Database::new(Engine::Sqlite);
        for table in [
            "t_order (id, status)",
            "t_line (id, item, qty)",
            "t_taken (item, qty)",
        ] {
            own.database.query(&format!("CREATE TABLE {table}"));
        }
        own.shop.client.ok("DEL s");
        open(&mut own.shop, "", 12, 12);
        for round in 0..3 {
            let earlier = own.shop.client.dump("s");
            act_at_random(&mut own.shop, random);
            own.sync(&["--existing", "apply"]).exits(0);
            own.shop.client.restore("s", &earlier).unwrap();
            act_at_random(&mut own.shop, random);
            own.shop.restore(&own.database);
            let rows =
                (own.database).query("SELECT row_no FROM seckill_orders WHERE forgotten = 1");
            let options = Vec::from_iter(rows.iter().flat_map(|row| ["--give-up", row]));
            own.shop.restore_with(&own.database, &options);
            own.sync(&["--existing", "apply"]).exits(0);
            for (ours, theirs) in &pairs {
                let sorted = |sql: &str| own.database.query(&format!("{sql} ORDER BY 1, 2"));
                assert_eq!(sorted(ours), sorted(theirs), "seed {seed}, round {round}");
            }
            own.shop.send("CONFIG FROZEN NO");
        }
    }
}
