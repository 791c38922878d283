//! `sync --statements`: orders land in the shop's own tables, exactly once.

use crate::kit::{Database, Engine, Ran, Running, Shop};

on_each_database!(
    an_insert_and_an_update_are_the_whole_integration,
    each_line_refund_and_waiting_order_has_its_statements,
    a_bad_statement_stops_it_at_the_start,
    a_refused_event_holds_back_only_its_order,
    an_update_that_matches_no_row_is_refused,
    a_running_sync_retries_what_was_refused,
);

const SALE: &str = "STOCK.SET 10 ITEM 1\nSTOCK.SET 10 ITEM 2\nCONFIG LIMIT NONE HOLD 1h";
const NOTHING: [&str; 0] = [];

/// The file that the manual shows.
pub fn manual() -> String {
    let page = std::fs::read_to_string(testkit::repository().join("docs/migrating.md")).unwrap();
    let (_, rest) = page.split_once("```sql\n").unwrap();
    rest.split_once("```").unwrap().0.into()
}

/// A sale, and the shop's tables. `t_order` has no key, so an order that came twice would show.
pub struct Own {
    pub shop: Shop,
    pub database: Database,
    file: String,
}

impl Own {
    pub fn new(engine: Engine) -> Self {
        let (shop, database) = (Shop::with(SALE), Database::new(engine));
        let time = match engine {
            Engine::Postgres => "TIMESTAMP(3)",
            _ => "DATETIME(3)",
        };
        database.query(&format!(
            "CREATE TABLE t_order (id VARCHAR(64), user_id BIGINT NOT NULL CHECK (user_id <> 13), \
             qty INT, status VARCHAR(16), created_at {time}, price DECIMAL(10, 2), note TEXT)"
        ));
        database.query("CREATE TABLE t_good (id BIGINT PRIMARY KEY, stock INT CHECK (stock >= 0))");
        database.query("INSERT INTO t_good VALUES (1, 10), (2, 10)");
        let file = format!("{}/shop.sql", shop.server.dir().display());
        std::fs::write(&file, manual()).unwrap();
        Self {
            shop,
            database,
            file,
        }
    }

    pub fn write(&self, statements: impl AsRef<[u8]>) {
        std::fs::write(&self.file, statements).unwrap();
    }

    pub fn sync(&self, options: &[&str]) -> Ran {
        let options = [&["--statements", &self.file], options].concat();
        self.shop.sync_with(&self.database, &options)
    }

    pub fn follow(&self) -> Running {
        let url = &self.database.url;
        (self.shop).start(&["sync", "s", "--to", url, "--statements", &self.file])
    }

    pub fn orders(&self) -> Vec<String> {
        (self.database).query("SELECT user_id, id, status, qty FROM t_order ORDER BY user_id")
    }

    pub fn stock(&self) -> Vec<String> {
        self.database.query("SELECT stock FROM t_good ORDER BY id")
    }

    pub fn pending(&self) -> Vec<String> {
        self.database.query(
            "SELECT order_id, type, CASE WHEN error IS NULL THEN 'waits' ELSE 'refused' END \
             FROM seckill_pending ORDER BY row_no",
        )
    }

    /// After a sync, the shop's tables say what Redis says.
    #[track_caller]
    pub fn assert_agrees(&mut self) {
        self.sync(&[]).exits(0);
        let (mut ours, mut theirs) = (self.orders(), self.shop.orders());
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs);
        let left = ["1", "2"].map(|item| self.shop.ask(&format!("STOCK.GET ITEM {item}")));
        assert_eq!(self.stock(), left.map(|it| it.as_str().unwrap().to_owned()));
        assert_eq!(self.pending(), NOTHING);
    }
}

fn an_insert_and_an_update_are_the_whole_integration(engine: Engine) {
    let life = [
        "BUY 9007199254740993 ORDER a ITEM 1 2 ITEM 2 3\nBUY 2 ORDER b ITEM 1 1",
        "AMEND ORDER a ITEM 1 4 ITEM 2 1\nCANCEL ORDER b",
        "AMEND ORDER a DATA gift\nCONFIRM ORDER a IFREVISION 2",
        "REFUND ORDER a ITEM 1 1 ID r1\nREFUND ORDER a ITEM 1 1 ID r2 NORESTOCK",
        "AMEND ORDER a EXCHANGE IFREVISION 4 ITEM 2 3",
        "CONFIRM ORDER late LATE\nCANCEL ORDER gone",
        "BUY 5 ORDER c ITEM 1 1 ITEM 2 2\nCONFIRM ORDER c\nREFUND ORDER c NORESTOCK",
        "REFUND ORDER a\nBUY 6 ORDER d ITEM 2 1\nREFUND ORDER d EARLY",
    ];
    for batch in [1, life.len()] {
        let mut own = Own::new(engine);
        own.shop.let_expire("3 ORDER late ITEM 1 2");
        own.shop.let_expire("4 ORDER gone ITEM 2 2");
        for lines in life.chunks(batch) {
            own.shop.send(&lines.join("\n"));
            own.assert_agrees();
        }
        assert_eq!(own.stock(), ["6", "8"]);
    }
}

