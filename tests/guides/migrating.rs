//! The steps of docs/migrating.md, while buyers keep coming and some still use the old code.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::Value;
use testkit::{Client, Server, output, tool, wait_until};

use crate::page;

const UNITS: usize = 300;
/// More users than units, and each comes back, so a forgotten winner would win again.
const USERS: u64 = 500;

const SCRIPT: &str = "
    if redis.call('SISMEMBER', 'buyers', ARGV[1]) == 1 then return 0 end
    if tonumber(redis.call('GET', 'stock')) < 1 then return 0 end
    redis.call('DECR', 'stock')
    return redis.call('SADD', 'buyers', ARGV[1])";

/// An old way to sell. Each records its winners in the set `buyers`.
struct OldWay {
    stock: fn(&mut Client),
    buy: fn(&mut Client, &str) -> bool,
    /// Stops it from selling, and returns the units that it had left.
    close: fn(&mut Client) -> usize,
}

fn fill_counter(redis: &mut Client) {
    redis.ok(&format!("SET stock {UNITS}"));
}

fn empty_counter(redis: &mut Client) -> usize {
    redis.text("SET stock 0 GET").parse().unwrap()
}

fn is_new(redis: &mut Client, user: &str) -> bool {
    redis.ok(&format!("SISMEMBER buyers {user}")) == 0
}

fn record(redis: &mut Client, user: &str) -> bool {
    redis.ok(&format!("SADD buyers {user}")) == 1
}

fn locked<T>(redis: &mut Client, work: impl FnOnce(&mut Client) -> T) -> T {
    wait_until("the lock is free", || redis.ok("SET lock 1 NX") == "OK");
    let result = work(redis);
    redis.ok("DEL lock");
    result
}

#[test]
fn from_a_lua_script() {
    move_in_mid_sale(&OldWay {
        stock: fill_counter,
        buy: |redis, user| redis.call_args(&["EVAL", SCRIPT, "0", user]).unwrap() == 1,
        close: empty_counter,
    });
}

#[test]
fn from_a_token_list() {
    move_in_mid_sale(&OldWay {
        stock: |redis| drop(redis.ok(&format!("RPUSH tokens {}", "t ".repeat(UNITS)))),
        buy: |redis, user| {
            is_new(redis, user) && !redis.ok("LPOP tokens").is_null() && record(redis, user)
        },
        close: |redis| {
            redis.ok("RENAME tokens tokens:closed");
            redis.ok("LLEN tokens:closed").as_u64().unwrap() as usize
        },
    });
}

#[test]
fn from_a_lock() {
    move_in_mid_sale(&OldWay {
        stock: fill_counter,
        buy: |redis, user| {
            locked(redis, |redis| {
                let left: usize = redis.text("GET stock").parse().unwrap();
                let wins = left > 0 && record(redis, user);
                redis.ok(&format!("SET stock {}", left - usize::from(wins)));
                wins
            })
        },
        close: |redis| locked(redis, empty_counter),
    });
}

/// One application server.
#[derive(Default)]
struct App {
    uses_the_module: AtomicBool,
    requests_done: AtomicU64,
}

impl App {
    /// Returns the users whom it told that they had won.
    fn serve(&self, server: &Server, old: &OldWay, next_user: &AtomicU64) -> Vec<String> {
        let (mut redis, mut winners) = (server.client(), Vec::new());
        while redis.ok("EXISTS over") == 0 {
            let ticket = next_user.fetch_add(1, SeqCst);
            let user = format!("user-{}", ticket % USERS);
            let won = if self.uses_the_module.load(SeqCst) {
                redis.text(&format!(
                    "SECKILL.BUY sale {user} ORDER new-{ticket} ITEM 7 1"
                )) == "OK"
            } else {
                // The old way must not sell out before the move, however late that begins.
                (ticket < 150 || redis.ok("EXISTS closed") == 1) && (old.buy)(&mut redis, &user)
            };
            winners.extend(won.then_some(user));
            self.requests_done.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(2));
        }
        winners
    }

    fn finish_requests_in_flight(&self) {
        let done = self.requests_done.load(SeqCst);
        wait_until("a request ends", || self.requests_done.load(SeqCst) > done);
    }
}

