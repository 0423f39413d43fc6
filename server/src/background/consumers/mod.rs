//! Has each consumer follow the outbox.

pub mod registry;

use std::sync::Arc;

use belay_protocol::time::Time;
use futures_util::future::join_all;

use self::registry::{CONSUMERS, Consumer};
use super::intervals::AFTER_FAILURE;
use crate::app::App;
use crate::db::events;
use crate::store::WritePriority;

impl App {
    pub async fn run_consumers(self: Arc<Self>) {
        join_all(CONSUMERS.iter().map(|consumer| self.follow(consumer))).await;
    }

    async fn follow(&self, consumer: &'static Consumer) {
        let mut commits = self.store.subscribe(events::OUTBOX);
        loop {
            commits.mark_unchanged();
            match self.catch_up(consumer, WritePriority::Bulk).await {
                Ok(None) => {
                    let _ = commits.changed().await;
                    tokio::time::sleep(consumer.gather).await;
                }
                Ok(Some(retry_at)) => tokio::time::sleep(retry_at.since(Time::now())).await,
                Err(error) => {
                    tracing::error!(consumer = consumer.name, "cannot follow the events: {error:#}");
                    tokio::time::sleep(AFTER_FAILURE).await;
                }
            }
        }
    }
}
