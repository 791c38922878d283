//! The test client itself: a helper that lets a refusal pass makes every test prove less.

use std::panic::{AssertUnwindSafe, catch_unwind};

use testkit::Server;

#[test]
fn ok_takes_no_refusal_in_any_shape() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 1");
    for lines in [
        "SECKILL.MBUY s USERS winner loser",
        "SECKILL.BUY s u",
        "seckill.buy s u FORMAT MAP",
        "SECKILL.BUY s u FORMAT JSON",
        "SECKILL.MBUY s FORMAT JSON USERS u",
        "MULTI; SECKILL.BUY s u; EXEC",
        "MULTI; INCR s; EXEC",
    ] {
        let mut client = server.client();
        let lines: Vec<_> = lines.split("; ").collect();
        let (last, first) = lines.split_last().unwrap();
        client.all_ok(first.iter().map(|line| line.to_string()));
        assert!(
            catch_unwind(AssertUnwindSafe(|| client.ok(last))).is_err(),
            "{lines:?}"
        );
    }
}
