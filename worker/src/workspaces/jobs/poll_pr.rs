//! The pull request job: opens a pull request, or polls its state once, with the machine's own
//! `gh`.

use std::time::Duration;

use belay_protocol::limits::truncate;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{Feedback, JobResult, PullRequest, RepositoryFailure};
use serde_json::Value;

use crate::json::{items, text};
use crate::workspaces::context::WorkspaceContext;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::{
    JobError, Result, code_block, failed, job_result, refused, report_status, required,
};
use crate::workspaces::process;

const GH_TIMEOUT: Duration = Duration::from_secs(120);
const VIEW_FIELDS: &str =
    "--json=url,state,baseRefName,headRefOid,mergeable,mergeCommit,reviews,statusCheckRollup";
/// GitHub's own limits are a little higher.
const MAX_TITLE_BYTES: usize = 250;
const MAX_BODY_BYTES: usize = 60_000;
const MAX_CI_FAILURES: usize = 10;
const MAX_REMARKS: usize = 100;
const MAX_REMARK_BYTES: usize = 6000;

/// Only these authors' comments reach the agent. Anyone can comment on a public repository, and
/// whoever instructs an agent can run code on its worker.
const TRUSTED_ASSOCIATIONS: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];
const FAILED_CHECK_STATES: [&str; 4] = ["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"];

struct GitHubCli<'a> {
    mirror: Mirror<'a>,
    /// A failed poll is simply repeated, but a failure to open needs a user.
    make_error: fn(String) -> JobError,
}

impl GitHubCli<'_> {
    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = process::command(self.mirror.git.context, "gh");
        // `gh` finds the repository through the mirror's remote.
        command
            .args(arguments)
            .current_dir(self.mirror.path())
            .env("GIT_DIR", self.mirror.path());
        command.envs([
            ("GH_PROMPT_DISABLED", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("NO_COLOR", "1"),
        ]);
        let context = self.mirror.git.context;
        command.stdin(process::input_file(context, input.as_bytes())?);
        let output = process::capture(context, command, GH_TIMEOUT)?;
        match output.exit.failure() {
            Some(failure) => Err(self.error(format!(
                "`gh {}` {failure}: {}",
                arguments[..2].join(" "),
                output.stderr
            ))),
            None => output.text(),
        }
    }

    /// Returns one value for each page of results.
    fn run_json(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let stdout = self.run(arguments, "")?;
        let pages = serde_json::Deserializer::from_str(&stdout)
            .into_iter()
            .collect::<serde_json::Result<_>>();
        pages.map_err(|error| {
            self.error(format!("`gh` printed something that is not JSON: {error}."))
        })
    }

    fn error(&self, detail: String) -> JobError {
        (self.make_error)(detail)
    }

    fn view(&self, url: &str) -> Result<Value> {
        Ok(self
            .run_json(&["pr", "view", VIEW_FIELDS, "--", url])?
            .pop()
            .unwrap_or_default())
    }

    /// Returns the URL of the branch's open pull request, which an earlier attempt or a user may
    /// have created, or else creates one.
    fn find_or_create(&self, request: &PullRequest) -> Result<String> {
        let base = format!(
            "--base={}",
            self.mirror
                .base_branch(required(request.repository.as_ref())?)?
        );
        let head = format!("--head={}", request.branch);
        let listed = self.run_json(&[
            "pr",
            "list",
            &head,
            &base,
            "--state=open",
            "--json=url,isCrossRepository",
        ])?;
        if let Some(existing) = listed
            .iter()
            .flat_map(items)
            .find(|listed| listed["isCrossRepository"] == false)
        {
            return Ok(text(&existing["url"]).to_owned());
        }
        let title = format!("--title={}", truncate(&request.title, MAX_TITLE_BYTES));
        let stdout = self.run(
            &["pr", "create", &head, &base, &title, "--body-file=-"],
            truncate(&request.body, MAX_BODY_BYTES),
        )?;
        let Some(url) = stdout
            .lines()
            .rfind(|line| line.starts_with("http"))
            .map(str::trim)
        else {
            return Err(refused("`gh pr create` printed no URL."));
        };
        report_status(format!("Opened {url}"));
        Ok(url.to_owned())
    }

    /// The branch's current tip. GitHub's API can take a moment to see a push.
    fn tip(&self, branch: &str) -> Result<Option<String>> {
        let listed =
            self.mirror
                .run_remote(&["ls-remote", "origin", &format!("refs/heads/{branch}")])?;
        Ok(listed.text()?.split_whitespace().next().map(str::to_owned))
    }

    /// The review comments on individual lines, by trusted authors.
    fn line_comments(&self, pull_request: &Value) -> Result<Vec<Feedback>> {
        let url = url::Url::parse(text(&pull_request["url"]))
            .map_err(|_| self.error("`gh` returned no URL.".into()))?;
        let route = format!("repos{}/comments", url.path().replace("/pull/", "/pulls/"));
        let host = format!("--hostname={}", url.host_str().unwrap_or_default());
        let mut feedback = Vec::new();
        for comment in self
            .run_json(&["api", &route, &host, "--paginate"])?
            .iter()
            .flat_map(items)
        {
            if !TRUSTED_ASSOCIATIONS.contains(&text(&comment["author_association"])) {
                continue;
            }
            let mut location = text(&comment["path"]).to_owned();
            if let Some(line) = comment["line"]
                .as_u64()
                .or(comment["original_line"].as_u64())
            {
                location += &format!(":{line}");
            }
            let author = text(&comment["user"]["login"]);
            feedback.push(Feedback {
                id: Some(format!("comment-{}", comment["id"])),
                text: format!("{author} on `{location}`: {}", text(&comment["body"])),
            });
        }
        Ok(feedback)
    }

    /// The reviews, line comments and CI failures that the agent should address.
    fn collect_remarks(&self, pull_request: &Value) -> Result<Vec<Feedback>> {
        let mut feedback: Vec<_> = items(&pull_request["reviews"])
            .filter_map(review_remark)
            .collect();
        feedback.extend(self.line_comments(pull_request)?);
        let checks = items(&pull_request["statusCheckRollup"]);
        feedback.extend(
            checks
                .filter_map(|check| self.ci_failure(check))
                .take(MAX_CI_FAILURES),
        );
        feedback.drain(..feedback.len().saturating_sub(MAX_REMARKS));
        for remark in &mut feedback {
            remark
                .text
                .truncate(truncate(&remark.text, MAX_REMARK_BYTES).len());
        }
        Ok(feedback)
    }

    /// Describes a CI check if it failed. A check run has a `name` and a `conclusion`; a commit
    /// status has a `context` and a `state`.
    fn ci_failure(&self, check: &Value) -> Option<Feedback> {
        let field = |check_run_field: &str, status_field: &str| {
            check[check_run_field]
                .as_str()
                .unwrap_or(text(&check[status_field]))
        };
        if !FAILED_CHECK_STATES.contains(&field("conclusion", "state")) {
            return None;
        }
        let link = field("detailsUrl", "targetUrl");
        let mut text = format!("CI failed: {} {link}", field("name", "context"));
        let job = link
            .rsplit_once("/job/")
            .and_then(|(_, job)| job.parse::<u64>().ok());
        if let Some(job) = job
            && let Ok(log) = self.run(
                &["run", "view", &format!("--job={job}"), "--log-failed"],
                "",
            )
        {
            let log_tail =
                &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_REMARK_BYTES - 1000))..];
            text = format!("{text}\n\n{}", code_block(log_tail));
        }
        Some(Feedback { id: None, text })
    }
}

