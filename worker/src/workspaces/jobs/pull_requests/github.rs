//! GitHub, through the machine's own `gh`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::forge::{
    Conflicts, Error, FailedCheck, FailureClass, Forge, LineComment, NewPullRequest, PullRequest,
    Result, Review, ReviewState, State,
};
use crate::json::{items, text};
use crate::workspaces::isolation::Place;
use crate::workspaces::mirror::Mirror;
use crate::workspaces::process::{self, Exit, Program};

const GH_TIMEOUT: Duration = Duration::from_secs(120);
const NO_LOGIN_EXIT_CODE: i32 = 4;
const VIEW_FIELDS: &str = "--json=url,state,baseRefName,headRefOid,mergeable,mergeCommit";
/// These have a query of their own, because all of it fails if the token may not read checks.
const CHECK_FIELDS: &str = "--json=headRefOid,statusCheckRollup";
const TRUSTED_ASSOCIATIONS: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];
const LOG_ERROR_MARKER: &str = "##[error]";

/// Each state in which a check has failed, and what the agent is told about it.
const FAILED_STATES: [(&str, &str); 6] = [
    ("FAILURE", ""),
    ("ERROR", ""),
    ("TIMED_OUT", "It reached its time limit."),
    ("STARTUP_FAILURE", "It could not start."),
    ("ACTION_REQUIRED", "It requires an action."),
    ("CANCELLED", "It was canceled, or reached its time limit."),
];

/// These come first, because GitHub also answers 403 at a rate limit.
const TRANSIENT_PHRASES: &[&str] = &[
    ": eof",
    "connection refused",
    "connection reset",
    "dial tcp",
    "dial unix",
    "error connecting to",
    "http 429",
    "http 5",
    "rate limit",
    "something went wrong",
    "timeout",
    "unexpected eof",
];
const ACCESS_PHRASES: &[&str] = &[
    "could not resolve to a repository",
    "http 401",
    "http 403",
    "not accessible by",
    "required scopes",
    "saml enforcement",
    "x509:",
];

pub struct GitHub<'a> {
    mirror: &'a Mirror<'a>,
}

impl<'a> GitHub<'a> {
    pub fn new(mirror: &'a Mirror<'a>) -> Self {
        Self { mirror }
    }

    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        let context = self.mirror.git.context;
        let mut gh = Program::new(context, Place::Machine, "gh");
        // `gh` finds the repository through the mirror's remote.
        gh.command
            .args(arguments)
            .current_dir(self.mirror.path())
            .env("GIT_DIR", self.mirror.path())
            .env("GH_PROMPT_DISABLED", "1")
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .env("NO_COLOR", "1");
        gh.stdin = Some(process::input_file(context, input.as_bytes())?.into());
        let output = process::capture(gh, GH_TIMEOUT)?;
        let Some(failure) = output.exit.failure() else {
            return Ok(output.text()?);
        };
        let subcommand = arguments[..2].join(" ");
        let message = format!("`gh {subcommand}` {failure}: {}", output.stderr);
        Err(Error::Forge(classify(output.exit, &output.stderr), message))
    }

    /// Returns one value for each page of results.
    fn run_json(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let stdout = self.run(arguments, "")?;
        serde_json::Deserializer::from_str(&stdout)
            .into_iter()
            .collect::<serde_json::Result<_>>()
            .map_err(|error| {
                unexpected(format!("`gh` printed something that is not JSON: {error}."))
            })
    }

    fn view(&self, url: &str, fields: &str) -> Result<Value> {
        let mut pages = self.run_json(&["pr", "view", fields, "--", url])?;
        Ok(pages.pop().unwrap_or_default())
    }

    /// The pull request's `reviews` or `comments` by trusted authors.
    fn list_trusted(&self, address: &Address, what: &str) -> Result<Vec<Value>> {
        let route = format!(
            "repos/{}/pulls/{}/{what}",
            address.repository, address.number
        );
        let pages = self.run_json(&["api", &route, &address.host_flag, "--paginate"])?;
        let is_trusted =
            |item: &&Value| TRUSTED_ASSOCIATIONS.contains(&text(&item["author_association"]));
        Ok(pages
            .iter()
            .flat_map(items)
            .filter(is_trusted)
            .cloned()
            .collect())
    }

    /// An agent can reply with the worker's login. That login's other comments stay, because a
    /// person who works alone reviews with it too.
    fn remove_own_replies(&self, address: &Address, comments: &mut Vec<Value>) -> Result<()> {
        let is_reply = |comment: &Value| !comment["in_reply_to_id"].is_null();
        if !comments.iter().any(is_reply) {
            return Ok(());
        }
        let user = match self.run_json(&["api", "user", &address.host_flag]) {
            Ok(mut pages) => pages.pop().unwrap_or_default(),
            // The token of an app has no user, and an app is not a trusted author.
            Err(Error::Forge(FailureClass::Access, _)) => return Ok(()),
            Err(error) => return Err(error),
        };
        comments.retain(|comment| !is_reply(comment) || comment["user"]["login"] != user["login"]);
        Ok(())
    }
}

