//! Gitea and Forgejo, through the API that they share.

mod address;
mod client;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::address::Address;
use self::client::Client;
use super::forge::{
    Conflicts, Error, FailedCheck, FailureClass, Forge, LineComment, NewPullRequest, PullRequest,
    Result, Review, ReviewState, State,
};
use super::revision::query_refs;
use crate::json::{items, text};
use crate::workspaces::mirror::Mirror;
use crate::workspaces::outcome::refused;

const WRITE_PERMISSIONS: [&str; 3] = ["write", "admin", "owner"];
const FAILED_STATES: [&str; 2] = ["failure", "error"];

pub struct Gitea<'a> {
    mirror: &'a Mirror<'a>,
    client: Client,
}

impl<'a> Gitea<'a> {
    pub fn connect(mirror: &'a Mirror<'a>, forge_url: Option<&str>) -> Result<Self> {
        let Some(address) = Address::parse(&mirror.url, forge_url) else {
            let url = &mirror.url;
            return Err(refused(format!(
                "{url} does not end in OWNER/NAME, as a repository on Gitea or Forgejo does."
            ))
            .into());
        };
        let client = Client::new(mirror, address)?;
        Ok(Self { mirror, client })
    }

    fn route_of(&self, pull_request: &PullRequest) -> Result<String> {
        let url = &pull_request.url;
        match self.client.address.pull_request_number(url) {
            Some(number) => Ok(format!("pulls/{number}")),
            None => Err(refused(format!("{url} is not in the project's repository.")).into()),
        }
    }

