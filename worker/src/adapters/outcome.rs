//! How turns and runs end, in a form that a checkpoint can hold.

use std::collections::VecDeque;

use belay_protocol::limits::clip;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::{Ended, Failure, ended, run_event::What};
use serde::{Deserialize, Serialize};

use super::steps::{Effect, Exit};

const TAIL_LINES: usize = 20;
const TAIL_LINE_BYTES: usize = 2000;

/// A `Failure` that can be serialized.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trouble {
    class: i32,
    message: String,
    resets_at: Option<i64>,
}

impl Trouble {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Trouble { class: class.into(), message: message.into(), resets_at: None }
    }

    pub fn resetting_at(self, resets_at: Option<i64>) -> Self {
        Trouble { resets_at, ..self }
    }
}

impl From<Trouble> for Failure {
    fn from(Trouble { class, message, resets_at }: Trouble) -> Self {
        Failure { class, message, resets_at }
    }
}

/// What a provider's HTTP status means, where it means more than that the request was bad.
pub fn class_of_status(status: i64) -> Option<Class> {
    match status {
        401 | 403 => Some(Class::Login),
        402 | 429 => Some(Class::Limit),
        408 | 500..=599 => Some(Class::Provider),
        _ => None,
    }
}

/// What a provider's message means, for the CLIs that pass on nothing else.
pub fn class_of_words(message: &str) -> Option<Class> {
    const LIMIT: [&str; 7] =
        ["rate limit", "rate_limit", "too many requests", "quota", "usage limit", "credit", "balance"];
    const LOGIN: [&str; 5] = ["api key", "api-key", "unauthorized", "authenticat", "missing environment variable"];
    let message = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let status =
        || message.split(|letter: char| !letter.is_alphanumeric()).find_map(|word| class_of_status(word.parse().ok()?));
    says(&LIMIT).then_some(Class::Limit).or(says(&LOGIN).then_some(Class::Login)).or_else(status)
}

pub fn ended(how: ended::How) -> Effect {
    Effect::Event(What::Ended(Ended { how: Some(how) }))
}

/// The last lines of stderr, which usually say why a program gave up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StderrTail(VecDeque<String>);

impl StderrTail {
    pub fn push(&mut self, line: &str) {
        if line.trim().is_empty() {
            return;
        }
        if self.0.len() == TAIL_LINES {
            self.0.pop_front();
        }
        // Dropping the word that the limit splits keeps half a secret from escaping the mask.
        let kept = clip(line, TAIL_LINE_BYTES);
        self.0.push_back(match kept.len() < line.len() {
            true => format!("{} …", kept.rsplit_once(' ').map_or("", |(words, _)| words)),
            false => kept.to_owned(),
        });
    }

    /// Says how `program` ended, followed by these lines.
    pub fn explain(&self, program: &str, exit: &Exit) -> String {
        let headline = match exit {
            Exit::Code(code) => format!("{program} exited with code {code}"),
            Exit::Signal(signal) => format!("{program} was killed by signal {signal}"),
            Exit::Lost(reason) => return reason.clone(),
        };
        self.0.iter().fold(headline, |message, line| message + "\n" + line)
    }
}