impl Forge for GitHub<'_> {
    fn get(&self, url: &str) -> Result<Option<PullRequest>> {
        if Address::parse(url).is_err() {
            return Ok(None);
        }
        let found = self.view(url, VIEW_FIELDS)?;
        Ok(Some(PullRequest {
            url: text(&found["url"]).to_owned(),
            state: match text(&found["state"]) {
                "MERGED" => State::Merged,
                "CLOSED" => State::Closed,
                _ => State::Open,
            },
            base: text(&found["baseRefName"]).to_owned(),
            head: text(&found["headRefOid"]).to_owned(),
            merge_commit: found["mergeCommit"]["oid"].as_str().map(str::to_owned),
            conflicts: match text(&found["mergeable"]) {
                "CONFLICTING" => Conflicts::Yes,
                _ => Conflicts::No,
            },
        }))
    }

    fn list_open(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let head = format!("--head={branch}");
        let fields = "--json=url,isCrossRepository";
        let pages = self.run_json(&["pr", "list", &head, "--state=open", fields])?;
        let mut open = Vec::new();
        for listed in pages.iter().flat_map(items) {
            if listed["isCrossRepository"] == false {
                open.extend(self.get(text(&listed["url"]))?);
            }
        }
        Ok(open)
    }

    fn create(&self, new: &NewPullRequest) -> Result<String> {
        let head = format!("--head={}", new.branch);
        let base = format!("--base={}", new.base);
        let title = format!("--title={}", new.title);
        let arguments = ["pr", "create", &head, &base, &title, "--body-file=-"];
        let stdout = self.run(&arguments, new.body)?;
        match stdout.lines().rfind(|line| line.starts_with("http")) {
            Some(url) => Ok(url.trim().to_owned()),
            None => Err(unexpected("`gh pr create` printed no URL.".to_owned())),
        }
    }

    fn list_trusted_reviews(&self, pull_request: &PullRequest) -> Result<Vec<Review>> {
        let address = Address::parse(&pull_request.url)?;
        // The reviews are read first, so that none is passed on without its comments.
        let reviews = self.list_trusted(&address, "reviews")?;
        if reviews.is_empty() {
            return Ok(Vec::new());
        }
        let mut comments = self.list_trusted(&address, "comments")?;
        self.remove_own_replies(&address, &mut comments)?;
        let reviews = reviews.iter();
        Ok(reviews
            .filter_map(|review| parse_review(review, &comments))
            .collect())
    }

    fn list_failed_checks(&self, pull_request: &PullRequest) -> Result<Vec<FailedCheck>> {
        let found = self.view(&pull_request.url, CHECK_FIELDS)?;
        if found["headRefOid"] != *pull_request.head {
            return Ok(Vec::new());
        }
        Ok(find_failed_checks(&found["statusCheckRollup"]))
    }

    fn read_log(&self, pull_request: &PullRequest, check: &FailedCheck) -> Option<String> {
        let address = Address::parse(&pull_request.url).ok()?;
        let job: u64 = check.url.rsplit_once("/job/")?.1.parse().ok()?;
        let route = format!("repos/{}/actions/jobs/{job}/logs", address.repository);
        // `gh run view` refuses until every job of the run has ended, so it is only the fallback.
        let log = self
            .run(&["api", &route, &address.host_flag], "")
            .or_else(|_| {
                self.run(
                    &["run", "view", &format!("--job={job}"), "--log-failed"],
                    "",
                )
            });
        Some(cut_after_error(&log.ok()?))
    }
}

/// The parts of a pull request's URL that `gh api` needs.
struct Address {
    host_flag: String,
    /// Such as `acme/shop`.
    repository: String,
    number: u64,
}

impl Address {
    fn parse(url: &str) -> Result<Self> {
        let invalid = || unexpected(format!("`{url}` is not the URL of a pull request."));
        let url = Url::parse(url).map_err(|_| invalid())?;
        let (repository, number) = url.path().rsplit_once("/pull/").ok_or_else(invalid)?;
        Ok(Self {
            host_flag: format!("--hostname={}", url.host_str().unwrap_or_default()),
            repository: repository.trim_start_matches('/').to_owned(),
            number: number.parse().map_err(|_| invalid())?,
        })
    }
}

