//! The series of one answer to Prometheus.

use std::collections::HashMap;

use anyhow::Result;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::{Metric, Registry};

type Labels = Vec<(&'static str, String)>;

/// A name without `seckill_`, and a line of help.
pub type Name<'a> = (&'a str, &'a str);

#[derive(Default)]
pub struct Page {
    registry: Registry,
    gauges: HashMap<String, Family<Labels, Gauge>>,
    counters: HashMap<String, Family<Labels, Counter>>,
    pub faults: Vec<String>,
}

impl Page {
    pub fn gauge(&mut self, name: Name, labels: &[(&'static str, &str)], value: i64) {
        let family = family(&mut self.registry, &mut self.gauges, name);
        family.get_or_create(&owned(labels)).inc_by(value);
    }

    /// Its name gets `_total`.
    pub fn counter(&mut self, name: Name, labels: &[(&'static str, &str)], value: i64) {
        let family = family(&mut self.registry, &mut self.counters, name);
        (family.get_or_create(&owned(labels))).inc_by(value.unsigned_abs());
    }

    pub fn unless_failed<T>(&mut self, source: &str, result: Result<T>) -> Option<T> {
        let fault = |error| format!("seckill: warning: cannot read {source}: {error:#}");
        result.map_err(|error| self.faults.push(fault(error))).ok()
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

fn family<'a, F: Metric + Clone + Default>(
    registry: &mut Registry,
    families: &'a mut HashMap<String, F>,
    (name, help): Name,
) -> &'a F {
    families.entry(name.into()).or_insert_with(|| {
        let family = F::default();
        registry.register(format!("seckill_{name}"), help, family.clone());
        family
    })
}

fn owned(labels: &[(&'static str, &str)]) -> Labels {
    let owned = labels.iter().map(|&(name, value)| (name, value.into()));
    owned.collect()
}