fn each_line_refund_and_waiting_order_has_its_statements(engine: Engine) {
    let mut own = Own::new(engine);
    (own.database).query("CREATE TABLE t_log (n BIGINT, what TEXT, item BIGINT, qty INT, id TEXT)");
    own.write(
        "-- on waiting, left, placed, confirmed, returned, refunded
         INSERT INTO t_log SELECT (SELECT COUNT(*) FROM t_log AS t), :type, :item, :qty, :refund_id;
         -- on placed
         INSERT INTO t_order (id, user_id, price, note) /* :nothing; */
         VALUES (:order_id, :user_id, :qty * 9.95, ':no; -- it''s text');
         -- on confirmed
         UPDATE t_order SET note = :data, created_at = :placed_at WHERE user_id = :user_id",
    );
    let text = "'); DROP TABLE t_order; -- \\ :qty ? é";
    own.shop.send("CONFIG QUEUE 5");
    let order = "9007199254740993 ORDER a ITEM 1 10 ITEM 2 1 DATA";
    (own.shop).buy(&Vec::from_iter(order.split(' ').chain([text])));
    for order in ["9007199254740992 ORDER b", "3 ORDER c"] {
        assert_eq!(own.shop.ask(&format!("JOIN {order} ITEM 1 1")), "WAITING");
    }
    own.shop.send("CANCEL ORDER c\nCONFIRM ORDER a");
    own.shop.send("REFUND ORDER a ITEM 1 10 ID r");
    own.sync(&[]).exits(0);
    let log = (own.database).query("SELECT what, item, qty, id FROM t_log ORDER BY n");
    assert_eq!(
        log.join(" ").replace("|NULL", ""),
        "placed|1|10 placed|2|1 waiting|1|1 waiting|1|1 left|1|1 \
         confirmed|1|10 confirmed|2|1 returned|2|1|r placed|1|1"
    );
    // Two ids that are one as floating-point numbers.
    own.shop.send("CONFIRM ORDER b");
    own.sync(&[]).exits(0);
    let ms = match engine {
        Engine::Sqlite => "CAST(ROUND(unixepoch(created_at, 'subsec') * 1000) AS INT)",
        Engine::MariaDb => "ROUND(UNIX_TIMESTAMP(created_at) * 1000)",
        Engine::Postgres => "ROUND(EXTRACT(epoch FROM created_at::timestamptz) * 1000)",
    };
    let row =
        format!("SELECT note, {ms} FROM t_order WHERE id = 'a' AND ROUND(price * 100) = 10945");
    let placed_at = &own.shop.ask("ORDERS ORDER a")[0]["placed_at"];
    assert_eq!(own.database.query(&row), [format!("{text}|{placed_at}")]);
}

fn a_bad_statement_stops_it_at_the_start(engine: Engine) {
    let mut own = Own::new(engine);
    own.shop.send("BUY 1 ORDER a ITEM 1 1");
    let mut cases = vec![
        ("UPDATE t_orders SET qty = 1", "line 2"),
        ("UPDATE t_order SET qtty = :qty", "qtty"),
        ("INSERT INTO t_order (idd) VALUES (:order_id)", "idd"),
        ("DELETE FROM t_order\nDELETE FROM t_good", "line 2"),
    ];
    if engine == Engine::MariaDb {
        (own.database).query("CREATE TABLE t_old (id INT) ENGINE=MyISAM");
        (own.database).query(
            "CREATE TRIGGER audit AFTER UPDATE ON t_good FOR EACH ROW INSERT INTO t_old VALUES (1)",
        );
        cases.push(("INSERT INTO `t_old` VALUES (1)", "t_old cannot roll back"));
        cases.push(("UPDATE t_good SET stock = 1", "t_old cannot roll back"));
    }
    for (statement, error) in cases {
        own.write(format!("-- on refunded\n{statement};"));
        own.sync(&[]).fails(error);
    }
    assert_eq!(own.database.orders(), NOTHING);
}

