//! Formats notes and their versions.

use belay_protocol::api::{Note, NoteVersion};
use belay_protocol::limits::truncate;

use crate::output::{TableRow, details, indent, join, local_time, or_empty, time_ago};

/// How much of a note's text a list shows.
const MAX_PREVIEW_BYTES: usize = 120;

pub fn render_note(note: &Note) -> String {
    let fields = [
        ("Owner", owner(note)),
        ("Flags", flags(note)),
        ("Private to", or_empty(&note.private_to)),
        (
            "Version",
            format!(
                "{}, by {}, {}",
                note.version,
                note.author,
                time_ago(note.updated_at)
            ),
        ),
    ];
    details(&note.key, &fields, &[("Text", &note.text)])
}

pub fn render_versions(versions: &[NoteVersion]) -> String {
    join(versions.iter().map(render_version), "\n")
}

fn render_version(version: &NoteVersion) -> String {
    format!(
        "{}  {}  {}  {}\n{}",
        version.version,
        version.change,
        version.author,
        local_time(version.at),
        indent(&version.text)
    )
}

fn owner(note: &Note) -> String {
    match (&note.agent, &note.project) {
        (Some(agent), _) => agent.clone(),
        (None, Some(project)) => format!("project {project}"),
        (None, None) => String::new(),
    }
}

fn flags(note: &Note) -> String {
    let mut flags = Vec::new();
    if note.pinned {
        flags.push("pinned");
    }
    if note.forgotten {
        flags.push("forgotten");
    }
    if note.private_to.is_some() {
        flags.push("private");
    }
    flags.join(", ")
}

impl TableRow for Note {
    const HEADER: &[&str] = &["KEY", "OF", "IS", "TEXT"];
    const EMPTY_MESSAGE: &str = "No matching notes.";

    fn cells(&self) -> Vec<String> {
        let mut preview = truncate(&self.text, MAX_PREVIEW_BYTES).to_owned();
        if self.text.len() > MAX_PREVIEW_BYTES {
            preview.push('…');
        }
        vec![self.key.clone(), owner(self), flags(self), preview]
    }
}
