//! Errors of turns and runs, in a form that a checkpoint can hold, and their classification.

use std::collections::VecDeque;

use belay_protocol::limits::truncate;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{Ended, Failure, ended, run_event::Payload};
use serde::{Deserialize, Serialize};

use super::steps::{Effect, Exit};

const MAX_TAIL_LINES: usize = 20;
const MAX_TAIL_LINE_BYTES: usize = 2000;

/// A `Failure` that can be serialized.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunError {
    class: i32,
    message: String,
    resets_at: Option<i64>,
    limited_model: Option<String>,
}

impl RunError {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        RunError {
            class: class.into(),
            message: message.into(),
            resets_at: None,
            limited_model: None,
        }
    }

    /// Adds the time at which the provider's limit resets. Only an error of class `Limit` keeps it.
    pub fn with_reset_time(mut self, resets_at: Option<i64>) -> Self {
        if self.class == i32::from(Class::Limit) {
            self.resets_at = resets_at;
        }
        self
    }

    /// Says that the limit is on this model alone. Only an error of class `Limit` keeps it.
    pub fn with_limited_model(mut self, model: Option<String>) -> Self {
        if self.class == i32::from(Class::Limit) {
            self.limited_model = model;
        }
        self
    }
}

impl From<RunError> for Failure {
    fn from(
        RunError {
            class,
            message,
            resets_at,
            limited_model,
        }: RunError,
    ) -> Self {
        Failure {
            class,
            message,
            resets_at,
            limited_model,
            ..Failure::default()
        }
    }
}

/// Classifies a provider's HTTP status. `None` if it only means that the request was bad.
pub fn classify_http_status(status: i64) -> Option<Class> {
    match status {
        401 | 403 => Some(Class::Login),
        402 | 429 => Some(Class::Limit),
        408 | 500..=599 => Some(Class::Provider),
        _ => None,
    }
}

/// Classifies a provider's error message, for CLIs that report nothing more structured.
pub fn classify_message(message: &str) -> Option<Class> {
    const LIMIT_PHRASES: [&str; 7] = [
        "rate limit",
        "rate_limit",
        "too many requests",
        "quota",
        "usage limit",
        "credit",
        "balance",
    ];
    const LOGIN_PHRASES: [&str; 5] = [
        "api key",
        "api-key",
        "unauthorized",
        "authenticat",
        "missing environment variable",
    ];
    let message = message.to_lowercase();
    let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    if contains_any(&LIMIT_PHRASES) {
        return Some(Class::Limit);
    }
    if contains_any(&LOGIN_PHRASES) {
        return Some(Class::Login);
    }
    let mut words = message.split(|letter: char| !letter.is_alphanumeric());
    words.find_map(|word| classify_http_status(word.parse().ok()?))
}

pub fn ended_event(outcome: ended::Outcome) -> Effect {
    Effect::Event(Payload::Ended(Ended {
        resources: None,
        outcome: Some(outcome),
    }))
}

/// The last lines of stderr, which usually say why a program gave up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StderrTail(VecDeque<String>);

impl StderrTail {
    pub fn push(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        if self.0.len() == MAX_TAIL_LINES {
            self.0.pop_front();
        }
        // Drop the word that the limit splits, because half of a secret would not be masked.
        let kept = truncate(line, MAX_TAIL_LINE_BYTES);
        if kept.len() < line.len() {
            let whole_words = kept.rsplit_once(' ').map_or("", |(words, _)| words);
            self.0.push_back(format!("{whole_words} …"));
        } else {
            self.0.push_back(kept.to_owned());
        }
    }

    /// Describes how `program` ended, followed by these lines.
    pub fn describe_exit(&self, program: &str, exit: &Exit) -> String {
        let headline = match exit {
            Exit::Code(code) => format!("{program} exited with code {code}"),
            Exit::Signal(signal) => format!("{program} was killed by signal {signal}"),
            Exit::Lost(reason) => return reason.clone(),
        };
        self.0
            .iter()
            .fold(headline, |message, line| message + "\n" + line)
    }
}