fn move_in_mid_sale(old: &OldWay) {
    let server = Server::start();
    let mut redis = server.client();
    (old.stock)(&mut redis);
    let (apps, next_user) = (<[App; 4]>::default(), AtomicU64::new(0));

    let winners: Vec<_> = thread::scope(|scope| {
        let threads =
            (apps.each_ref()).map(|app| scope.spawn(|| app.serve(&server, old, &next_user)));
        let steps = scope.spawn(|| follow_the_guide(&server, old, &apps)).join();
        redis.ok("SET over 1");
        steps.expect("the steps succeed");
        threads.map(|thread| thread.join().unwrap()).concat()
    });

    assert_eq!(winners.len(), UNITS);
    let orders = redis.ok("SECKILL.ORDERS sale COUNT 1000");
    let user_of = |order: &Value| order["user"].as_str().unwrap().to_owned();
    let recorded: BTreeSet<_> = orders.as_array().unwrap().iter().map(user_of).collect();
    assert_eq!(recorded.len(), UNITS, "nobody has won twice");
    assert_eq!(recorded, winners.into_iter().collect());

    let database = database(&server);
    let mut users = database
        .prepare("SELECT user_id FROM t_order ORDER BY 1")
        .unwrap();
    let users = users.query_map([], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!(
        Vec::from_iter(users.map(Result::unwrap)),
        Vec::from_iter(recorded)
    );
    let stock = database.query_row("SELECT stock FROM t_good", [], |row| row.get(0));
    assert_eq!(stock, Ok(0));
}

fn database(server: &Server) -> Connection {
    Connection::open(server.dir().join("shop.db")).unwrap()
}

fn follow_the_guide(server: &Server, old: &OldWay, apps: &[App]) {
    let mut redis = server.client();
    let seckill = |args: &[&str]| {
        let mut command = Command::new(tool());
        command.args(["--url", &server.url()]).args(args);
        output(command.current_dir(server.dir()))
    };
    wait_until("the old sale is under way", || {
        redis.ok("SCARD buyers").as_u64() >= Some(50)
    });

    redis.ok("SECKILL.CREATE sale PAUSED YES LIMIT 1 HOLD 15m");
    let left = (old.close)(&mut redis);
    redis.ok("SET closed 1");
    // The first server never gets the new code.
    (apps[1..].iter()).for_each(|app| app.uses_the_module.store(true, SeqCst));
    apps.iter().for_each(App::finish_requests_in_flight);

    let buyers = redis.ok("SMEMBERS buyers");
    let buyers = buyers.as_array().unwrap().iter().filter_map(Value::as_str);
    let rows = Vec::from_iter(
        buyers
            .clone()
            .map(|user| format!("{user},old-{user},7,confirmed\n")),
    );
    let file = format!("user_id,order_id,item,state\n{}", rows.concat());
    // As the old queue has left them. With no key, an order that came twice would show.
    let values = Vec::from_iter(buyers.map(|user| format!("('old-{user}', '{user}')"))).join(",");
    let tables = format!(
        "CREATE TABLE t_order (id, user_id, qty, status, created_at);
         INSERT INTO t_order (id, user_id) VALUES {values};
         CREATE TABLE t_good (id INT, stock INT); INSERT INTO t_good VALUES (7, {left})"
    );
    database(server).execute_batch(&tables).unwrap();
    let guide = page::read("docs/migrating.md");
    std::fs::write(
        server.dir().join("shop.sql"),
        page::code_blocks(&guide)[0].1,
    )
    .unwrap();
    let sync = |options: &str| {
        let line = format!("sync sale --to sqlite:shop.db --statements shop.sql --once {options}");
        seckill(&Vec::from_iter(line.split_whitespace()))
    };
    std::fs::write(server.dir().join("orders.csv"), file).unwrap();
    redis.ok(&format!(
        "SECKILL.STOCK.SET sale {} ITEM 7",
        left + rows.len()
    ));
    seckill(&["import", "sale", "orders.csv"]);
    // An operator who is unsure runs it again.
    seckill(&["import", "sale", "orders.csv"]);
    sync("--existing skip");

    assert_eq!(
        redis.text("SECKILL.STOCK.GET sale ITEM 7"),
        left.to_string()
    );
    redis.ok("SECKILL.CONFIG sale PAUSED NO");
    wait_until("the sale sells out", || {
        redis.text("SECKILL.STOCK.GET sale ITEM 7") == "0"
    });
    sync("");
    seckill(&["audit", "sale", "--against", "sqlite:shop.db"]);
}
