//! The module inside a real server: races, persistence, replication, the timer and the host's
//! other features. The rules themselves are told in `tests/stories`.

mod acl;
mod batches;
mod blocking;
mod bounds;
mod clock;
mod copies;
mod crowd;
mod damage;
mod expiry;
mod failover;
mod fixtures;
mod freezing;
mod holding;
mod host;
mod info;
mod internal_errors;
mod kit;
mod loading;
mod manual;
mod maxmemory;
mod memory;
mod persistence;
mod reference;
mod refusing;
mod replication;
mod sample;
mod serving;
mod slots;
mod specimens;
mod units;
