//! Faults in which a healthy primary holds writes back or refuses them.

use testkit::now_ms;

use crate::sales::BULKY;
use crate::trial::PLANTED_SPAN_MS;
use crate::{SALES, Sale, Trial, sleep_ms, wait_for};

/// Time for many ticks of the module's timer.
const TICKS_MS: u64 = 150;

/// The timer must record nothing in the pause: replicating then fails an assertion in the server.
pub fn pause_writes(trial: &mut Trial) {
    let primary = trial.fleet.owner(BULKY);
    let mut client = trial.fleet.servers[primary].client();
    let mut span_ms = PLANTED_SPAN_MS;
    let deadline = wait_for("a pause begins before a deadline", || {
        client.ok("CLIENT UNPAUSE");
        let deadline = trial.plant_holds(span_ms);
        // On a busy machine, the holds may all end before the last is planted.
        span_ms *= 2;
        client.ok("CLIENT PAUSE 600000 WRITE");
        Sale::quiet()
            .any(|sale| trial.fleet.sale_count(sale, "held") > 0)
            .then_some(deadline)
    });
    let before = trial.fleet.digest(primary);
    sleep_ms(deadline.saturating_sub(now_ms()) + TICKS_MS);
    assert_eq!(
        trial.fleet.digest(primary),
        before,
        "a sale changed during the pause"
    );
    assert!(
        trial
            .fleet
            .counter(primary, "seckill", "seckill_expiry_backlog")
            > 0
    );
    client.ok("CLIENT UNPAUSE");
}

pub fn pause_all(trial: &mut Trial) {
    let mut client = trial.fleet.servers[trial.fleet.owner(BULKY)].client();
    client.ok("CLIENT PAUSE 400 ALL");
    client.ok("PING");
}

/// No order gets in, and unpaid stock still comes back.
pub fn out_of_memory(trial: &mut Trial) {
    refuse(trial, "maxmemory", "OOM", |trial| {
        trial.wait_for_expiry(SALES)
    });
}

/// No order gets in, and no hold is recorded as expired until writes are taken again.
pub fn too_few_replicas(trial: &mut Trial) {
    refuse(trial, "min-replicas-to-write", "NOREPLICAS", |trial| {
        let primary = trial.fleet.owner(BULKY);
        let before = trial.fleet.digest(primary);
        sleep_ms(4 * TICKS_MS);
        assert_eq!(
            trial.fleet.digest(primary),
            before,
            "a sale changed without its replicas"
        );
    });
}

/// Nine bytes of memory, or nine replicas: neither can be met.
fn refuse(trial: &Trial, setting: &str, code: &str, meanwhile: impl FnOnce(&Trial)) {
    let fleet = &trial.fleet;
    let primary = fleet.owner(BULKY);
    let orders = || SALES.map(|sale| fleet.sale_count(sale, "orders"));
    fleet.configure(primary, &format!("{setting} 9"));
    let before = orders();
    trial.crowd.wait_for_setback(code);
    meanwhile(trial);
    assert_eq!(orders(), before, "an order got past {setting}");
    fleet.configure(primary, &format!("{setting} 0"));
}
