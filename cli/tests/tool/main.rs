//! Runs the `seckill` binary against real Redis, MariaDB and PostgreSQL servers, and SQLite files.

/// Makes a test for each database out of each function that takes an [`kit::Engine`].
macro_rules! on_each_database {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::kit::Engine;

            #[test]
            fn sqlite() {
                super::$test(Engine::Sqlite);
            }

            #[test]
            fn mariadb() {
                super::$test(Engine::MariaDb);
            }

            #[test]
            fn postgres() {
                super::$test(Engine::Postgres);
            }
        }
    )*};
}

mod add;
mod adjustments;
mod audit;
mod audit_history;
mod balance;
mod changing;
mod choosing_rows;
mod connecting;
mod crashes;
mod errors;
mod export;
mod fair_sales;
mod following;
mod freezing;
mod headings;
mod help;
mod import;
mod kit;
mod load;
mod load_parts;
mod load_rules;
mod load_units;
mod many;
mod metrics;
mod misreads;
mod orders;
mod pausing;
mod payments;
mod relay;
mod relay_room;
mod replicas;
mod restore;
mod restore_at_random;
mod restore_conflicts;
mod restore_exactly;
mod restore_quotas;
mod restore_settings;
mod restore_units;
mod restore_unnamed;
mod round_trip;
mod schema;
mod second_sale;
mod sql_servers;
mod statements;
mod statements_once;
mod sync;
mod terminal;
mod train;
mod trimming;
mod units;
mod workbooks;
