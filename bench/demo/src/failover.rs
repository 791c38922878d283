//! A rush in which the primary is killed, and its replica takes over.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use testkit::{Answer, Client, PATIENCE, Server, crowd};

use crate::{BUYERS, show_stock};

const UNITS: usize = 500;
const WINS_BEFORE_THE_KILL: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Heard {
    OkFromPrimary,
    OkFromReplica,
    SoldOut,
}

pub fn show(primary: &Server) {
    let replica = primary.replica(&[]);
    println!("\nNow for a crash. The server gets a replica, and another sale opens.\n");
    let stock = format!("SECKILL.STOCK.SET ticket {UNITS}");
    println!("> {stock}\n{}", primary.client().until_sure(&stock));
    println!(
        "\n{BUYERS} buyers come within a second. In mid-sale the server is killed with kill -9, and\n\
         the replica is promoted. Buyers who got no answer send the same command there:"
    );

    let wins = AtomicUsize::new(0);
    let heard = crowd(primary, BUYERS, |buyer, client| {
        sleep(Duration::from_millis(buyer as u64));
        let buy = format!("SECKILL.BUY ticket fan-{buyer} ORDER order-{buyer}");
        let (mut answer, mut if_ok) = (client.call(&buy), Heard::OkFromPrimary);
        if answer.is_err() {
            (answer, if_ok) = (resend(&mut replica.client(), &buy), Heard::OkFromReplica);
        }
        if answer == Ok("SOLD_OUT".into()) {
            return Heard::SoldOut;
        }
        assert_eq!(answer, Ok("OK".into()));
        if wins.fetch_add(1, Relaxed) + 1 == WINS_BEFORE_THE_KILL {
            primary.signal("KILL");
            replica.client().ok("REPLICAOF NO ONE");
        }
        if_ok
    });
    for (what, answer, meaning) in [
        (Heard::OkFromPrimary, "OK", "won a unit before the crash"),
        (Heard::OkFromReplica, "OK", "won a unit after it"),
        (Heard::SoldOut, "SOLD_OUT", "came too late"),
    ] {
        let count = heard.iter().filter(|it| **it == what).count();
        println!("  {count:>5}  {answer:<10} {meaning}");
    }

    let mut client = replica.client();
    let winners = Vec::from_iter((0..BUYERS).filter(|&buyer| heard[buyer] != Heard::SoldOut));
    let has_order = |buyer: &&usize| {
        let orders = client.ok(&format!("SECKILL.ORDERS ticket ORDER order-{buyer}"));
        orders[0]["state"] == "placed"
    };
    let kept = winners.iter().filter(has_order).count();
    println!("\nEach winner looks for their order on the server that is left:");
    println!(
        "  {kept:>5}  have it\n  {:>5}  have lost it",
        winners.len() - kept
    );
    show_stock(&mut client, "ticket");
    assert_eq!((winners.len(), kept), (UNITS, UNITS));
}

/// The replica refuses writes until it is promoted.
fn resend(client: &mut Client, command: &str) -> Answer {
    let began = Instant::now();
    loop {
        sleep(Duration::from_millis(100));
        let answer = client.call(command);
        if answer.is_ok() || began.elapsed() > PATIENCE {
            return answer;
        }
    }
}
