//! Monitors free space on the data folder's disk. While it is low, no new work starts, and the
//! inbox names the work that has stored the most output.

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
use crate::services::runs::output_limits;
use crate::store::{Tx, WritePriority};

const INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(app: Arc<App>) {
    let mut is_low = false;
    let mut recorded = None;
    loop {
        // A long line of output may not fit although the reserve is still free.
        let output_waits = app.refused_output.is_recent();
        if let Ok(space) = DiskSpace::measure(&app.config.data_dir)
            && (output_waits || space.is_low(app.config.min_free_mib, is_low)) != is_low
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
    if !is_low {
        output_limits::withdraw_blame(tx)?;
        return system_alerts::upsert_or_close(tx, InboxItemKind::LowDisk, None);
    }
    let culprit = output_limits::blame_largest(tx, &system_alerts::recipient(tx)?)?;
    let summary = format!("{} {}", describe(None), culprit.unwrap_or_default());
    system_alerts::upsert_or_close(tx, InboxItemKind::LowDisk, Some(summary))
}
