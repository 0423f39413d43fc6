//! `/metrics`: who may read it, and the values that each scrape reads from the database.

use std::sync::atomic::AtomicU64;

use belay_protocol::api::{GetMe, Operation, WorkerStatus};
use belay_protocol::disk::DiskSpace;
use belay_protocol::time::Time;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::app::App;
use crate::db::events::consumer_cursors;
use crate::db::identity::orgs::{self, Org};
use crate::db::reads::server_stats;
use crate::db::workers;
use crate::keys::token_hash;
use crate::metrics::{Labels, METRICS};
use crate::services::authz::caller;
use crate::services::backup_files;
use crate::store::Db;
use crate::{Error, Result};

type GaugeFamily = Family<Labels, Gauge<f64, AtomicU64>>;

struct MetricsPage(Registry);

impl MetricsPage {
    fn add_gauge_family(&mut self, name: &str, help: &str) -> GaugeFamily {
        let gauges = GaugeFamily::default();
        self.0.register(name, help, gauges.clone());
        gauges
    }

    fn add_gauge(&mut self, name: &str, help: &str, value: f64) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        self.0.register(name, help, gauge);
    }
}

fn set_gauge(gauges: &GaugeFamily, labels: &[(&'static str, &str)], value: f64) {
    let labels: Labels = labels
        .iter()
        .map(|(name, value)| (*name, (*value).to_owned()))
        .collect();
    gauges.get_or_create(&labels).set(value);
}

impl App {
    /// Returns the metrics in the OpenMetrics text format.
    pub async fn metrics(&self, token: Option<String>) -> Result<String> {
        // Compare hashes, so that timing reveals nothing about the token.
        let configured = self
            .config
            .metrics_token
            .as_deref()
            .map(str::trim)
            .filter(|token| !token.is_empty());
        let is_scraper =
            configured.is_some() && configured.map(token_hash) == token.as_deref().map(token_hash);
        let keys = self.keys.clone();
        let read = move |db: &Db| {
            if !is_scraper {
                let caller =
                    caller::authenticate_for(db, &keys, token.as_deref(), &GetMe::DECLARATION)?;
                if !caller.actor.is_admin() || orgs::first(db)? != Some(caller.org()) {
                    let who = "`metrics_token`, or the token of an admin of the server's first organization";
                    return Err(Error::forbidden(format!(
                        "The metrics cover the whole server, and need {who}."
                    )));
                }
            }
            let mut page = process_metrics();
            add_database_metrics(db, &mut page)?;
            add_worker_metrics(db, &mut page)?;
            Ok(page)
        };
        let mut page = self.store.read(read).await?;
        let free = DiskSpace::measure(&self.config.data_dir)?.free;
        page.add_gauge(
            "disk_free_bytes",
            "Free space on the server's disk",
            free as f64,
        );
        if self.config.backups.every_hours.is_some() {
            let seconds =
                backup_files::last_taken_at(&self.config).map_or(0, |at| at.millis() / 1000);
            page.add_gauge(
                "last_backup_timestamp_seconds",
                "When the newest scheduled backup was taken",
                seconds as f64,
            );
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &page.0)
            .expect("writing to a string cannot fail");
        Ok(text)
    }
}

fn process_metrics() -> MetricsPage {
    let mut registry = Registry::with_prefix("belay");
    registry.register(
        "dispatch_seconds",
        "Time from dispatching a run to its worker's acknowledgement",
        METRICS.dispatch.clone(),
    );
    registry.register(
        "dispatch_repairs",
        "Missed dispatch requests that the periodic check made up for",
        METRICS.dispatch_repairs.clone(),
    );
    registry.register(
        "writer_queue_depth",
        "Writes that wait for the writer",
        METRICS.writer_queue.clone(),
    );
    registry.register(
        "writer_seconds",
        "Duration of each transaction, including its flush",
        METRICS.writer_transactions.clone(),
    );
    registry.register("writes", "Writes of each operation", METRICS.writes.clone());
    registry.register(
        "write_steps",
        "Steps of SQLite's virtual machine in each operation's writes",
        METRICS.write_steps.clone(),
    );
    registry.register(
        "write_seconds",
        "Time for which each operation's writes held the writer, including the flush",
        METRICS.write_seconds.clone(),
    );
    registry.register(
        "slow_writes",
        "Writes that held the writer for more than 100 ms",
        METRICS.slow_writes.clone(),
    );
    registry.register(
        "read_timeouts",
        "Reads that were stopped at their time limit",
        METRICS.read_timeouts.clone(),
    );
    registry.register(
        "http_requests",
        "Requests answered",
        METRICS.requests.clone(),
    );
    registry.register(
        "http_request_seconds",
        "Time from request headers to response headers",
        METRICS.request_time.clone(),
    );
    let mut page = MetricsPage(registry);
    set_gauge(
        &page.add_gauge_family("build_info", "The server's release"),
        &[("version", belay_protocol::VERSION)],
        1.0,
    );
    page
}

fn add_database_metrics(db: &Db, page: &mut MetricsPage) -> Result<()> {
    let depth = page.add_gauge_family("queue_depth", "Items waiting in each queue");
    for (queue, length) in server_stats::queue_depths(db)? {
        set_gauge(&depth, &[("queue", queue)], length as f64);
    }
    page.add_gauge(
        "runs",
        "Runs that have not ended",
        server_stats::count_live_runs(db)? as f64,
    );

    let events = page.add_gauge_family("outbox_lag_events", "Events that wait for a consumer");
    let seconds = page.add_gauge_family(
        "outbox_lag_seconds",
        "The age of the oldest event that waits for a consumer",
    );
    for cursor in consumer_cursors::list(db)? {
        let age = cursor
            .behind_since(db)?
            .map_or(0.0, |at| Time::now().since(at).as_secs_f64());
        set_gauge(&events, &[("consumer", &cursor.id)], cursor.lag(db)? as f64);
        set_gauge(&seconds, &[("consumer", &cursor.id)], age);
    }
    let bytes = server_stats::database_bytes(db)? as f64;
    page.add_gauge("database_bytes", "The size of the database", bytes);
    Ok(())
}

fn add_worker_metrics(db: &Db, page: &mut MetricsPage) -> Result<()> {
    let by_status = page.add_gauge_family("workers", "Workers");
    for status in [WorkerStatus::Online, WorkerStatus::Offline] {
        set_gauge(
            &by_status,
            &[("status", status.as_str())],
            server_stats::count_workers(db, status)? as f64,
        );
    }
    page.add_gauge(
        "low_disks",
        "Machines whose disk is nearly full",
        server_stats::count_low_disks(db)? as f64,
    );

    let backlog = page.add_gauge_family(
        "journal_backlog_bytes",
        "Output on a worker that the server has not stored",
    );
    let free = page.add_gauge_family("worker_disk_free_bytes", "Free space on a worker's disk");
    let stats_by_worker = METRICS.node_stats.lock().expect("vitals").clone();
    for worker in workers::list_online(db)? {
        let Some(stats) = stats_by_worker.get(&worker.id) else {
            continue;
        };
        let organization = db.get::<Org>(worker.org)?.name;
        let labels = [
            ("organization", organization.as_str()),
            ("worker", worker.name.as_str()),
        ];
        set_gauge(&backlog, &labels, stats.journal_backlog_bytes as f64);
        if let Some(bytes) = stats.disk_free_bytes {
            set_gauge(&free, &labels, bytes as f64);
        }
    }
    Ok(())
}
