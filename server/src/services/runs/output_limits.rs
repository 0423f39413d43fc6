//! Decides how much of the output of a run or a job is stored, and tells a person about one that
//! prints too much.
//!
//! Output past the cap is dropped. While the server's disk is below its reserve, output waits on its
//! worker. The exception is work that was stopped: its exit comes after its output in the journal,
//! so that output is dropped to let the exit through.

use std::time::Duration;

use belay_protocol::api::InboxItemKind;
use belay_protocol::ids::{ActorId, ConversationId, JobId, OrgId, RunId};
use belay_protocol::time::Time;
use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Activity, RunEvent};
use uuid::Uuid;

use crate::Result;
use crate::db::identity::actors::{self, Actor};
use crate::db::inbox::{self, InboxItem};
use crate::db::jobs::{self, Job, JobState};
use crate::db::output_totals;
use crate::db::reads::visibility;
use crate::db::runs::{self, Run, RunState};
use crate::db::tasks::Task;
use crate::domain_events::Initiator;
use crate::store::{Db, Tx};

const MIB: u64 = 1 << 20;
/// About what an entry's other columns and its indexes take, so that empty lines count too.
const ENTRY_OVERHEAD_BYTES: u64 = 200;
/// Less output than this is not blamed for a full disk.
const MIN_BLAMED_BYTES: u64 = MIB;
/// A worker's clock is not believed if it is off by more than this.
const MAX_CLOCK_SKEW: Duration = Duration::from_hours(1);
const INBOX_KIND: InboxItemKind = InboxItemKind::ExcessiveOutput;

#[derive(Clone, Copy)]
pub struct OutputLimits {
    pub max_mib: u32,
    /// The server's disk is below its reserve.
    pub is_disk_low: bool,
}

/// A run, or a job of a task.
pub struct Producer {
    id: Uuid,
    org: OrgId,
    conversation: ConversationId,
    /// `None` for a job.
    agent: Option<ActorId>,
    task_key: Option<String>,
    /// No output is older than this.
    not_before: Time,
    is_stopped: bool,
    has_ended: bool,
}

impl Producer {
    pub fn from_run(run: &Run) -> Self {
        Self {
            id: run.id.0,
            org: run.org,
            conversation: run.conversation,
            agent: Some(run.agent),
            task_key: run.task_key.clone(),
            not_before: run.started_at,
            is_stopped: !run.holds_token(),
            has_ended: run.state == RunState::Ended,
        }
    }

    /// `None` for a job without a task, whose output is never stored.
    pub fn from_job(db: &Db, job: &Job) -> Result<Option<Self>> {
        let Some(task) = job.task else {
            return Ok(None);
        };
        let task: Task = db.get(task)?;
        Ok(Some(Self {
            id: job.id.0,
            org: job.org,
            conversation: task.conversation,
            agent: None,
            task_key: Some(task.key()),
            not_before: task.created_at,
            is_stopped: job.state == JobState::Stopping,
            has_ended: false,
        }))
    }

    /// `id` is a run's or a job's.
    pub fn find(db: &Db, id: Uuid) -> Result<Option<Self>> {
        if let Some(run) = runs::find(db, RunId(id))? {
            return Ok(Some(Self::from_run(&run)));
        }
        match jobs::find(db, JobId(id))? {
            Some(job) => Self::from_job(db, &job),
            None => Ok(None),
        }
    }

    /// Whether its output must wait while the disk is low. Otherwise that output is dropped.
    pub fn waits_for_space(&self, db: &Db) -> Result<bool> {
        Ok(!self.is_stopped && !output_totals::get(db, self.id)?.is_cut)
    }

    /// Such as "The run of coder on T1".
    fn describe(&self, db: &Db) -> Result<String> {
        let subject = match self.agent {
            Some(agent) => format!("The run of {}", actors::name(db, agent)?),
            None => "A check or another job".to_owned(),
        };
        Ok(match &self.task_key {
            Some(key) => format!("{subject} on {key}"),
            None => subject,
        })
    }

    fn open_inbox_item(&self, tx: &Tx, summary: &str) -> Result<()> {
        let item = InboxItem {
            conversation: Some(self.conversation),
            agent: self.agent,
            ..InboxItem::new(tx, self.org, INBOX_KIND, self.id, summary)
        };
        inbox::upsert_or_close(tx, Initiator::System, INBOX_KIND, self.id, Some(item))
    }
}

