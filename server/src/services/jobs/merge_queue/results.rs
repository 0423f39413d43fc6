//! Applies what a candidate's job reports to its queue. What that decides about tasks is stored as
//! outcomes, which `advance` applies as each write's budget allows.

use belay_protocol::api::MergeState;
use belay_protocol::ids::TaskId;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{self as wire, JobResult, RepositoryFailure};

use super::{entries, planner};
use crate::Result;
use crate::db::conversations::messages;
use crate::db::jobs::Job;
use crate::db::repositories::merge_checks::{self, MergeCheck};
use crate::db::repositories::merge_queue::{
    self, Candidate, Entry, Member, Outcome, Purpose, Queue, Standing,
};
use crate::db::repositories::pauses::RepositoryUse;
use crate::db::tasks::{self, Task};
use crate::db::timers::{self, Timer};
use crate::domain_events::Initiator;
use crate::services::admission::repository_pause::{self, FailedUse};
use crate::services::jobs::kinds::poll_pr;
use crate::services::jobs::retry;
use crate::services::revisions::landing;
use crate::services::runs::host_access;
use crate::store::Tx;

/// A job that has ended, and the queue that it worked for.
pub struct Report<'a> {
    tx: &'a Tx<'a>,
    job: &'a Job,
    candidate: &'a Candidate,
    queue: Queue,
    /// The members that were still in the queue.
    remaining: Vec<Entry>,
}

impl<'a> Report<'a> {
    pub fn load(tx: &'a Tx<'a>, job: &'a Job) -> Result<Option<Self>> {
        let Some(candidate) = job.candidate() else {
            return Ok(None);
        };
        let Some(queue) = merge_queue::find(tx, candidate.queue)? else {
            return Ok(None);
        };
        merge_queue::request_planning(tx, queue.id)?;
        Ok(Some(Self {
            tx,
            job,
            candidate,
            queue,
            remaining: merge_queue::list_remaining(tx, candidate)?,
        }))
    }

    fn entry_of(&self, member: &Member) -> Option<Entry> {
        let mut remaining = self.remaining.iter();
        remaining.find(|entry| entry.id == member.entry).cloned()
    }