fn unexpected(message: String) -> Error {
    Error::Forge(FailureClass::Other, message)
}

fn classify(exit: Exit, stderr: &str) -> FailureClass {
    let stderr = stderr.to_lowercase();
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    if exit == Exit::Code(NO_LOGIN_EXIT_CODE) {
        FailureClass::NoLogin
    } else if !matches!(exit, Exit::Code(_)) || has_any(TRANSIENT_PHRASES) {
        FailureClass::Transient
    } else if has_any(ACCESS_PHRASES) {
        FailureClass::Access
    } else {
        FailureClass::Other
    }
}

/// `None` for a review that is pending or dismissed.
fn parse_review(review: &Value, comments: &[Value]) -> Option<Review> {
    let state = match text(&review["state"]) {
        "APPROVED" => ReviewState::Approved,
        "CHANGES_REQUESTED" => ReviewState::ChangesRequested,
        "COMMENTED" => ReviewState::Commented,
        _ => return None,
    };
    let author = text(&review["user"]["login"]);
    let comments = comments
        .iter()
        .filter(|comment| comment["pull_request_review_id"] == review["id"])
        .map(|comment| LineComment {
            feedback_id: format!("comment-{}", comment["id"]),
            author: text(&comment["user"]["login"]).to_owned(),
            path: text(&comment["path"]).to_owned(),
            line: comment["line"]
                .as_u64()
                .or(comment["original_line"].as_u64()),
            body: text(&comment["body"]).to_owned(),
        });
    Some(Review {
        // Servers have stored ids of this form since release 1.
        feedback_id: format!("review-{}-{author}", text(&review["submitted_at"])),
        author: author.to_owned(),
        state,
        body: text(&review["body"]).to_owned(),
        comments: comments.collect(),
    })
}

/// The rollup also has the runs that a newer run of the same check has replaced. A check run has a
/// `name` and a `conclusion`; a commit status has a `context` and a `state`.
fn find_failed_checks(rollup: &Value) -> Vec<FailedCheck> {
    let field = |run: &Value, of_check_run: &str, of_status: &str| {
        let value = run[of_check_run].as_str().unwrap_or(text(&run[of_status]));
        value.to_owned()
    };
    let mut runs: Vec<_> = items(rollup).collect();
    // A run that is still queued has no start time.
    runs.sort_by_key(|run| (run["conclusion"] == "", text(&run["startedAt"]).to_owned()));
    let mut newest = BTreeMap::new();
    for run in runs {
        let name = match text(&run["workflowName"]) {
            "" => field(run, "name", "context"),
            workflow => format!("{workflow} / {}", text(&run["name"])),
        };
        newest.insert(name, run);
    }

    // One failure often cancels many other jobs, so it is listed before them.
    let mut failed = Vec::new();
    for (state, description) in FAILED_STATES {
        for (name, run) in &newest {
            if field(run, "conclusion", "state") == state {
                failed.push(FailedCheck {
                    name: name.clone(),
                    description: description.to_owned(),
                    url: field(run, "detailsUrl", "targetUrl"),
                });
            }
        }
    }
    failed
}

/// Removes the clean-up steps that follow a job's last error, and each line's timestamp.
fn cut_after_error(log: &str) -> String {
    let mut lines: Vec<_> = log.lines().map(remove_timestamp).collect();
    if let Some(last) = lines
        .iter()
        .rposition(|line| line.contains(LOG_ERROR_MARKER))
    {
        lines.truncate(last + 1);
    }
    lines.join("\n")
}

fn remove_timestamp(line: &str) -> &str {
    match line.split_once("Z ") {
        Some((time, rest)) if time.contains('T') && is_numeric(&time.replacen('T', "", 1)) => rest,
        _ => line,
    }
}

fn is_numeric(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "-:.".contains(c))
}

#[cfg(test)]
mod tests {
    use FailureClass::*;

    use super::*;

    #[test]
    fn each_message_of_gh_has_its_class() {
        for (code, stderr, class) in [
            (
                4,
                "To get started with GitHub CLI, please run: gh auth login",
                NoLogin,
            ),
            (1, "HTTP 401: Bad credentials", Access),
            (
                1,
                "GraphQL: Resource not accessible by personal access token",
                Access,
            ),
            (
                1,
                "HTTP 403: API rate limit exceeded for user ID 1",
                Transient,
            ),
            (1, "HTTP 502: Bad Gateway", Transient),
            (1, "error connecting to api.github.com", Transient),
            (1, "GraphQL: No commits between trunk and belay/T1", Other),
        ] {
            assert_eq!(classify(Exit::Code(code), stderr), class, "{stderr}");
        }
    }
}
