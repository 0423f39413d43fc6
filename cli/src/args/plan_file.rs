//! Reads a plan from a YAML file, and points errors at their line in the file.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use belay_protocol::api::NewPlan;
use belay_protocol::errors::Problem;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_saphyr::{Spanned, UserMessageFormatter};

use crate::output::single_line;

pub struct PlanFile<'a> {
    path: &'a Path,
    bytes: Vec<u8>,
}

/// The position of each task in a plan file.
#[derive(serde::Deserialize)]
struct TaskPositions {
    tasks: Vec<Spanned<IgnoredAny>>,
}

impl<'a> PlanFile<'a> {
    /// Reads the file, or standard input if `path` is `-`.
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes =
            read_file_or_stdin(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, bytes })
    }

    pub fn parse(&self) -> Result<NewPlan> {
        self.deserialize()
    }

    /// If the server rejected one of the plan's tasks, adds that task's line to the error.
    pub fn locate_error(&self, error: anyhow::Error) -> anyhow::Error {
        match self.rejected_task_line(&error) {
            Some(line) => error.context(format!("{}, line {line}", self.path.display())),
            None => error,
        }
    }

    fn rejected_task_line(&self, error: &anyhow::Error) -> Option<u64> {
        let pointer = error.downcast_ref::<Problem>()?.pointer.as_ref()?;
        let index: usize = pointer.strip_prefix("/tasks/")?.parse().ok()?;
        let positions: TaskPositions = self.deserialize().ok()?;
        Some(positions.tasks.get(index)?.referenced.line())
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        serde_saphyr::from_reader(self.bytes.as_slice()).map_err(|error| self.syntax_error(&error))
    }

    fn syntax_error(&self, error: &serde_saphyr::Error) -> anyhow::Error {
        let line = error.location().map_or(1, |location| location.line());
        let cause = match error.without_snippet() {
            serde_saphyr::Error::InvalidScalar { ty: "u32", .. } => {
                format!("line {line} needs a whole number, without quotes")
            }
            error => error.render_with_formatter(&UserMessageFormatter),
        };
        let path = self.path.display();
        let source = String::from_utf8_lossy(&self.bytes);
        match source.lines().nth(line.saturating_sub(1) as usize) {
            Some(source_line) => anyhow!("{path}: {cause}\n  {}", single_line(source_line)),
            None => anyhow!("{path}: {cause}"),
        }
    }
}

fn read_file_or_stdin(path: &Path) -> std::io::Result<Vec<u8>> {
    if path.as_os_str() != "-" {
        return std::fs::read(path);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
