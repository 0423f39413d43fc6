//! Takes scheduled backups, and deletes the oldest ones.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::InboxItemKind;
use belay_protocol::time::Time;
use tokio_util::sync::CancellationToken;

use super::intervals::MAX_SLEEP;
use super::system_alerts;
use crate::admin::backup::{Progress, create};
use crate::app::App;
use crate::config::Config;
use crate::services::backup_files;
use crate::store::{Tx, WritePriority};

const RETRY_DELAY: Duration = Duration::from_mins(15);

pub async fn run(app: Arc<App>) {
    let Some(hours) = app.config.backups.every_hours else {
        // Close any alert from a time when backups were enabled.
        update_alert(&app, None).await;
        return std::future::pending().await;
    };
    let interval = Duration::from_hours(hours.get().into());
    loop {
        let wait = match backup_files::last_taken_at(&app.config) {
            Some(last) => (last + interval).since(Time::now()),
            None => Duration::ZERO,
        };
        if !wait.is_zero() {
            tokio::time::sleep(wait.min(MAX_SLEEP)).await;
            continue;
        }
        match back_up(&app.config).await {
            Ok(()) => update_alert(&app, None).await,
            Err(error) => {
                update_alert(
                    &app,
                    Some(format!("The scheduled backup failed: {error:#}.")),
                )
                .await;
                tracing::error!("the scheduled backup failed: {error:#}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

async fn back_up(config: &Config) -> anyhow::Result<()> {
    for path in backup_files::list_unfinished(config) {
        let _ = tokio::fs::remove_dir_all(path).await;
    }
    let cancel = CancellationToken::new();
    let _cancel_on_drop = cancel.clone().drop_guard();
    let path = backup_files::path_for(config, Time::now());
    let summary = create(
        config,
        &path,
        config.backups.with_keys,
        Progress::silent(cancel),
    )
    .await?;
    anyhow::ensure!(
        summary.missing_blobs == 0,
        "{} lacks {} blobs, which are missing or damaged, so no older backup was deleted",
        path.display(),
        summary.missing_blobs
    );
    tracing::info!(bytes = summary.bytes, "backed up to {}", path.display());

    let newest_first = backup_files::list(config).into_iter().rev();
    for old in newest_first.skip(config.backups.keep.get().into()) {
        tokio::fs::remove_file(old.path).await?;
    }
    Ok(())
}

async fn update_alert(app: &App, failure: Option<String>) {
    let update = |tx: &Tx| system_alerts::upsert_or_close(tx, InboxItemKind::FailedBackup, failure);
    if let Err(error) = app.store.write(WritePriority::Bulk, update).await {
        tracing::error!("cannot record the result of the backup: {error:#}");
    }
}
