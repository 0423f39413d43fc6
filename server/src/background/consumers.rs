//! Runs each outbox consumer as new events are committed.

use std::sync::Arc;

use belay_protocol::time::Time;
use futures_util::future::join_all;

use super::intervals::RETRY_DELAY;
use crate::app::App;
use crate::db::events;
use crate::services::consumers::{self, CONSUMERS, CatchUp, Consumer};
use crate::store::WritePriority;

pub async fn run(app: Arc<App>) {
    join_all(
        CONSUMERS
            .iter()
            .map(|consumer| run_consumer(&app, consumer)),
    )
    .await;
}

async fn run_consumer(app: &App, consumer: &'static Consumer) {
    let mut commits = app.store.subscribe(events::OUTBOX_TOPIC);
    loop {
        commits.mark_unchanged();
        match consumers::catch_up(&app.store, consumer, WritePriority::Bulk).await {
            Ok(CatchUp::Done) => {
                let _ = commits.changed().await;
                tokio::time::sleep(consumer.batch_delay).await;
            }
            Ok(CatchUp::BackingOff { retry_at }) => {
                // The retry time changes if the clock is set back.
                tokio::time::sleep(retry_at.since(Time::now()).min(RETRY_DELAY)).await
            }
            Err(error) => {
                tracing::error!(consumer = consumer.name, "cannot consume events: {error:#}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}