fn review_remark(review: &Value) -> Option<Feedback> {
    if !TRUSTED_ASSOCIATIONS.contains(&text(&review["authorAssociation"])) {
        return None;
    }
    let author = text(&review["author"]["login"]);
    let body = text(&review["body"]).trim();
    let remark = match text(&review["state"]) {
        "CHANGES_REQUESTED" => format!("{author} asks for changes. {body}"),
        "COMMENTED" if !body.is_empty() => format!("{author} says: {body}"),
        _ => return None,
    };
    let id = format!("review-{}-{author}", text(&review["submittedAt"]));
    Some(Feedback {
        id: Some(id),
        text: remark,
    })
}

pub fn run(context: &WorkspaceContext, request: &PullRequest) -> Result<JobResult> {
    let mirror = Mirror::for_repository(context, required(request.repository.as_ref())?)?;
    let make_error = if request.open {
        JobError::Refused
    } else {
        |detail| JobError::Unavailable(RepositoryFailure::Transient, detail)
    };
    let gh = GitHubCli { mirror, make_error };
    gh.mirror.create()?;
    let tip = gh.tip(&request.branch)?;
    let is_current = |pull_request: &Value| {
        tip.as_ref()
            .is_none_or(|tip| pull_request["headRefOid"] == **tip)
    };
    let pull_request = match request.url.as_ref().map(|url| gh.view(url)).transpose()? {
        Some(pull_request) if !request.open || pull_request["state"] == "OPEN" => pull_request,
        Some(pull_request) if pull_request["state"] == "MERGED" && is_current(&pull_request) => {
            pull_request
        }
        _ => gh.view(&gh.find_or_create(request)?)?,
    };

    let url = text(&pull_request["url"]);
    let base = text(&pull_request["baseRefName"]);
    match text(&pull_request["state"]) {
        "MERGED" => {
            let commit = pull_request["mergeCommit"]["oid"]
                .as_str()
                .map(str::to_owned);
            return Ok(JobResult {
                commit,
                ..job_result(Verdict::Merged, format!("Merged into {base} by {url}"))
            });
        }
        "CLOSED" => {
            return Err(refused(format!(
                "{url} was closed. Merge the task again for a new one, or cancel it."
            )));
        }
        _ => {}
    }
    let mut feedback = Vec::new();
    // The job that opens the pull request only records its URL.
    if !request.open && is_current(&pull_request) {
        if pull_request["mergeable"] == "CONFLICTING" {
            return Err(failed(format!("{url} conflicts with {base}.")));
        }
        feedback = gh.collect_remarks(&pull_request)?;
    }
    Ok(JobResult {
        pull_request: Some(url.to_owned()),
        feedback,
        ..job_result(Verdict::Done, "")
    })
}
