//! One fleet, one crowd, some faults and a verdict.

use std::fmt;
use std::ops::AddAssign;

use fastrand::Rng;
use testkit::now_ms;

use crate::reader::Reader;
use crate::sales::BULKY;
use crate::{
    Ack, Action, Breach, Crowd, Evidence, Exchange, Fault, Fleet, Layout, SALES, Sale, Violation,
    check, wait_until,
};

/// With 1,000 bytes of `DATA` each, these fill more than three chunks of 64 KiB.
const BALLAST_ORDERS: usize = 200;
/// Planted holds fall due over this long, a step apart.
pub(crate) const PLANTED_SPAN_MS: u64 = 600;
const PLANTED_STEP_MS: usize = 50;

// The clients come first, so that they are dropped while the fleet still has its ports.
pub struct Trial {
    pub(crate) crowd: Crowd,
    pub(crate) reader: Reader,
    pub(crate) fleet: Fleet,
    pub(crate) rng: Rng,
    pub(crate) ack: Ack,
    pub(crate) report: Report,
    may_lose: bool,
}

impl Trial {
    pub fn begin(layout: Layout, ack: Ack, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let fleet = Fleet::start(layout);
        let mut crowd = Crowd::gather(&fleet.ports(), ack, &mut rng);
        // The crowd may hold all the stock for a moment, and then an import is refused.
        wait_until("the bulky sale is bulky", || {
            crowd.import(BULKY, &[now_ms() + 2000; BALLAST_ORDERS / 4], 1000, true);
            let is_ballast = |exchange: &&Exchange| {
                matches!(exchange.request.action, Action::Import { .. }) && exchange.is_ok()
            };
            crowd.history().iter().filter(is_ballast).count() >= BALLAST_ORDERS
        });
        let reader = Reader::follow(&fleet.ports());
        Self {
            crowd,
            reader,
            fleet,
            rng,
            ack,
            report: Report::default(),
            may_lose: false,
        }
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    /// Whether some fault so far lets Redis forget acknowledged writes.
    pub fn may_lose(&self) -> bool {
        self.may_lose
    }

    /// Strikes, and returns once the fleet has recovered, the crowd buys again, and the timer alone
    /// has expired the holds that fell due meanwhile.
    pub fn strike(&mut self, fault: Fault) {
        self.fleet.settle();
        self.crowd.wait_for_wins(self.rng.u64(5..20));
        self.plant_holds();
        self.may_lose |= fault.may_lose(self.fleet.layout, self.ack);
        fault.strike(self);
        self.report.faults += 1;
        self.fleet.settle();
        self.crowd.wait_for_wins(10);
        self.wait_for_expiry(Sale::quiet());
    }

    /// Gives all quiet sales the same deadlines, and returns the last.
    pub(crate) fn plant_holds(&mut self) -> u64 {
        let now = now_ms();
        let deadlines: Vec<_> = (now + 1..=now + PLANTED_SPAN_MS)
            .rev()
            .step_by(PLANTED_STEP_MS)
            .collect();
        for sale in Sale::quiet() {
            self.crowd.import(sale, &deadlines, 0, false);
        }
        now + PLANTED_SPAN_MS
    }

    pub(crate) fn wait_for_expiry(&self, sales: impl IntoIterator<Item = Sale>) {
        for sale in sales {
            wait_until(&format!("the holds of {} have expired", sale.key), || {
                self.fleet.sale_count(sale, "held") == 0
            });
        }
    }

    /// Ends the sale, and panics on anything that breaks what these faults and this [`Ack`] promise.
    pub fn finish(mut self) -> Report {
        self.crowd.disperse();
        self.fleet.settle();
        self.wait_for_expiry(SALES);
        let (history, mut report) = (self.crowd.history(), self.report);
        let mut violations = Vec::new();
        for (sale, mut transcript) in SALES.into_iter().zip(self.reader.stop()) {
            let owner = &self.fleet.servers[self.fleet.owner(sale)];
            let mut evidence = Evidence::collect(owner, sale);
            transcript.read_to_end(owner.port());
            report.divergences += transcript.divergences;
            report.expiries += evidence
                .events
                .iter()
                .filter(|event| event["type"] == "expired")
                .count() as u64;
            evidence.followed = Some(transcript.events);
            violations.extend(check(&history, &evidence));
        }
        let won = history
            .iter()
            .filter(|exchange| exchange.request.action.purchase().is_some() && exchange.is_ok());
        report.orders = won.count() as u64;
        report.resends = self.crowd.setbacks().values().sum();
        report.lost = violations
            .iter()
            .filter(|found| found.breach == Breach::LostOrder)
            .count() as u64;

        violations.retain(|found| {
            !(self.may_lose && matches!(found.breach, Breach::LostOrder | Breach::LostChange))
        });
        let shown: Vec<&Violation> = violations.iter().take(10).collect();
        assert!(
            violations.is_empty(),
            "{} violations, starting with {shown:#?}",
            violations.len()
        );
        self.fleet.assert_copies_match();
        self.fleet.assert_logs_are_clean();
        report
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub faults: u64,
    /// Of a primary, with `kill -9`.
    pub kills: u64,
    pub failovers: u64,
    /// Acknowledged ones, as are the lost.
    pub orders: u64,
    pub lost: u64,
    pub expiries: u64,
    pub resends: u64,
    pub divergences: u64,
}

impl AddAssign for Report {
    fn add_assign(&mut self, other: Self) {
        self.faults += other.faults;
        self.kills += other.kills;
        self.failovers += other.failovers;
        self.orders += other.orders;
        self.lost += other.lost;
        self.expiries += other.expiries;
        self.resends += other.resends;
        self.divergences += other.divergences;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            faults,
            kills,
            failovers,
            orders,
            lost,
            expiries,
            resends,
            divergences,
        } = self;
        write!(
            f,
            "{faults} faults ({kills} kills, {failovers} failovers), {orders} orders acknowledged, {lost} lost, \
             {expiries} holds expired, {resends} resends, {divergences} DIVERGED"
        )
    }
}
