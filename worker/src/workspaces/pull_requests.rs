//! Pull requests, through the machine's own `gh`: opening one, and one look at how it stands.

use std::time::Duration;

use belay_protocol::limits::clip;
use belay_protocol::worker::job_result::Verdict;
use belay_protocol::worker::{JobResult, PullRequest, Remark};
use serde_json::Value;

use super::mirror::{Mirror, MirrorLayout};
use super::outcome::{Halt, Result, failed, refused, required, status, verdict};
use super::shell;
use super::site::Site;
use crate::json::{items, text};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const FIELDS: &str = "--json=url,state,baseRefName,headRefOid,mergeable,mergeCommit,reviews,statusCheckRollup";
/// GitHub's own limits are a little higher.
const TITLE_BYTES: usize = 250;
const BODY_BYTES: usize = 60_000;
const MOST_REMARKS: usize = 100;
const REMARK_BYTES: usize = 6000;

/// On a public repository anyone can comment, and whoever instructs an agent runs code on its worker.
const TRUSTED: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];
const FAILURES: [&str; 4] = ["FAILURE", "ERROR", "TIMED_OUT", "STARTUP_FAILURE"];

struct Gh<'a> {
    mirror: Mirror<'a>,
    /// A look that fails is simply repeated. A failure to open needs a person.
    opening: bool,
}

impl Gh<'_> {
    fn run(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = shell::program(self.mirror.git.site, "gh");
        // It finds the repository by the mirror's remote.
        command.args(arguments).current_dir(self.mirror.path()).env("GIT_DIR", self.mirror.path());
        command.envs([("GH_PROMPT_DISABLED", "1"), ("GH_NO_UPDATE_NOTIFIER", "1"), ("NO_COLOR", "1")]);
        let finished = shell::ask(command, input, TIME_LIMIT)?;
        match finished.failure {
            Some(how) => Err(self.trouble(format!("`gh {}` {how}: {}", arguments[..2].join(" "), finished.tail))),
            None => Ok(String::from_utf8_lossy(&finished.stdout).into_owned()),
        }
    }

    /// One value for each page.
    fn json(&self, arguments: &[&str]) -> Result<Vec<Value>> {
        let printed = self.run(arguments, "")?;
        let pages = serde_json::Deserializer::from_str(&printed).into_iter().collect::<serde_json::Result<_>>();
        pages.map_err(|error| self.trouble(format!("`gh` printed something that is not JSON: {error}.")))
    }

    fn trouble(&self, detail: String) -> Halt {
        Halt(verdict(if self.opening { Verdict::Refused } else { Verdict::Unknown }, detail).into())
    }

    fn view(&self, url: &str) -> Result<Value> {
        Ok(self.json(&["pr", "view", FIELDS, "--", url])?.pop().unwrap_or_default())
    }

    /// The branch's open pull request, which an earlier try or a person may have made, or else a new one.
    fn open(&self, request: &PullRequest) -> Result<String> {
        let base = format!("--base={}", self.mirror.base_of(required(request.repository.as_ref())?)?);
        let head = format!("--head={}", request.branch);
        let listed = self.json(&["pr", "list", &head, &base, "--state=open", "--json=url,isCrossRepository"])?;
        if let Some(own) = listed.iter().flat_map(items).find(|found| found["isCrossRepository"] == false) {
            return Ok(text(&own["url"]).to_owned());
        }
        let title = format!("--title={}", clip(&request.title, TITLE_BYTES));
        let printed =
            self.run(&["pr", "create", &head, &base, &title, "--body-file=-"], clip(&request.body, BODY_BYTES))?;
        let url = printed.lines().rfind(|line| line.starts_with("http")).map(|line| line.trim().to_owned());
        url.inspect(|url| status(format!("Opened {url}"))).ok_or_else(|| refused("`gh pr create` printed no address."))
    }

    /// Where the branch stands now. GitHub can take a moment to see a push.
    fn tip(&self, branch: &str) -> Result<Option<String>> {
        let listed = self.mirror.git.run(&["ls-remote", "origin", &format!("refs/heads/{branch}")]);
        Ok(listed.map_err(|Halt(halt)| self.trouble(halt.detail))?.split_whitespace().next().map(str::to_owned))
    }

    fn comments(&self, found: &Value) -> Result<Vec<Remark>> {
        let said = |id: String, text: String| Remark { id: Some(id), text };
        let mut remarks = Vec::new();
        for review in items(&found["reviews"]).filter(|review| TRUSTED.contains(&text(&review["authorAssociation"]))) {
            let (who, body) = (text(&review["author"]["login"]), text(&review["body"]).trim());
            let id = format!("review-{}-{who}", text(&review["submittedAt"]));
            match text(&review["state"]) {
                "CHANGES_REQUESTED" => remarks.push(said(id, format!("{who} asks for changes. {body}"))),
                "COMMENTED" if !body.is_empty() => remarks.push(said(id, format!("{who} says: {body}"))),
                _ => {}
            }
        }
        let url = url::Url::parse(text(&found["url"])).map_err(|_| self.trouble("`gh` gave no address.".into()))?;
        let route = format!("repos{}/comments", url.path().replace("/pull/", "/pulls/"));
        let host = format!("--hostname={}", url.host_str().unwrap_or_default());
        for comment in self.json(&["api", &route, &host, "--paginate"])?.iter().flat_map(items) {
            if TRUSTED.contains(&text(&comment["author_association"])) {
                let line =
                    comment["line"].as_u64().or(comment["original_line"].as_u64()).map(|line| format!(":{line}"));
                let (who, path, body) =
                    (text(&comment["user"]["login"]), text(&comment["path"]), text(&comment["body"]));
                let words = format!("{who} on `{path}{}`: {body}", line.unwrap_or_default());
                remarks.push(said(format!("comment-{}", comment["id"]), words));
            }
        }
        Ok(remarks)
    }

    /// A check run has a `name` and a `conclusion`. A commit status has a `context` and a `state`.
    fn failure(&self, check: &Value) -> Option<Remark> {
        let either = |one: &str, other: &str| check[one].as_str().unwrap_or(text(&check[other]));
        FAILURES.contains(&either("conclusion", "state")).then_some(())?;
        let link = either("detailsUrl", "targetUrl");
        let mut text = format!("CI failed: {} {link}", either("name", "context"));
        let job = link.rsplit_once("/job/").and_then(|(_, job)| job.parse::<u64>().ok());
        if let Some(log) =
            job.and_then(|job| self.run(&["run", "view", &format!("--job={job}"), "--log-failed"], "").ok())
        {
            let end = &log[log.ceil_char_boundary(log.len().saturating_sub(REMARK_BYTES - 1000))..];
            text = format!("{text}\n\n{}", shell::fenced(end));
        }
        Some(Remark { id: None, text })
    }
}

