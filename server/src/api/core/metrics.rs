//! `/metrics`: who may read it, and the figures that are read off the database at each scrape.

use std::sync::atomic::AtomicU64;

use belay_protocol::api::{GetMe, Operation, WorkerStatus};
use belay_protocol::disk::Space;
use belay_protocol::time::Time;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::app::App;
use crate::db::events::consumer_cursors::Cursor;
use crate::db::identity::orgs::{self, Org};
use crate::db::workers;
use crate::keys::token_hash;
use crate::metrics::{Labels, METRICS};
use crate::services::authz::caller;
use crate::store::Db;
use crate::{Error, Result};

/// Each is counted through an index that holds only what waits.
const QUEUES: [(&str, &str); 5] = [
    ("work", "work_items WHERE state = 'queued'"),
    ("jobs", "jobs WHERE state = 'queued'"),
    ("commands", "commands"),
    ("notifications", "notifications WHERE state = 'pending'"),
    ("attention", "attention"),
];

type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

struct Page(Registry);

impl Page {
    fn gauges(&mut self, name: &str, help: &str) -> Gauges {
        let gauges = Gauges::default();
        self.0.register(name, help, gauges.clone());
        gauges
    }

    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        self.0.register(name, help, gauge);
    }
}

fn set(gauges: &Gauges, labels: &[(&'static str, &str)], value: f64) {
    let labels: Labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
    gauges.get_or_create(&labels).set(value);
}

impl App {
    /// In the OpenMetrics text format.
    pub async fn metrics(&self, token: Option<String>) -> Result<String> {
        // Hashes are compared, so that the time taken says nothing of the token.
        let configured = self.config.metrics_token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let is_scraper = configured.is_some() && configured.map(token_hash) == token.as_deref().map(token_hash);
        let keys = self.keys.clone();
        let read = move |db: &Db| {
            if !is_scraper {
                let caller = caller::admit(db, &keys, token.as_deref(), &GetMe::DECLARATION)?;
                if !caller.actor.is_admin() || orgs::first(db)? != Some(caller.org()) {
                    let who = "`metrics_token`, or the token of an admin of the server's first organization";
                    return Err(Error::forbidden(format!("The metrics cover the whole server, and need {who}.")));
                }
            }
            let mut page = measured();
            queues(db, &mut page)?;
            machines(db, &mut page)?;
            Ok(page)
        };
        let mut page = self.store.read(read).await?;
        let free = Space::of(&self.config.data_dir)?.free;
        page.gauge("disk_free_bytes", "Free space on the server's disk", free as f64);
        if self.config.backups.every_hours.is_some() {
            let seconds = self.last_backup().map_or(0, |at| at.millis() / 1000);
            page.gauge("last_backup_timestamp_seconds", "When the newest scheduled backup was taken", seconds as f64);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &page.0).expect("a string takes any text");
        Ok(text)
    }
}

fn measured() -> Page {
    let (mut registry, it) = (Registry::with_prefix("belay"), &*METRICS);
    registry.register("dispatch_seconds", "From ordering a run to its worker's receipt", it.dispatch.clone());
    registry.register(
        "dispatch_repairs",
        "Missed dispatch requests that the periodic check made up for",
        it.dispatch_repairs.clone(),
    );
    registry.register("writer_queue_depth", "Writes that wait for the writer", it.writer_queue.clone());
    registry.register("writer_seconds", "Each transaction, with its flush", it.writer_transactions.clone());
    registry.register("http_requests", "Requests answered", it.requests.clone());
    registry.register("http_request_seconds", "From a request's headers to its reply's", it.request_time.clone());
    let mut page = Page(registry);
    set(&page.gauges("build_info", "The server's release"), &[("version", belay_protocol::VERSION)], 1.0);
    page
}

fn count(db: &Db, rows: &str) -> Result<f64> {
    db.value(&format!("SELECT count(*) FROM {rows}"), &[])
}

fn queues(db: &Db, page: &mut Page) -> Result<()> {
    let depth = page.gauges("queue_depth", "What waits in each queue");
    for (queue, rows) in QUEUES {
        set(&depth, &[("queue", queue)], count(db, rows)?);
    }
    page.gauge("runs", "Runs that have not ended", count(db, "runs WHERE state != 'ended'")?);

    let events = page.gauges("outbox_lag_events", "Events that wait for a consumer");
    let seconds = page.gauges("outbox_lag_seconds", "The age of the oldest event that waits for a consumer");
    for cursor in db.all::<Cursor>("", &[])? {
        let age = cursor.behind_since(db)?.map_or(0.0, |at| Time::now().since(at).as_secs_f64());
        set(&events, &[("consumer", &cursor.id)], cursor.lag(db)? as f64);
        set(&seconds, &[("consumer", &cursor.id)], age);
    }
    let bytes = db.value("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", &[])?;
    page.gauge("database_bytes", "The size of the database", bytes);
    Ok(())
}

fn machines(db: &Db, page: &mut Page) -> Result<()> {
    let by_status = page.gauges("workers", "Workers");
    for status in [WorkerStatus::Online, WorkerStatus::Offline] {
        set(&by_status, &[("status", status.as_str())], count(db, &format!("workers WHERE status = '{status}'"))?);
    }
    page.gauge("low_disks", "Machines whose disk is nearly full", count(db, "low_disks")?);

    let backlog = page.gauges("journal_backlog_bytes", "Output on a worker that the server has not stored");
    let free = page.gauges("worker_disk_free_bytes", "Free space on a worker's disk");
    let vitals = METRICS.vitals.lock().expect("vitals").clone();
    for worker in workers::online(db)? {
        let Some(vitals) = vitals.get(&worker.id) else { continue };
        let organization = db.get::<Org>(worker.org)?.name;
        let labels = [("organization", organization.as_str()), ("worker", worker.name.as_str())];
        set(&backlog, &labels, vitals.journal_backlog_bytes as f64);
        vitals.disk_free_bytes.into_iter().for_each(|bytes| set(&free, &labels, bytes as f64));
    }
    Ok(())
}
