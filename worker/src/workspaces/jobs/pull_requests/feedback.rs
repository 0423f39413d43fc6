//! Decides which reviews, comments and CI failures go back to the agent, and words them.

use belay_protocol::limits::truncate;
use belay_protocol::worker::{Feedback, JobResult};

use super::forge::{
    Error, FailedCheck, FailureClass, Forge, PullRequest, Result, Review, ReviewState,
};
use crate::workspaces::outcome::code_block;

const MAX_CI_FAILURES: usize = 10;
const MAX_REMARKS: usize = 100;
const MAX_REMARK_BYTES: usize = 6000;
const MAX_LOG_BYTES: usize = 5000;
const CHECKS_UNREADABLE: &str = "The worker's login may not read the pull request's CI checks, so \
                                 the agent is not told when one fails.";

/// Adds to `result` the feedback whose id is not in `relayed`.
pub fn collect(
    forge: &dyn Forge,
    pull_request: &PullRequest,
    relayed: &[String],
    result: &mut JobResult,
) -> Result<()> {
    let mut remarks = list_remarks(&forge.list_trusted_reviews(pull_request)?);
    remarks.retain(|(id, _)| !relayed.contains(id));
    remarks.truncate(MAX_REMARKS);

    let checks = match forge.list_failed_checks(pull_request) {
        Ok(checks) => checks,
        // The next poll asks again.
        Err(Error::Forge(FailureClass::Transient, _)) => Vec::new(),
        // A fine-grained GitHub token can read everything else.
        Err(Error::Forge(..)) => {
            result.warnings.push(CHECKS_UNREADABLE.to_owned());
            Vec::new()
        }
        Err(error) => return Err(error),
    };
    // The id names the commit and not the run, so a check that stays red costs one attempt.
    let new_checks = checks
        .iter()
        .map(|check| (format!("check-{}-{}", pull_request.head, check.name), check))
        .filter(|(id, _)| !relayed.contains(id));
    for (id, check) in new_checks.take(MAX_CI_FAILURES) {
        remarks.push((
            id,
            describe_failure(check, forge.read_log(pull_request, check)),
        ));
    }

    for (id, text) in remarks {
        result.feedback.push(Feedback {
            id: Some(id),
            text: truncate(&text, MAX_REMARK_BYTES).to_owned(),
        });
    }
    Ok(())
}

/// Returns the id and the text of each remark. An approval settles its own comments, and its
/// author's earlier reviews.
fn list_remarks(reviews: &[Review]) -> Vec<(String, String)> {
    let mut remarks = Vec::new();
    for (index, review) in reviews.iter().enumerate() {
        let author = &review.author;
        let is_settled = reviews[index..]
            .iter()
            .any(|later| later.author == *author && later.state == ReviewState::Approved);
        if is_settled {
            continue;
        }
        let id = review.feedback_id.clone();
        let body = review.body.trim();
        if review.state == ReviewState::ChangesRequested {
            remarks.push((id, format!("{author} asks for changes. {body}")));
        } else if !body.is_empty() {
            remarks.push((id, format!("{author} says: {body}")));
        }
        for comment in &review.comments {
            let location = match comment.line {
                Some(line) => format!("{}:{line}", comment.path),
                None => comment.path.clone(),
            };
            let text = format!("{} on `{location}`: {}", comment.author, comment.body);
            remarks.push((comment.feedback_id.clone(), text));
        }
    }
    remarks
}

fn describe_failure(check: &FailedCheck, log: Option<String>) -> String {
    let mut text = format!("CI failed: {}", check.name);
    if !check.url.is_empty() {
        text += &format!(" {}", check.url);
    }
    if !check.description.is_empty() {
        text += &format!("\n{}", check.description);
    }
    if let Some(log) = log {
        let start = log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES));
        text += &format!("\n\n{}", code_block(&log[start..]));
    }
    text
}