pub fn look(site: &Site, request: &PullRequest) -> Result<JobResult> {
    let mirror = Mirror::of(site, required(request.repository.as_ref())?, MirrorLayout::default())?;
    let gh = Gh { mirror, opening: request.open };
    gh.mirror.create()?;
    let tip = gh.tip(&request.branch)?;
    let is_current = |found: &Value| tip.as_ref().is_none_or(|tip| found["headRefOid"] == **tip);
    let found = match request.url.as_ref().map(|url| gh.view(url)).transpose()? {
        Some(found) if !request.open || found["state"] == "OPEN" => found,
        Some(found) if found["state"] == "MERGED" && is_current(&found) => found,
        _ => gh.view(&gh.open(request)?)?,
    };

    let (url, base) = (text(&found["url"]), text(&found["baseRefName"]));
    match text(&found["state"]) {
        "MERGED" => {
            let commit = found["mergeCommit"]["oid"].as_str().map(str::to_owned);
            return Ok(JobResult { commit, ..verdict(Verdict::Merged, format!("Merged into {base} by {url}")) });
        }
        "CLOSED" => {
            return Err(refused(format!("{url} was closed. Merge the task again for a new one, or cancel it.")));
        }
        _ => {}
    }
    let mut remarks = Vec::new();
    // The first look only records the address.
    if !request.open && is_current(&found) {
        if found["mergeable"] == "CONFLICTING" {
            return Err(failed(format!("{url} conflicts with {base}.")));
        }
        remarks = gh.comments(&found)?;
        remarks.extend(items(&found["statusCheckRollup"]).filter_map(|check| gh.failure(check)).take(10));
        remarks.drain(..remarks.len().saturating_sub(MOST_REMARKS));
        remarks.iter_mut().for_each(|remark| remark.text.truncate(clip(&remark.text, REMARK_BYTES).len()));
    }
    Ok(JobResult { pull_request: Some(url.to_owned()), remarks, ..verdict(Verdict::Done, "") })
}
