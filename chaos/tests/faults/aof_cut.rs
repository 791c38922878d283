//! An AOF that a crowd wrote, cut short, and a server started on each cut.

use std::fs;

use fastrand::Rng;
use seckill_chaos::{Crowd, Directory, Evidence, Exchange, SALES, check, newest_aof};
use testkit::{Port, Server, wait_until};

/// Each cut costs a start of the server. So a few commands are cut at every byte, and what follows
/// them at a stride.
const BYTES_ALL: usize = 220;
const BYTES_AFTER: usize = 3000;
const STRIDE: usize = 97;

/// What the crowd had been told when the file had no more than `size` bytes.
struct Moment {
    history: Vec<Exchange>,
    size: usize,
}

#[test]
fn every_cut_keeps_what_was_acknowledged_before_it_and_no_half_order() {
    let writer = Server::with(&["appendfsync always"]);
    let path = newest_aof(&writer);
    let mut crowd = Crowd::gather(&Directory::of_one(writer.port()), true);
    crowd.start_buying(&mut Rng::with_seed(1));
    // The cuts begin once holds are expiring, so that they meet every kind of record.
    wait_until("a hold has expired", || {
        writer.client().info("seckill", "seckill_orders_expired") != "0"
    });
    let mut moments = Vec::new();
    wait_until("the crowd has written enough", || {
        let history = crowd.history();
        let size = fs::metadata(&path).unwrap().len() as usize;
        moments.push(Moment { history, size });
        size >= moments[0].size + BYTES_AFTER
    });
    crowd.disperse();
    let (aof, start) = (fs::read(&path).unwrap(), moments[0].size);
    let cuts = (0..BYTES_AFTER)
        .filter(|offset| *offset < BYTES_ALL || offset % STRIDE == 0)
        .map(|offset| start + offset);

    // As the replica of a primary that never answers, it expires nothing and so shows just the file.
    let nobody = Port::reserve();
    let mut loader = Server::with(&[&format!("replicaof 127.0.0.1 {}", nobody.number())]);
    let mut states = Vec::new();
    let mut logs = SALES.map(|_| Vec::new());
    for cut in cuts {
        loader.kill();
        fs::write(newest_aof(&loader), &aof[..cut]).unwrap();
        loader.launch();
        let mut client = loader.client();
        assert_eq!(
            client.info("seckill", "seckill_damaged_sales"),
            "0",
            "cut at {cut}"
        );
        let moment = moments.iter().rfind(|moment| moment.size <= cut).unwrap();
        let state = (client.ok("DEBUG DIGEST"), moment.size);
        if states.last() == Some(&state) {
            continue;
        }
        states.push(state);
        let history = crowd.history_as_of(&moment.history);
        for (sale, log) in SALES.into_iter().zip(&mut logs) {
            let evidence = Evidence::collect(&loader, sale, &[]);
            assert_eq!(check(&history, &evidence), [], "cut at {cut}");
            assert!(
                evidence.events.starts_with(log),
                "cut at {cut} is not a longer history"
            );
            *log = evidence.events;
        }
    }
    assert!(
        states.len() > 10,
        "the cuts gave only {} states",
        states.len()
    );
}
