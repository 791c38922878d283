//! The manual's guides and the files in `monitoring/`, tried on real servers. `make test-guides`
//! installs and builds what they need.

mod fair;
mod migrating;
mod monitoring;
mod page;
mod scaling;
mod tutorial;