/// Removes the activity that must not be stored from `events`, and counts the rest. A `gap` entry
/// takes the place of the first entry that is removed.
pub fn admit(
    tx: &Tx,
    producer: &Producer,
    limits: OutputLimits,
    events: Vec<RunEvent>,
) -> Result<Vec<RunEvent>> {
    let before = output_totals::get(tx, producer.id)?;
    let plausible_times = producer.not_before - MAX_CLOCK_SKEW..=tx.now + MAX_CLOCK_SKEW;
    let mut total = before;
    let mut admitted = Vec::with_capacity(events.len());
    for mut event in events {
        if let Some(Payload::Activity(entry)) = &mut event.payload {
            if total.is_cut {
                continue;
            }
            let bytes = total.bytes.saturating_add(stored_bytes(entry));
            if limits.is_disk_low || bytes > u64::from(limits.max_mib) * MIB {
                total.is_cut = true;
                *entry = cut_off(tx, producer, limits)?;
            } else {
                total.bytes = bytes;
            }
            // Retention goes by this time.
            if !plausible_times.contains(&Time::from_millis(event.at)) {
                event.at = tx.now.millis();
            }
        }
        admitted.push(event);
    }
    if total != before {
        output_totals::set(tx, producer.id, total)?;
    }
    Ok(admitted)
}

fn stored_bytes(entry: &Activity) -> u64 {
    let optional_texts = [
        &entry.detail,
        &entry.detail_language,
        &entry.tool,
        &entry.call,
    ];
    let optional_bytes: usize = optional_texts.into_iter().flatten().map(String::len).sum();
    let row_bytes = ENTRY_OVERHEAD_BYTES + (entry.text.len() + optional_bytes) as u64;
    row_bytes.saturating_add(entry.blob.as_ref().map_or(0, |blob| blob.size))
}

/// Returns the entry that says why the output ends, and tells a person if the work goes on.
fn cut_off(tx: &Tx, producer: &Producer, limits: OutputLimits) -> Result<Activity> {
    let cause = if limits.is_disk_low {
        "was stopped while the server's disk was nearly full".to_owned()
    } else {
        format!("has reached the limit of {} MiB of output", limits.max_mib)
    };
    let text = format!(
        "{} {cause}. The rest of its output is not stored.",
        producer.describe(tx)?
    );
    if !limits.is_disk_low && !producer.has_ended {
        producer.open_inbox_item(tx, &text)?;
    }
    Ok(Activity {
        kind: Kind::Gap.into(),
        text,
        ..Activity::default()
    })
}

/// Opens an inbox item for the unfinished run or job that has stored the most output, now that the
/// server's disk is nearly full. Returns a sentence that names it, as far as `reader` may know it.
pub fn blame_largest(tx: &Tx, reader: &Actor) -> Result<Option<String>> {
    let Some(&id) = output_totals::list_unfinished(tx, MIN_BLAMED_BYTES)?.first() else {
        return Ok(None);
    };
    let Some(producer) = Producer::find(tx, id)? else {
        return Ok(None);
    };
    let total = output_totals::get(tx, id)?;
    let finding = format!(
        "had stored the most output when the server's disk became nearly full: {} MiB.",
        total.bytes / MIB
    );
    let summary = format!("{} {finding}", producer.describe(tx)?);
    // One that has reached the cap has its item already.
    if !total.is_cut {
        producer.open_inbox_item(tx, &summary)?;
    }
    if reader.org == producer.org
        && visibility::can_see_conversation(tx, reader.id, producer.conversation)?
    {
        return Ok(Some(summary));
    }
    Ok(Some(format!("Work that you cannot see {finding}")))
}

/// Closes the item that [`blame_largest`] opened, now that the disk has space again.
pub fn withdraw_blame(tx: &Tx) -> Result<()> {
    for id in output_totals::list_unfinished(tx, MIN_BLAMED_BYTES)? {
        if !output_totals::get(tx, id)?.is_cut {
            close_inbox_item(tx, id)?;
        }
    }
    Ok(())
}

/// The run's total stays, because a fenced run can still report output.
pub fn handle_run_end(tx: &Tx, run: RunId) -> Result<()> {
    close_inbox_item(tx, run.0)
}

pub fn handle_job_end(tx: &Tx, job: JobId) -> Result<()> {
    output_totals::delete(tx, job.0)?;
    close_inbox_item(tx, job.0)
}

fn close_inbox_item(tx: &Tx, id: Uuid) -> Result<()> {
    inbox::upsert_or_close(tx, Initiator::System, INBOX_KIND, id, None)
}
