//! An interface reduced to statements that can be compared between two releases.

use std::collections::{BTreeMap, BTreeSet};

/// Each statement is about a subject, such as a field or a flag. Descriptions are left out.
#[derive(Default)]
pub struct Contract {
    subjects: BTreeSet<String>,
    guarantees: BTreeSet<(String, String)>,
    restrictions: BTreeSet<(String, String)>,
    limits: BTreeMap<(String, String), Limit>,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

impl Contract {
    /// Adds something that exists. A later release must keep it.
    pub fn add_subject(&mut self, subject: &str) {
        self.subjects.insert(subject.to_owned());
    }

    /// Adds something that a client may rely on. A later release must keep it.
    pub fn guarantee(&mut self, subject: &str, statement: impl Into<String>) {
        self.add_subject(subject);
        self.guarantees
            .insert((subject.to_owned(), statement.into()));
    }

    /// Adds something that a client must obey or handle. A later release may add one only to a
    /// subject that is new.
    pub fn restrict(&mut self, subject: &str, statement: impl Into<String>) {
        self.add_subject(subject);
        self.restrictions
            .insert((subject.to_owned(), statement.into()));
    }

    /// Adds a bound on an input. A later release may only loosen it.
    pub fn limit(&mut self, subject: &str, name: &str, limit: Limit) {
        self.add_subject(subject);
        self.limits
            .insert((subject.to_owned(), name.to_owned()), limit);
    }

    /// Describes each difference from `released` that could break one of its clients.
    pub fn breaking_changes_since(&self, released: &Contract) -> Vec<String> {
        assert!(
            !released.guarantees.is_empty(),
            "the released contract was not understood"
        );
        let mut changes = Vec::new();
        for subject in released.subjects.difference(&self.subjects) {
            changes.push(format!("{subject}: is gone"));
        }
        for (subject, statement) in released.guarantees.difference(&self.guarantees) {
            if self.subjects.contains(subject) {
                changes.push(format!("{subject}: no longer {statement}"));
            }
        }
        for (subject, statement) in self.restrictions.difference(&released.restrictions) {
            if released.subjects.contains(subject) {
                changes.push(format!("{subject}: now {statement}"));
            }
        }
        for (key, limit) in &self.limits {
            let (subject, name) = key;
            let is_tighter = match (released.limits.get(key), limit) {
                (Some(Limit::AtLeast(old)), Limit::AtLeast(new)) => new > old,
                (Some(Limit::AtMost(old)), Limit::AtMost(new)) => new < old,
                _ => released.subjects.contains(subject),
            };
            if is_tighter {
                changes.push(format!("{subject}: has a tighter {name}"));
            }
        }
        changes
    }
}
