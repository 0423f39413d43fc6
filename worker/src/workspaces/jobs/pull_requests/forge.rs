//! What the pull request job needs from a forge. Each forge's quirks stay in its own module.

use crate::workspaces::outcome::JobError;

pub trait Forge {
    /// `None` if the URL is not that of a pull request in this repository.
    fn get(&self, url: &str) -> Result<Option<PullRequest>>;

    /// The open pull requests from a branch of this repository, and not of a fork.
    fn list_open(&self, branch: &str) -> Result<Vec<PullRequest>>;

    /// Returns the new pull request's URL.
    fn create(&self, new: &NewPullRequest) -> Result<String>;

    /// The reviews and comments of people who may instruct the agent, oldest first. Anyone can
    /// comment on a public repository, and whoever instructs an agent can run code on its worker.
    fn list_trusted_reviews(&self, pull_request: &PullRequest) -> Result<Vec<Review>>;

    /// The CI checks of the head commit whose newest run has failed.
    fn list_failed_checks(&self, pull_request: &PullRequest) -> Result<Vec<FailedCheck>>;

    /// The log of a failed check up to its error, if the forge can give it.
    fn read_log(&self, pull_request: &PullRequest, check: &FailedCheck) -> Option<String>;
}

pub struct NewPullRequest<'a> {
    pub branch: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
}

pub struct PullRequest {
    pub url: String,
    pub state: State,
    pub base: String,
    /// For a merged pull request, the commit that its branch was at when it was merged.
    pub head: String,
    pub merge_commit: Option<String>,
    pub conflicts: Conflicts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy)]
pub enum Conflicts {
    No,
    Yes,
    /// The forge cannot merge the pull request, and does not say why.
    Possible,
}

pub struct Review {
    pub feedback_id: String,
    pub author: String,
    pub state: ReviewState,
    pub body: String,
    pub comments: Vec<LineComment>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReviewState {
    Approved,
    ChangesRequested,
    Commented,
}

pub struct LineComment {
    pub feedback_id: String,
    pub author: String,
    pub path: String,
    pub line: Option<u64>,
    pub body: String,
}

pub struct FailedCheck {
    /// Unique among the checks of one commit.
    pub name: String,
    /// What the forge says about the failure. It may be empty.
    pub description: String,
    pub url: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureClass {
    /// The worker has no credentials for the forge.
    NoLogin,
    Access,
    Transient,
    Other,
}

pub enum Error {
    Forge(FailureClass, String),
    Job(JobError),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}
