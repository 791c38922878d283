use std::fs;

use super::state::Doubt::{Crash, DroppedCommands, NoStateFile, OlderData};
use super::state::{Doubt, Loaded, State};

/// The doubt of a start that differs by `change` from one that finds all it stopped with.
fn doubt_if(change: fn(&mut State, &mut Loaded)) -> Option<Doubt> {
    let mut last = State {
        has_stopped: true,
        has_sales: true,
        ..State::default()
    };
    let mut loaded = Loaded {
        anything: true,
        sales: true,
        the_newest_change: true,
        ..Loaded::default()
    };
    change(&mut last, &mut loaded);
    State::doubt(Some(&last), loaded)
}

#[test]
fn a_start_is_in_doubt_unless_it_finds_all_that_the_last_run_had() {
    assert_eq!(doubt_if(|_, _| {}), None);
    assert_eq!(doubt_if(|last, _| last.doubt = Some(Crash)), Some(Crash));
    assert_eq!(doubt_if(|_, it| it.anything = false), Some(OlderData));
    assert_eq!(
        doubt_if(|_, it| it.the_newest_change = false),
        Some(OlderData)
    );
    assert_eq!(
        doubt_if(|_, it| it.with_errors = true),
        Some(DroppedCommands)
    );
}

#[test]
fn only_an_aof_is_trusted_after_a_crash() {
    assert_eq!(
        doubt_if(|last, _| last.has_stopped = false),
        Some(OlderData)
    );
    let from_aof = doubt_if(|last, it| (last.has_stopped, it.from_aof) = (false, true));
    assert_eq!(from_aof, None);
}

#[test]
fn a_run_that_had_no_sales_must_find_none() {
    assert_eq!(doubt_if(|last, _| last.has_sales = false), Some(OlderData));
    let empty = doubt_if(|last, it| (last.has_sales, *it) = (false, Loaded::default()));
    assert_eq!(empty, None);
}

#[test]
fn a_server_is_a_throwaway_only_if_both_runs_keep_nothing() {
    for (was, is) in [(true, true), (true, false), (false, true)] {
        let last = State {
            doubt: Some(Crash),
            is_throwaway: was,
            ..State::default()
        };
        let loaded = Loaded {
            is_throwaway: is,
            ..Loaded::default()
        };
        assert_eq!(State::doubt(Some(&last), loaded).is_none(), was && is);
    }
}

#[test]
fn a_missing_file_matters_only_for_data_that_came_with_one() {
    let doubt = |a_recent_format, is_throwaway| {
        let loaded = Loaded {
            a_recent_format,
            is_throwaway,
            ..Loaded::default()
        };
        State::doubt(None, loaded)
    };
    assert_eq!(doubt(true, false), Some(NoStateFile));
    assert_eq!((doubt(false, false), doubt(true, true)), (None, None));
}

#[test]
fn a_file_that_cannot_be_read_is_a_doubt_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let path = format!("{folder}/dump.rdb.seckill");
    assert_eq!(State::read(&path), None);

    let state = State {
        most_replicas_in_step: 2,
        ..State::default()
    };
    state.write(&path).unwrap();
    assert_eq!(State::read(&path), Some(state));

    fs::write(&path, "{").unwrap();
    for unreadable in [&path, folder] {
        assert_eq!(State::read(unreadable).unwrap().doubt, Some(NoStateFile));
    }
}
