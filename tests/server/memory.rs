use testkit::{Client, Server, wait_until};

const ORDERS: u64 = 125_000;

fn used(client: &mut Client) -> u64 {
    client
        .info("memory", "used_memory_dataset")
        .parse()
        .unwrap()
}

fn usage(client: &mut Client) -> u64 {
    client.ok("MEMORY USAGE s").as_u64().unwrap()
}

/// An eighth of a million fills the indexes exactly as a million does.
fn bytes_an_order(rules: &str, order: impl Fn(u64) -> String) -> u64 {
    let server = Server::with(&["appendonly no"]);
    let mut client = server.client();
    client.ok(&format!("SECKILL.STOCK.SET s {ORDERS} {rules}"));
    let before = used(&mut client);
    client.all_ok((0..ORDERS).map(|n| format!("SECKILL.BUY s user{n:08} {}", order(n))));
    let (counted, reported) = (used(&mut client) - before, usage(&mut client));
    assert!(
        counted.abs_diff(reported) < reported / 10,
        "the server counts {counted}, MEMORY USAGE says {reported}"
    );

    client.ok("DEL s");
    wait_until("another thread has freed the sale", || {
        client.info("memory", "lazyfreed_objects") == "1"
    });
    assert!(used(&mut client) < before + reported / 10);
    reported / ORDERS
}

#[test]
fn an_unnamed_order_takes_48_bytes_at_most() {
    assert!(bytes_an_order("", |_| String::new()) < 48);
}

#[test]
fn a_named_order_with_a_hold_takes_100_bytes_at_most() {
    assert!(bytes_an_order("HOLD 1h", |n| format!("ORDER {n:019}")) < 100);
}

#[test]
fn a_small_sale_is_small_and_losers_cost_nothing() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SECKILL.STOCK.SET s 10");
    assert!(usage(&mut client) < 2048);
    client.all_ok((0..10).map(|user| format!("SECKILL.BUY s winner{user}")));
    let sold_out = usage(&mut client);
    let losers =
        client.pipeline((0..5000).map(|user| format!("SECKILL.BUY s u{user} ORDER o{user}")));
    assert!(losers.iter().all(|answer| *answer == Ok("SOLD_OUT".into())));
    assert_eq!(usage(&mut client), sold_out);
}
