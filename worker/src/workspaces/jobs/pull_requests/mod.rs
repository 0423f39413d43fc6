//! The pull request job: opens a task's pull request, or polls it once. The forge does the merging,
//! so this job sees to it that the forge would land the reviewed revision and nothing else.

mod feedback;
mod forge;
mod gitea;
mod github;
mod revision;

use belay_protocol::limits::truncate;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{self as wire, JobResult, RepositoryFailure};

use self::forge::{
    Conflicts, Error, FailureClass, Forge, NewPullRequest, PullRequest, Result, State,
};
use self::gitea::Gitea;
use self::github::GitHub;
use self::revision::BranchState;
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{
    self, JobError, failed, job_result, refused, report_status, required,
};

/// The forges' own limits are a little higher.
const MAX_TITLE_BYTES: usize = 250;
const MAX_BODY_BYTES: usize = 60_000;

pub fn run(context: &WorkspaceContext, request: &wire::PullRequest) -> outcome::Result<JobResult> {
    let (class, message) = match connect_and_run(context, request) {
        Ok(result) => return Ok(result),
        Err(Error::Job(error)) => return Err(error),
        Err(Error::Forge(class, message)) => (class, message),
    };
    match class {
        FailureClass::Transient => {
            Err(JobError::Unavailable(RepositoryFailure::Transient, message))
        }
        // A forge that was never set up blocks this task, and does not pause the project's others.
        FailureClass::NoLogin | FailureClass::Other if request.open => Err(refused(message)),
        FailureClass::NoLogin | FailureClass::Access => {
            Err(JobError::Unavailable(RepositoryFailure::Access, message))
        }
        FailureClass::Other => Ok(job_result(Verdict::Unknown, message)),
    }
}

fn connect_and_run(context: &WorkspaceContext, request: &wire::PullRequest) -> Result<JobResult> {
    let mirror = &Mirror::for_repository(context, required(request.repository.as_ref())?)?;
    mirror.create()?;
    let forge: &dyn Forge = match &request.gitea {
        Some(gitea) => &Gitea::connect(mirror, gitea.url.as_deref())?,
        None => &GitHub::new(mirror),
    };
    let job = PullRequestJob {
        mirror,
        forge,
        request,
    };
    job.run()
}

struct PullRequestJob<'a> {
    mirror: &'a Mirror<'a>,
    forge: &'a dyn Forge,
    request: &'a wire::PullRequest,
}

impl PullRequestJob<'_> {
    fn run(&self) -> Result<JobResult> {
        let mut recorded = match &self.request.url {
            Some(url) => self.forge.get(url)?,
            None => None,
        };
        if let Some(result) = self.result_if_merged(recorded.as_ref())? {
            return Ok(result);
        }
        if self.request.open {
            recorded.take_if(|pull_request| pull_request.state != State::Open);
        }
        let (pull_request, base) = match recorded {
            Some(pull_request) => {
                let base = pull_request.base.clone();
                (Some(pull_request), base)
            }
            None => self.find_open()?,
        };

        let tip = match revision::inspect(self.mirror, self.request, &base)? {
            BranchState::Current { tip } => tip,
            BranchState::InBase { base_tip } => {
                let detail = format!("{base} has all of these changes already.");
                let result = self.reload_merge_result(pull_request)?;
                return Ok(result.unwrap_or_else(|| self.finish(Some(base_tip), detail)));
            }
            BranchState::Outdated { reason } => {
                let result = self.reload_merge_result(pull_request)?;
                return Ok(result.unwrap_or_else(|| job_result(Verdict::Resubmit, reason)));
            }
        };
        match pull_request {
            Some(pull_request) => self.poll(&pull_request, &tip),
            None => Ok(still_open(self.create(&base)?)),
        }
    }

    /// Finds the branch's open pull request, which an earlier attempt or a person may have created.
    /// Also returns the branch that the work goes into.
    fn find_open(&self) -> Result<(Option<PullRequest>, String)> {
        let repository = required(self.request.repository.as_ref())?;
        let base = self.mirror.base_branch(repository)?;
        let open = self.forge.list_open(&self.request.branch)?;
        let found = open.into_iter().min_by_key(|open| open.base != base);
        let base = found.as_ref().map_or(base, |found| found.base.clone());
        Ok((found, base))
    }

    fn create(&self, base: &str) -> Result<String> {
        let url = self.forge.create(&NewPullRequest {
            branch: &self.request.branch,
            base,
            title: truncate(&self.request.title, MAX_TITLE_BYTES),
            body: truncate(&self.request.body, MAX_BODY_BYTES),
        })?;
        report_status(format!("Opened {url}"));
        Ok(url)
    }

    fn poll(&self, pull_request: &PullRequest, tip: &str) -> Result<JobResult> {
        let PullRequest { url, base, .. } = pull_request;
        if pull_request.state == State::Closed {
            let reason =
                format!("{url} was closed. Merge the task again for a new one, or cancel it.");
            return Err(refused(reason).into());
        }
        let mut result = still_open(url.clone());
        // The job that opens the pull request only records its URL. A forge can take a moment to
        // see a push.
        if self.request.open || pull_request.head != tip {
            return Ok(result);
        }
        let has_conflicts = match pull_request.conflicts {
            Conflicts::No => false,
            Conflicts::Yes => true,
            Conflicts::Possible => revision::has_conflicts(self.mirror, tip, base)?,
        };
        if has_conflicts {
            return Err(failed(format!("{url} conflicts with {base}.")).into());
        }
        feedback::collect(self.forge, pull_request, &self.request.relayed, &mut result)?;
        Ok(result)
    }

    /// The branches may have changed because the pull request was merged a moment ago.
    fn reload_merge_result(&self, pull_request: Option<PullRequest>) -> Result<Option<JobResult>> {
        match pull_request {
            Some(pull_request) => {
                self.result_if_merged(self.forge.get(&pull_request.url)?.as_ref())
            }
            None => Ok(None),
        }
    }

    /// `None` unless the forge has merged the revision with this pull request.
    fn result_if_merged(&self, pull_request: Option<&PullRequest>) -> Result<Option<JobResult>> {
        let Some(merged) = pull_request.filter(|found| found.state == State::Merged) else {
            return Ok(None);
        };
        let PullRequest {
            url, base, head, ..
        } = merged;
        let reviewed = match &self.request.revision {
            Some(revision) => revision.head.clone(),
            None => revision::query_tip(self.mirror, &self.request.branch)?
                .unwrap_or_else(|| head.clone()),
        };
        let mut detail = format!("Merged into {base} by {url}");
        if *head != reviewed {
            if !revision::contains(self.mirror, head, &reviewed)? {
                if self.request.open {
                    return Ok(None);
                }
                return Err(refused(format!(
                    "{url} was merged at {head:.10}, which does not contain the reviewed commit \
                     {reviewed:.10}. Merge the task again for a new pull request, or cancel it."
                ))
                .into());
            }
            detail += &format!(
                "\n\nIt was merged at {head:.10}, which has commits that were pushed after \
                 {reviewed:.10} was reviewed."
            );
        }
        Ok(Some(self.finish(merged.merge_commit.clone(), detail)))
    }

    fn finish(&self, commit: Option<String>, detail: String) -> JobResult {
        self.mirror
            .delete_merged_branches(&self.request.delete_branches);
        JobResult {
            commit,
            ..job_result(Verdict::Merged, detail)
        }
    }
}

fn still_open(url: String) -> JobResult {
    JobResult {
        pull_request: Some(url),
        ..job_result(Verdict::Done, "")
    }
}
