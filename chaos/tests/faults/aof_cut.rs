//! An AOF that a crowd wrote, cut short, and a server started on each cut.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use seckill_chaos::{Ack, Crowd, Evidence, Exchange, SALES, Sale, check, newest_aof};
use testkit::{Port, Server, now_ms, wait_until};

/// Each cut costs a start of the server. So one transaction and the command after it are cut at
/// every byte, and what follows at this stride.
const STRIDE: usize = 97;
const BYTES_AFTER: usize = 3000;

/// What the crowd had been told when the file had no more than `size` bytes.
struct Moment {
    history: Vec<Exchange>,
    size: usize,
}

fn find(aof: &[u8], from: usize, bytes: &[u8]) -> Option<usize> {
    let at = aof[from..]
        .windows(bytes.len())
        .position(|window| window == bytes)?;
    Some(from + at)
}

#[test]
fn every_cut_keeps_what_was_acknowledged_before_it_and_no_half_order() {
    let writer = Server::with(&["appendfsync always"]);
    let path = newest_aof(&writer);
    let mut crowd = Crowd::gather(&[writer.port()], Ack::Reply, &mut Rng::with_seed(1));
    let (mut moments, mut transaction) = (Vec::new(), None);
    wait_until("the crowd has written past a transaction", || {
        if transaction.is_none() {
            // The server wraps what the timer records in one tick in MULTI and EXEC.
            let deadline = [now_ms() + 50];
            Sale::quiet()
                .take(2)
                .for_each(|sale| crowd.import(sale, &deadline, 0, false));
        }
        let history = crowd.history();
        let aof = fs::read(&path).unwrap();
        moments.push(Moment {
            history,
            size: aof.len(),
        });
        transaction = find(&aof, 0, b"*1\r\n$5\r\nMULTI\r\n");
        transaction.is_some_and(|start| aof.len() > start + BYTES_AFTER)
    });
    crowd.disperse();
    let (aof, start) = (fs::read(&path).unwrap(), transaction.unwrap());
    let next = find(&aof, start, b"\r\nEXEC\r\n*").unwrap();
    let end = find(&aof, next + 9, b"\r\n*").unwrap() + 2;
    let cuts: BTreeSet<_> = (start..=end)
        .chain((start..start + BYTES_AFTER).step_by(STRIDE))
        .collect();

    // As the replica of a primary that never answers, it expires nothing and so shows just the file.
    let nobody = Port::reserve();
    let mut loader = Server::with(&[&format!("replicaof 127.0.0.1 {}", nobody.number())]);
    let mut digests = Vec::new();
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
        let digest = client.ok("DEBUG DIGEST");
        if cut <= end && digests.last() == Some(&digest) {
            continue;
        }
        digests.push(digest);
        assert!(
            cut > end || digests.len() <= 3,
            "cut at {cut} applied part of a command or transaction"
        );
        let moment = moments.iter().rfind(|moment| moment.size <= cut);
        let history = crowd.history_as_of(moment.map_or(&[], |moment| &moment.history));
        for (sale, log) in SALES.into_iter().zip(&mut logs) {
            let evidence = Evidence::collect(&loader, sale);
            assert_eq!(check(&history, &evidence), [], "cut at {cut}");
            assert!(
                evidence.events.starts_with(log),
                "cut at {cut} is not a longer history"
            );
            *log = evidence.events;
        }
    }
    digests.dedup();
    assert!(
        digests.len() > 10,
        "the cuts gave only {} states",
        digests.len()
    );
}