#[test]
fn a_mistake_in_the_file_stops_it_at_the_start() {
    let own = Own::new(Engine::Sqlite);
    let after = |text| format!("-- on placed\nDELETE FROM t_order;\n{text}");
    for (text, error) in [
        ("-- on payed\nDELETE FROM t_good", "line 3: \"-- on payed\""),
        ("-- confirmed\nDELETE FROM t_good", "`-- on confirmed`"),
        ("-- on expired\n-- on cancelled", "has no statement"),
        ("-- on stock, placed", "a section of its own"),
        ("DELETE FROM t_good\n-- on expired", "lacks its semicolon"),
        ("DELETE FROM t_good; -- optional", "a line of its own"),
        ("UPDATE t_order SET id = :orderid", "no parameter :orderid"),
        ("UPDATE t_good SET stock = :taken", "no parameter :taken"),
        ("-- on stock\nUPDATE t_good SET stock = :qty", ":qty"),
        ("UPDATE t_order SET id = ?", "has a name"),
        ("UPDATE t_order SET id = @id", "as :name"),
        ("UPDATE t_order SET id = 'a", "never closed"),
        ("UPDATE t_order SET id = 'a\\''", "backslash"),
        ("COMMIT", "transaction"),
        ("TRUNCATE t_order", "transaction"),
        ("CALL settle(:order_id)", "transaction"),
        ("UPDATE OR ROLLBACK t_order SET qty = 1", "transaction"),
        ("WITH t AS (SELECT 1) SELECT * FROM t", "returns rows"),
    ] {
        own.write(after(text));
        own.sync(&[]).fails("line ").tells(error);
    }
    for (text, error) in [
        (&b""[..], "no statements"),
        (b"DELETE FROM t_order", "-- on placed"),
        (b"-- \xb6\xa9\xb5\xa5", "UTF-8"),
    ] {
        own.write(text);
        own.sync(&[]).fails("shop.sql").tells(error);
    }
}

#[test]
fn the_file_may_come_from_any_editor() {
    let (mut own, text) = (Own::new(Engine::Sqlite), manual());
    let windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let forms = [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.replace("-- on", "--ON").into_bytes(),
    ];
    for (n, form) in forms.into_iter().enumerate() {
        own.write(form);
        (own.shop).send(&format!("BUY {n} ORDER o{n} ITEM 1 1\nCONFIRM ORDER o{n}"));
        own.assert_agrees();
    }
}

fn a_refused_event_holds_back_only_its_order(engine: Engine) {
    let mut own = Own::new(engine);
    let buy = |n| format!("BUY {n} ORDER o{n} ITEM {} 1\n", n % 2 + 1);
    own.shop.send(&String::from_iter((1..19).map(buy)));
    own.shop.send("CONFIRM ORDER o13\nCONFIRM ORDER o14");
    (own.sync(&[]).exits(1))
        .tells("REFUSED")
        .tells("order \"o13\"")
        .prints("1 refused event of \"s\", and 1 waiting");
    assert_eq!(
        (own.orders().len(), own.stock().join(" ")),
        (17, "1 2".into())
    );
    own.shop.send("REFUND ORDER o13\nREFUND ORDER o14");
    own.sync(&["--match"]).exits(1);
    assert_eq!(
        own.pending(),
        [
            "o13|placed|refused",
            "o13|confirmed|waits",
            "o13|refunded|waits"
        ]
    );
    let errors = (own.database).query("SELECT error FROM seckill_pending WHERE type = 'placed'");
    assert!(
        errors[0].to_lowercase().contains("constraint"),
        "{errors:?}"
    );

    own.shop.trim();
    own.write(manual().replace(":user_id", ":user_id + 1000"));
    own.sync(&[]).exits(0);
    assert_eq!(own.orders()[17..], ["1013|o13|refunded|1"]);
    assert_eq!(
        (own.pending().len(), own.stock().join(" ")),
        (0, "2 2".into())
    );
}

fn an_update_that_matches_no_row_is_refused(engine: Engine) {
    let mut own = Own::new(engine);
    own.database.query("DELETE FROM t_good WHERE id = 2");
    (own.shop).send("BUY 1 ORDER a ITEM 1 1 ITEM 2 1\nBUY 2 ORDER b ITEM 1 1");
    own.sync(&[]).exits(1).tells("touched no row");
    assert_eq!(own.orders(), ["2|b|placed|1"]);
    assert_eq!(own.stock(), ["9"]);
    own.database.query("INSERT INTO t_good VALUES (2, 10)");
    own.assert_agrees();

    own.database.query("DELETE FROM t_order");
    own.shop.send("CONFIRM ORDER a\nCANCEL ORDER b");
    own.sync(&[]).exits(1);
    (own.database).query("DELETE FROM seckill_pending WHERE order_id = 'a'");
    own.write(manual().replace("UPDATE t_order", "-- optional\nUPDATE t_order"));
    own.sync(&[]).exits(0);
    assert_eq!(own.stock(), ["9", "9"]);
}

