//! Scheduled backups. The names of the files in their folder are the schedule's only state, so that neither a
//! restart nor a restore can mislead it.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::AttentionKind;
use belay_protocol::time::Time;
use tokio_util::sync::CancellationToken;

use super::intervals::LONGEST_SLEEP;
use super::system_alerts;
use crate::admin::backup::{Watcher, take};
use crate::app::App;
use crate::store::WritePriority;

const NAME: &str = "belay-%Y%m%dT%H%M%SZ.tar";
const RETRY_AFTER: Duration = Duration::from_mins(15);

impl App {
    pub async fn keep_backups(self: Arc<Self>) {
        match self.config.backups.every_hours {
            Some(hours) => match self.back_up_every(Duration::from_hours(hours.get().into())).await {},
            None => self.note_backup(None).await,
        }
        std::future::pending().await
    }

    /// When the newest scheduled backup was taken.
    pub fn last_backup(&self) -> Option<Time> {
        scheduled(&self.backups_folder()).pop().map(|(at, _)| at)
    }

    fn backups_folder(&self) -> PathBuf {
        self.config.data_dir.join(&self.config.backups.folder)
    }

    async fn back_up_every(&self, interval: Duration) -> Infallible {
        loop {
            let wait = self.last_backup().map_or(Duration::ZERO, |last| (last + interval).since(Time::now()));
            if !wait.is_zero() {
                tokio::time::sleep(wait.min(LONGEST_SLEEP)).await;
                continue;
            }
            let failure = self.back_up().await.err().map(|error| format!("{error:#}"));
            self.note_backup(failure.as_deref()).await;
            if let Some(failure) = failure {
                tracing::error!("the scheduled backup failed: {failure}");
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    async fn back_up(&self) -> anyhow::Result<()> {
        let (folder, settings) = (self.backups_folder(), &self.config.backups);
        // What a server that was killed half way left.
        for (name, path) in entries(&folder) {
            let draft_of = name.strip_prefix('.').and_then(|name| name.rsplit_once('.'));
            if draft_of.is_some_and(|(name, _)| taken_at(name).is_some()) {
                let _ = tokio::fs::remove_dir_all(path).await;
            }
        }
        let stop = CancellationToken::new();
        let _stopping = stop.clone().drop_guard();
        let file = folder.join(Time::now().timestamp().strftime(NAME).to_string());
        let taken = take(&self.config, &file, settings.with_keys, Watcher::silent(stop)).await?;
        anyhow::ensure!(
            taken.missing_blobs == 0,
            "{} lacks {} blobs, which are missing or damaged, so no older backup was deleted",
            file.display(),
            taken.missing_blobs
        );
        tracing::info!(bytes = taken.bytes, "backed up to {}", file.display());
        for (_, old) in scheduled(&folder).into_iter().rev().skip(settings.keep.get().into()) {
            tokio::fs::remove_file(old).await?;
        }
        Ok(())
    }

    async fn note_backup(&self, failure: Option<&str>) {
        let summary = failure.map(|why| format!("The scheduled backup failed: {why}."));
        let noted =
            self.store.write(WritePriority::Bulk, |tx| system_alerts::keep(tx, AttentionKind::FailedBackup, summary));
        if let Err(error) = noted.await {
            tracing::error!("cannot say how the backup went: {error:#}");
        }
    }
}

fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect()
}

fn taken_at(name: &str) -> Option<Time> {
    let at = jiff::civil::DateTime::strptime(NAME, name).ok()?;
    Some(Time::from_millis(jiff::tz::TimeZone::UTC.to_timestamp(at).ok()?.as_millisecond()))
}

/// Oldest first. One that a wrong clock dated in the future must not hold the schedule up.
fn scheduled(folder: &Path) -> Vec<(Time, PathBuf)> {
    let dated = entries(folder).into_iter().filter_map(|(name, path)| Some((taken_at(&name)?, path)));
    let mut backups: Vec<_> = dated.filter(|(at, _)| *at <= Time::now()).collect();
    backups.sort();
    backups
}