    /// The member of a candidate that has only one.
    fn only_member(&self) -> Option<&'a Member> {
        match &self.candidate.members[..] {
            [member] => Some(member),
            _ => None,
        }
    }

    pub fn apply(mut self, initiator: Initiator, result: JobResult) -> Result<()> {
        let (tx, job) = (self.tx, self.job);
        let verdict = result.verdict();
        if verdict == Verdict::Unknown {
            return retry::retry_or_give_up(tx, initiator, job, &result.detail);
        }
        self.queue.faults = 0;
        self.record_checks(&result)?;
        self.record_entries(&result, false)?;
        if matches!(verdict, Verdict::Done | Verdict::Merged) {
            repository_pause::record_success(tx, job.project, job.worker, RepositoryUse::Job)?;
        }
        let is_failure = matches!(verdict, Verdict::Failed | Verdict::Refused);
        match (verdict, &result.candidate) {
            _ if result.repository_failure() != RepositoryFailure::None => {
                self.handle_repository_failure(&result)?;
            }
            _ if is_failure && self.wait_for_host()? => {}
            (Verdict::Merged, _) => {}
            (Verdict::Done, Some(_)) => self.clear_suspect()?,
            (Verdict::Done, None) => self.record_pull_request(initiator, result)?,
            (Verdict::Failed, Some(details)) => self.handle_failure(details, &result.detail)?,
            // A worker that builds no batches does not tell a conflict from a failed check.
            (Verdict::Failed | Verdict::Resubmit, None) if self.only_member().is_some() => {
                self.reject(landing::outcome_of(verdict, None, result.detail))?;
            }
            _ => self.handle_refusal(result.detail)?,
        }
        merge_queue::save(tx, &self.queue)
    }

    /// A push cannot be undone, so what a job has landed counts although it was canceled.
    pub fn apply_after_cancel(mut self, result: &JobResult) -> Result<()> {
        self.record_checks(result)?;
        self.record_entries(result, true)?;
        merge_queue::save(self.tx, &self.queue)
    }

    /// Holds the queue back until `retry` would be due. The planner then decides afresh.
    pub fn back_off(mut self, retry: &Job) -> Result<()> {
        if let Some(due_at) = retry.due_at
            && due_at > self.tx.now
        {
            self.queue.faults = retry.faults;
            merge_queue::save(self.tx, &self.queue)?;
            timers::set(self.tx, Timer::MergeRetry(self.queue.id), due_at)?;
        }
        self.requeue()
    }

    /// Shows that a task that had a candidate to itself is waiting again.
    fn requeue(&self) -> Result<()> {
        if let Some(entry) = self.only_member().and_then(|member| self.entry_of(member)) {
            let queued = Some(MergeState::Queued);
            tasks::set_merge_state(self.tx, Initiator::System, entry.task, queued)?;
        }
        Ok(())
    }

    fn record_checks(&mut self, result: &JobResult) -> Result<()> {
        let (tx, job) = (self.tx, self.job);
        let (Some(check), Some(details), Some(task)) =
            (&self.candidate.check, &result.candidate, job.task)
        else {
            return Ok(());
        };
        let passed = details.passed_trees.iter().map(|tree| (tree, None));
        let failed = details.failed_tree.iter();
        let runs: Vec<_> = passed
            .chain(failed.map(|tree| (tree, Some(result.detail.clone()))))
            .collect();
        let seconds = tx.now.since(job.due_at.unwrap_or(tx.now)).as_secs_f64();
        let seconds = (seconds / runs.len() as f64).ceil() as u32;
        for (tree, output) in runs {
            self.queue.record_of(job.worker).checks += 1;
            let run = MergeCheck {
                project: job.project,
                fingerprint: check.fingerprint.clone(),
                tree: tree.clone(),
                is_flaky: false,
                task,
                worker: job.worker,
                at: tx.now,
                seconds,
                command: check.command.clone(),
                output,
            };
            let mut flaky = merge_checks::insert(tx, &run)?;
            flaky.dedup();
            for task in flaky {
                let notice = "The merge's check has both failed and passed on the same files, so it \
                    is recorded as flaky.";
                let conversation = tx.get::<Task>(task)?.conversation;
                messages::append_notice(tx, Initiator::System, conversation, notice.to_owned())?;
            }
        }
        Ok(())
    }

    /// Records the entries that have landed, and those that cannot be applied to the base branch.
    fn record_entries(&mut self, result: &JobResult, only_landed: bool) -> Result<()> {
        let single = [wire::EntryResult {
            verdict: Verdict::Merged.into(),
            detail: result.detail.clone(),
            commit: result.commit.clone(),
        }];
        let reported = match &result.candidate {
            Some(details) => &details.entries[..],
            None if result.verdict() == Verdict::Merged => &single,
            None => &[],
        };
        for (member, reported) in self.candidate.members.iter().zip(reported) {
            let verdict = reported.verdict();
            match (verdict, self.entry_of(member)) {
                (Verdict::Merged, Some(entry)) => {
                    self.count_false_failure(&entry);
                    self.queue.landed += 1;
                    self.queue.was_refused = false;
                    merge_queue::delete_entry(self.tx, entry.id)?;
                    self.tx.request_dispatch(entry.home);
                }
                (Verdict::Merged, None) if !self.is_merged(member.task)? => {}
                (Verdict::Failed | Verdict::Resubmit, Some(entry)) if !only_landed => {
                    entries::remove(self.tx, &entry)?;
                }
                _ => continue,
            }
            let outcome =
                landing::outcome_of(verdict, reported.commit.clone(), reported.detail.clone());
            self.store(member, &outcome)?;
        }
        Ok(())
    }

    fn is_merged(&self, task: TaskId) -> Result<bool> {
        let status: tasks::TaskStatus = self.tx.get(task)?;
        Ok(status.merge_state == Some(MergeState::Merged))
    }

    fn store(&self, member: &Member, outcome: &Outcome) -> Result<()> {
        let queue = self.queue.id;
        merge_queue::insert_outcome(self.tx, queue, member.task, &member.landing, outcome)
    }

    fn count_false_failure(&mut self, entry: &Entry) {
        if let Some(worker) = entry.failed_on {
            self.queue.record_of(worker).false_failures += 1;
        }
    }

    /// Nobody asked a helper to use the repository, so its first failure pauses nothing. It is tried
    /// again only if no other worker is left.
    fn handle_repository_failure(&mut self, result: &JobResult) -> Result<()> {
        let record = self.queue.record_of(self.job.worker);
        if self.candidate.is_home || std::mem::replace(&mut record.cannot_reach, true) {
            let failed_use = FailedUse {
                project: self.job.project,
                worker: self.job.worker,
                failed_in: RepositoryUse::Job,
                failure: result.repository_failure(),
                message: &result.detail,
            };
            repository_pause::record_failure(self.tx, failed_use)?;
        }
        self.requeue()
    }

    /// Returns whether a refused host may be the cause of a failure, which then counts for nothing.
    fn wait_for_host(&self) -> Result<bool> {
        let Some(mut entry) = self.only_member().and_then(|member| self.entry_of(member)) else {
            return Ok(false);
        };
        if !host_access::excuse_job(self.tx, self.job)? {
            return Ok(false);
        }
        entry.asked_for_host = true;
        merge_queue::save_entry(self.tx, &entry)?;
        self.requeue()?;
        Ok(true)
    }

    /// A suspect has passed, but others landed meanwhile. It returns to the front of the queue.
    fn clear_suspect(&mut self) -> Result<()> {
        if let Some(mut entry) = self.only_member().and_then(|member| self.entry_of(member)) {
            self.count_false_failure(&entry);
            entry.standing = Standing::Normal;
            entry.failed_on = None;
            entry.was_cleared = true;
            merge_queue::save_entry(self.tx, &entry)?;
        }
        Ok(())
    }

    fn record_pull_request(&self, initiator: Initiator, result: JobResult) -> Result<()> {
        if let Some(entry) = self.only_member().and_then(|member| self.entry_of(member)) {
            let task = self.tx.get(entry.task)?;
            if poll_pr::record_open_pull_request(self.tx, initiator, &task, result)? {
                tasks::set_merge_state(self.tx, initiator, task.id, Some(MergeState::PullRequest))?;
            }
        }
        Ok(())
    }

    fn handle_failure(&mut self, details: &wire::CandidateResult, reason: &str) -> Result<()> {
        let members = self.candidate.members.iter().zip(&details.entries);
        let last_applied = members
            .filter(|(_, reported)| reported.verdict() == Verdict::Done)
            .map(|(member, _)| member)
            .next_back();
        let last = last_applied.or(self.candidate.members.last());
        let Some(mut entry) = last.and_then(|member| self.entry_of(member)) else {
            return Ok(());
        };
        if self.candidate.purpose == Purpose::Round || entry.standing != Standing::Suspect {
            return self.implicate(entry);
        }
        if self.candidate.purpose == Purpose::ConfirmAlone {
            return self.reject(Outcome::SentBack(reason.to_owned()));
        }
        entry.confirmations = 1;
        merge_queue::save_entry(self.tx, &entry)
    }

    fn implicate(&self, mut entry: Entry) -> Result<()> {
        // The late result of a lost worker says nothing new if a suspect explains it.
        let is_suspect = |entry: &Entry| entry.standing == Standing::Suspect;
        if entry.standing != Standing::Normal || self.remaining.iter().any(is_suspect) {
            return Ok(());
        }
        let is_flaky = match &self.candidate.check {
            Some(check) => merge_checks::has_flaked(self.tx, self.job.project, &check.fingerprint)?,
            None => false,
        };
        entry.standing = Standing::Implicated;
        entry.confirmations = planner::confirmations_needed(self.candidate.members.len(), is_flaky);
        entry.failed_on = Some(self.job.worker);
        merge_queue::save_entry(self.tx, &entry)
    }

    /// A task is blocked only if its own worker refuses it by itself. One task may be the cause of
    /// a batch's refusal, so that is narrowed as a failure is.
    fn handle_refusal(&mut self, reason: String) -> Result<()> {
        if !self.candidate.is_home {
            self.queue.record_of(self.job.worker).has_refused = true;
            return self.requeue();
        }
        if self.only_member().is_some() {
            self.queue.was_refused = true;
            return self.reject(Outcome::Blocked(reason));
        }
        let mut members = self.candidate.members.iter().rev();
        match members.find_map(|member| self.entry_of(member)) {
            Some(entry) => self.implicate(entry),
            None => Ok(()),
        }
    }

    /// Takes the candidate's only member out of the queue.
    fn reject(&self, outcome: Outcome) -> Result<()> {
        if let Some(member) = self.only_member()
            && let Some(entry) = self.entry_of(member)
        {
            entries::withdraw(self.tx, &entry)?;
            self.store(member, &outcome)?;
        }
        Ok(())
    }
}

/// Applies a queue's oldest outcome to its task. Returns whether there was one.
pub(super) fn apply_next_outcome(tx: &Tx, queue: i64) -> Result<bool> {
    let Some(pending) = merge_queue::take_outcome(tx, queue)? else {
        return Ok(false);
    };
    let task: Task = tx.get(pending.task)?;
    // A person may have acted on the task since, and two candidates may report the same landing.
    let still_applies = match pending.outcome.0 {
        Outcome::Merged { .. } => task.merge_state != Some(MergeState::Merged),
        _ => entries::is_queued(&task),
    };
    if still_applies {
        landing::apply(
            tx,
            Initiator::System,
            &task,
            pending.landing.0,
            pending.outcome.0,
        )?;
    }
    entries::sync_entry(tx, &tx.get(task.id)?)?;
    Ok(true)
}