fn a_running_sync_retries_what_was_refused(engine: Engine) {
    let mut own = Own::new(engine);
    own.database.query("DELETE FROM t_good WHERE id = 2");
    (own.shop).send("BUY 13 ORDER never ITEM 1 1\nBUY 1 ORDER a ITEM 2 1\nCONFIRM ORDER a");
    let mut sync = own.follow();
    sync.until_it_says("REFUSED");
    own.database.query("INSERT INTO t_good VALUES (2, 10)");
    sync.until("it has retried", || own.orders() == ["1|a|confirmed|1"]);
    assert_eq!(own.stock(), ["10", "9"]);
    assert_eq!(own.pending(), ["never|placed|refused"]);
    assert_eq!(sync.so_far().stderr.matches("REFUSED").count(), 1);
}

#[test]
fn a_retry_gets_past_a_page_of_events_that_stay_refused() {
    let mut own = Own::new(Engine::Sqlite);
    own.database.query("DELETE FROM t_good WHERE id = 2");
    own.shop.send("STOCK.SET 1000 ITEM 1");
    let refused = (0..1000).map(|n| format!("SECKILL.BUY s 13 ORDER o{n} ITEM 1 1"));
    assert!(own.shop.client.pipeline(refused).iter().all(Result::is_ok));
    own.shop.send("BUY 1 ORDER a ITEM 2 1");
    let mut sync = own.follow();
    sync.until_it_says("1001 refused events");
    own.database.query("INSERT INTO t_good VALUES (2, 10)");
    sync.until("it has retried", || own.orders() == ["1|a|placed|1"]);
}

#[test]
fn a_comment_of_mysql_ends_with_its_line() {
    let mut own = Own::new(Engine::MariaDb);
    own.write("-- on stock\nUPDATE t_good SET stock = stock - :taken # the coupon\nWHERE id = 2");
    own.shop.send("BUY 1 ORDER a ITEM 2 1");
    own.sync(&[]).exits(0);
    assert_eq!(own.stock(), ["10", "9"]);
}

#[test]
fn a_deferred_foreign_key_of_sqlite_refuses_only_its_order() {
    let mut own = Own::new(Engine::Sqlite);
    (own.database).query(
        "ALTER TABLE t_order ADD good BIGINT REFERENCES t_good DEFERRABLE INITIALLY DEFERRED",
    );
    own.write("-- on placed\nINSERT INTO t_order (user_id, good) VALUES (1, :user_id)");
    (own.shop).send("BUY 3 ORDER a ITEM 1 1\nBUY 2 ORDER b ITEM 1 1");
    own.sync(&[]).exits(1).tells("FOREIGN KEY");
    assert_eq!(own.pending(), ["a|placed|refused"]);
    assert_eq!(own.database.query("SELECT good FROM t_order"), ["2"]);
}

#[test]
fn a_deferred_constraint_refuses_only_its_order() {
    let mut own = Own::new(Engine::Postgres);
    (own.database).query("ALTER TABLE t_order ADD UNIQUE (user_id) DEFERRABLE INITIALLY DEFERRED");
    (own.shop).send("BUY 1 ORDER a ITEM 1 1\nBUY 1 ORDER b ITEM 1 1\nBUY x ORDER c ITEM 1 1");
    own.sync(&[]).exits(1);
    assert_eq!(own.pending(), ["b|placed|refused", "c|placed|refused"]);
}

#[test]
fn a_refund_at_the_end_of_a_batch_still_keeps_its_units_off_sale() {
    let mut own = Own::new(Engine::Sqlite);
    own.shop.send("BUY 1 ORDER a ITEM 1 1\nCONFIRM ORDER a");
    own.assert_agrees();
    let filler = (0..999).map(|n| format!("SECKILL.CANCEL s ORDER v{n}"));
    assert!(own.shop.client.pipeline(filler).iter().all(Result::is_ok));
    own.shop.send("REFUND ORDER a NORESTOCK");
    own.sync(&["--match"]).exits(0);
    assert_eq!(own.stock(), ["9", "10"]);
}