    /// Only an administrator of the repository may ask for another user's permission. Everyone sees
    /// which verdicts are official, which means that they count for the branch's protection.
    fn has_write_access(&self, login: &str, reviews: &[Value]) -> Result<bool> {
        match self
            .client
            .get(&format!("collaborators/{login}/permission"))
        {
            Ok(reply) => Ok(WRITE_PERMISSIONS.contains(&text(&reply["permission"]))),
            Err(Error::Forge(FailureClass::Access, _)) => {
                let is_official_verdict = |review: &Value| {
                    author_of(review) == login
                        && review["official"] == true
                        && matches!(text(&review["state"]), "APPROVED" | "REQUEST_CHANGES")
                };
                let is_owner = login.eq_ignore_ascii_case(&self.client.address.owner);
                Ok(is_owner || reviews.iter().any(is_official_verdict))
            }
            // The user has been deleted.
            Err(Error::Forge(FailureClass::Other, _)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl Forge for Gitea<'_> {
    fn get(&self, url: &str) -> Result<Option<PullRequest>> {
        let Some(number) = self.client.address.pull_request_number(url) else {
            return Ok(None);
        };
        let mut pull_request = parse_pull_request(&self.client.get(&format!("pulls/{number}"))?);
        // The API's head follows the branch even after the merge. This ref does not.
        if pull_request.state == State::Merged
            && let [Some(head)] = query_refs(self.mirror, [format!("refs/pull/{number}/head")])?
        {
            pull_request.head = head;
        }
        Ok(Some(pull_request))
    }

    fn list_open(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let mut open = self.client.list("pulls?state=open", None)?;
        open.retain(|listed| {
            listed["head"]["ref"] == branch
                && listed["head"]["repo_id"] == listed["base"]["repo_id"]
        });
        Ok(open.iter().map(parse_pull_request).collect())
    }

    fn create(&self, new: &NewPullRequest) -> Result<String> {
        let body =
            json!({ "head": new.branch, "base": new.base, "title": new.title, "body": new.body });
        Ok(parse_pull_request(&self.client.post("pulls", &body)?).url)
    }

    fn list_trusted_reviews(&self, pull_request: &PullRequest) -> Result<Vec<Review>> {
        let route = format!("{}/reviews", self.route_of(pull_request)?);
        let listed = self.client.list(&route, None)?;
        let mut known = BTreeMap::new();
        let mut is_trusted = |login: &str| -> Result<bool> {
            if !known.contains_key(login) {
                known.insert(login.to_owned(), self.has_write_access(login, &listed)?);
            }
            Ok(known[login])
        };

        let mut reviews = Vec::new();
        for item in &listed {
            let Some(mut review) = parse_review(item) else {
                continue;
            };
            if !is_trusted(&review.author)? {
                continue;
            }
            if item["comments_count"] != 0 {
                let comments = self
                    .client
                    .get(&format!("{route}/{}/comments", item["id"]))?;
                // A reply is listed with the review that it answers, whoever wrote it.
                for comment in items(&comments).map(parse_comment) {
                    let is_own_reply = comment.author != review.author
                        && comment.author.eq_ignore_ascii_case(&self.client.username);
                    if !is_own_reply && is_trusted(&comment.author)? {
                        review.comments.push(comment);
                    }
                }
            }
            reviews.push(review);
        }
        Ok(reviews)
    }

    fn list_failed_checks(&self, pull_request: &PullRequest) -> Result<Vec<FailedCheck>> {
        // This lists only the newest status of each context.
        let route = format!("commits/{}/status", pull_request.head);
        let statuses = self.client.list(&route, Some("statuses"))?;
        let failed = statuses
            .iter()
            .filter(|status| FAILED_STATES.contains(&text(&status["status"])))
            .map(|status| FailedCheck {
                name: text(&status["context"]).to_owned(),
                description: text(&status["description"]).to_owned(),
                url: match text(&status["target_url"]) {
                    path if path.starts_with('/') => resolve(&pull_request.url, path),
                    url => url.to_owned(),
                },
            });
        Ok(failed.collect())
    }

    /// A commit status has only a link.
    fn read_log(&self, _: &PullRequest, _: &FailedCheck) -> Option<String> {
        None
    }
}

fn resolve(base: &str, path: &str) -> String {
    let url = url::Url::parse(base).and_then(|base| base.join(path));
    url.map_or_else(|_| path.to_owned(), String::from)
}

fn author_of(item: &Value) -> &str {
    text(&item["user"]["login"])
}

fn parse_pull_request(found: &Value) -> PullRequest {
    let state = if found["merged"] == true {
        State::Merged
    } else if found["state"] == "closed" {
        State::Closed
    } else {
        State::Open
    };
    // A draft is never mergeable, and nor is a pull request that the forge is still testing.
    let conflicts = if found["mergeable"] == false && found["draft"] != true {
        Conflicts::Possible
    } else {
        Conflicts::No
    };
    PullRequest {
        url: text(&found["html_url"]).to_owned(),
        state,
        base: text(&found["base"]["ref"]).to_owned(),
        head: text(&found["head"]["sha"]).to_owned(),
        merge_commit: found["merge_commit_sha"].as_str().map(str::to_owned),
        conflicts,
    }
}

/// `None` for a review that is pending, dismissed or only requested.
fn parse_review(review: &Value) -> Option<Review> {
    let state = match text(&review["state"]) {
        // A push can dismiss an approval, which still settles the reviews before it.
        "APPROVED" => ReviewState::Approved,
        _ if review["dismissed"] == true => return None,
        "REQUEST_CHANGES" => ReviewState::ChangesRequested,
        "COMMENT" => ReviewState::Commented,
        _ => return None,
    };
    Some(Review {
        feedback_id: format!("review-{}", review["id"]),
        author: author_of(review).to_owned(),
        state,
        body: text(&review["body"]).to_owned(),
        comments: Vec::new(),
    })
}

fn parse_comment(comment: &Value) -> LineComment {
    // The position on the other side of the diff is 0.
    let line = |field: &str| comment[field].as_u64().filter(|line| *line > 0);
    LineComment {
        feedback_id: format!("comment-{}", comment["id"]),
        author: author_of(comment).to_owned(),
        path: text(&comment["path"]).to_owned(),
        line: line("position").or(line("original_position")),
        body: text(&comment["body"]).to_owned(),
    }
}
