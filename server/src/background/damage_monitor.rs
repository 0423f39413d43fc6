//! Checks the database at startup and every day, and keeps the inbox items about a damaged database
//! and damaged blobs up to date.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use belay_protocol::api::InboxItemKind;
use tokio::sync::oneshot;

use super::system_alerts;
use crate::admin::{data_folder, integrity};
use crate::app::App;
use crate::db::database_file::{Check, DatabaseFile};
use crate::db::files::blobs;
use crate::store::{Db, Tx, WritePriority};
use crate::{Result, database_damage};

const INTERVAL: Duration = Duration::from_secs(2);
const CHECK_INTERVAL: Duration = Duration::from_hours(24);

pub async fn run(app: Arc<App>) {
    tokio::join!(
        check_database(&app),
        watch_database(&app),
        watch_blobs(&app)
    );
}

async fn check_database(app: &App) {
    loop {
        match find_damage(app).await {
            Ok(Some(damage)) => database_damage::record(damage),
            Ok(None) if database_damage::get().is_none() => {
                if let Err(error) = set_alert(app, InboxItemKind::DamagedDatabase, None).await {
                    tracing::warn!("cannot record the check of the database: {error:#}");
                }
            }
            Ok(None) => {}
            Err(error) => tracing::warn!("cannot check the database: {error:#}"),
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

/// The check can take minutes. It has a thread of its own, which a shutdown does not wait for.
async fn find_damage(app: &App) -> anyhow::Result<Option<String>> {
    let path = data_folder::database(&app.config.data_dir);
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new()
        .name("database-check".to_owned())
        .spawn(move || {
            let check = || DatabaseFile::open_read_only(&path)?.find_damage(Check::Pages);
            let _ = sender.send(check());
        })?;
    receiver.await?
}

/// Waits for the first sign of damage, from the daily check or from any query, and reports it.
async fn watch_database(app: &App) {
    let path = data_folder::database(&app.config.data_dir);
    let cause = loop {
        // SQLite goes on writing to a file that was deleted, and all of that would be lost.
        let is_lost = match path.metadata() {
            Ok(file) => file.len() == 0,
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        };
        if is_lost {
            database_damage::record("its file was emptied or deleted".to_owned());
        }
        if let Some(cause) = database_damage::get() {
            break cause;
        }
        tokio::time::sleep(INTERVAL).await;
    };
    let summary = format!(
        "The server's database is damaged ({cause}). {}",
        integrity::how_to_restore_database(&app.config)
    );
    tracing::error!("{summary}");
    // The damage may keep the item from being stored.
    let kind = InboxItemKind::DamagedDatabase;
    while set_alert(app, kind, Some(summary.clone())).await.is_err() {
        tokio::time::sleep(INTERVAL).await;
    }
}

async fn watch_blobs(app: &App) {
    let mut reported_count = None;
    loop {
        match report_damaged_blobs(app, reported_count).await {
            Ok(count) => reported_count = Some(count),
            Err(error) => tracing::debug!("cannot report damaged blobs: {error:#}"),
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Forgets the damaged blobs that were replaced or are no longer needed, and returns how many remain.
async fn report_damaged_blobs(app: &App, reported_count: Option<usize>) -> Result<usize> {
    let mut count = 0;
    for sha256 in app.blobs.list_damaged()? {
        let key = sha256.clone();
        let is_used = app
            .store
            .read(move |db: &Db| blobs::is_used(db, &key))
            .await?;
        if is_used && !app.blobs.path(&sha256).exists() {
            count += 1;
        } else {
            app.blobs.forget_damage(&sha256).await;
        }
    }
    app.damaged_blobs.store(count, Relaxed);
    if reported_count != Some(count) {
        let summary = (count > 0).then(|| {
            format!(
                "Stored files that are damaged or missing, and are not served: {count}. {}",
                integrity::how_to_restore_blobs(&app.config)
            )
        });
        set_alert(app, InboxItemKind::DamagedBlobs, summary).await?;
    }
    Ok(count)
}

async fn set_alert(app: &App, kind: InboxItemKind, summary: Option<String>) -> Result<()> {
    let update = move |tx: &Tx| system_alerts::upsert_or_close(tx, kind, summary);
    app.store.write(WritePriority::Bulk, update).await
}
