//! Watches the disk of the data folder.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::api::AttentionKind;
use belay_protocol::disk::Space;

use super::system_alerts;
use crate::Result;
use crate::app::App;
use crate::db::workers;
use crate::db::workers::disks;
use crate::services::admission::disk_space::describe;
use crate::store::{Tx, WritePriority};

const EVERY: Duration = Duration::from_secs(2);

impl App {
    pub async fn guard_disk(self: Arc<Self>) {
        let (mut low, mut stored) = (false, None);
        loop {
            if let Ok(space) = Space::of(&self.config.data_dir)
                && space.is_low(self.config.min_free_mib, low) != low
            {
                low = !low;
                let state = if low { "is nearly full, so nothing new starts" } else { "has room again" };
                tracing::warn!(free_bytes = space.free, "the disk of the data folder {state}");
            }
            // A disk that is quite full refuses this too, as it does every start of work.
            if stored != Some(low)
                && self.store.write(WritePriority::Command, move |tx| of_server(tx, low)).await.is_ok()
            {
                stored = Some(low);
            }
            tokio::time::sleep(EVERY).await;
        }
    }
}

fn of_server(tx: &Tx, low: bool) -> Result<()> {
    if !disks::set(tx, None, low)? {
        return Ok(());
    }
    workers::online(tx)?.iter().for_each(|worker| tx.request_dispatch(worker.id));
    system_alerts::keep(tx, AttentionKind::LowDisk, low.then(|| describe(None)))
}
