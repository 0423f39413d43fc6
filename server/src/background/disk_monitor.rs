//! Monitors free space on the data folder's disk. While it is low, no new work starts.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::InboxItemKind;
use belay_protocol::disk::DiskSpace;

use super::system_alerts;
use crate::Result;
use crate::app::App;
use crate::db::workers;
use crate::db::workers::disks;
use crate::services::admission::disk_space::describe;
use crate::store::{Tx, WritePriority};

const INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(app: Arc<App>) {
    let mut is_low = false;
    let mut recorded = None;
    loop {
        if let Ok(space) = DiskSpace::measure(&app.config.data_dir)
            && space.is_low(app.config.min_free_mib, is_low) != is_low
        {
            is_low = !is_low;
            let state = if is_low {
                "is nearly full, so no new work starts"
            } else {
                "has free space again"
            };
            tracing::warn!(
                free_bytes = space.free,
                "the disk of the data folder {state}"
            );
        }
        if recorded != Some(is_low) {
            // This write fails on a completely full disk, but so does every attempt to start work.
            let result = app
                .store
                .write(WritePriority::Command, move |tx| record_state(tx, is_low))
                .await;
            if result.is_ok() {
                recorded = Some(is_low);
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn record_state(tx: &Tx, is_low: bool) -> Result<()> {
    let changed = disks::set_low(tx, None, is_low)?;
    if !changed {
        return Ok(());
    }
    for worker in workers::list_online(tx)? {
        tx.request_dispatch(worker.id);
    }
    system_alerts::upsert_or_close(tx, InboxItemKind::LowDisk, is_low.then(|| describe(None)))
}
