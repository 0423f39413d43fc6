//! The store's guarantees, on a real database with one scratch table.

use belay_protocol::errors::Code;
use belay_protocol::ids::{TaskId, WorkerId};

use super::{Reactions, Store, Tx, WritePriority};
use crate::domain_events::{DomainEvent, Initiator};
use crate::{Error, Result};

/// Each callback leaves a row, so that a test can see which ran.
const RECORDING: Reactions = Reactions {
    append_to_outbox: |tx, _| insert(tx, "outbox"),
    handle_event: |tx, _, _| insert(tx, "event"),
    dispatch: |tx, _| insert(tx, "dispatch"),
};

fn insert(tx: &Tx, value: &str) -> Result<()> {
    tx.execute("INSERT INTO scratch VALUES (?)", &[&value])?;
    Ok(())
}

fn emit(tx: &Tx) {
    tx.emit(Initiator::System, DomainEvent::TaskUpdated(TaskId::new()));
}

/// Runs one command, and returns its result and the rows that were committed.
async fn run(reactions: Reactions, command: fn(&Tx) -> Result<()>) -> (Result<()>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("test.db"), reactions).unwrap();
    store
        .write(WritePriority::Command, |tx| {
            tx.execute("CREATE TABLE scratch (value TEXT)", &[])
        })
        .await
        .unwrap();
    let result = store.write(WritePriority::Command, command).await;
    let rows = store
        .read(|db| db.values("SELECT value FROM scratch ORDER BY rowid", &[]))
        .await
        .unwrap();
    (result, rows)
}

#[tokio::test]
async fn a_panic_in_a_nested_savepoint_commits_nothing() {
    let (result, rows) = run(RECORDING, |tx| {
        insert(tx, "outer")?;
        tx.savepoint(|| {
            insert(tx, "inner")?;
            panic!("a broken invariant")
        })
    })
    .await;
    assert_eq!(result.unwrap_err().code(), Code::Internal);
    assert_eq!(rows, [""; 0]);
}

#[tokio::test]
async fn a_failed_savepoint_undoes_only_its_own_changes_and_events() {
    let (result, rows) = run(RECORDING, |tx| {
        insert(tx, "before")?;
        emit(tx);
        let failed: Result<()> = tx.savepoint(|| {
            insert(tx, "undone")?;
            emit(tx);
            tx.request_dispatch(WorkerId::new());
            Err(Error::conflict("refused"))
        });
        assert!(failed.is_err());
        insert(tx, "after")
    })
    .await;
    result.unwrap();
    assert_eq!(rows, ["before", "after", "event"]);
}

#[tokio::test]
async fn a_dispatch_that_was_rolled_back_runs_again() {
    let (result, rows) = run(RECORDING, |tx| {
        tx.request_dispatch(WorkerId::new());
        tx.dry_run(|| tx.run_reactions())
    })
    .await;
    result.unwrap();
    assert_eq!(rows, ["dispatch"]);
}

#[tokio::test]
async fn dispatch_runs_once_per_worker_after_all_events() {
    let (result, rows) = run(RECORDING, |tx| {
        let worker = WorkerId::new();
        tx.request_dispatch(worker);
        emit(tx);
        tx.savepoint(|| {
            tx.request_dispatch(worker);
            emit(tx);
            Ok(())
        })
    })
    .await;
    result.unwrap();
    assert_eq!(rows, ["event", "event", "dispatch"]);
}

#[tokio::test]
async fn reactions_that_trigger_each_other_fail_the_command_and_free_the_writer() {
    let endless = Reactions {
        handle_event: |tx, _, _| {
            emit(tx);
            Ok(())
        },
        ..RECORDING
    };
    let (result, rows) = run(endless, |tx| {
        emit(tx);
        insert(tx, "undone")
    })
    .await;
    assert!(format!("{:#}", result.unwrap_err()).contains("reactions"));
    assert_eq!(rows, [""; 0]);
}

#[tokio::test]
async fn a_database_error_shows_its_sql_only_in_the_log() {
    let (result, _) = run(RECORDING, |tx| {
        tx.value("SELECT secret_column FROM scratch", &[])
            .map(|_: i64| ())
    })
    .await;
    let error = result.unwrap_err();
    assert!(format!("{error:#}").contains("secret_column"));
    assert_eq!(
        error.into_problem(Some("abc")).detail,
        "Internal server error (request abc)."
    );
}
