//! Turns a sandbox's reports into events, around whichever adapter reads the rest of the launch.

use belay_protocol::worker::activity::Kind;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::{Activity, Failure, HostAccess, Resources};
use serde::{Deserialize, Serialize};

use crate::adapters::{Adapter, Effect, Step};
use crate::sandbox::denial::{self, PATH_ADVICE};
use crate::sandbox::report::{MARKER, Report};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxReports {
    /// The task's folder.
    folder: String,
    /// Why the run failed, and the failure's class. The CLI's own exit says less.
    failure: Option<(String, i32)>,
    /// The peak memory in bytes, and the CPU time in milliseconds.
    usage: Option<(u64, u64)>,
    has_advised_on_paths: bool,
}

fn status(text: String) -> Effect {
    Effect::Event(Payload::Activity(Activity {
        kind: Kind::Status.into(),
        text,
        ..Activity::default()
    }))
}

impl SandboxReports {
    pub fn new(folder: String) -> Self {
        Self {
            folder,
            ..Self::default()
        }
    }

    pub fn step(&mut self, adapter: &mut Adapter, step: Step, effects: &mut Vec<Effect>) {
        if let Step::Line {
            bytes,
            stderr: true,
            truncated,
        } = step
            && let Some(start) = memchr::memchr(MARKER, bytes)
        {
            // The report has come in the middle of a line.
            if start > 0 {
                let bytes = &bytes[..start];
                adapter.step(
                    Step::Line {
                        bytes,
                        stderr: true,
                        truncated,
                    },
                    effects,
                );
            }
            if let Ok(report) = serde_json::from_slice(&bytes[start + 1..]) {
                self.apply(report, effects);
            }
            return;
        }
        adapter.step(step, effects);
        self.advise_on_paths(effects);
        if let Some(Effect::Event(Payload::Ended(ended))) = effects.last_mut() {
            ended.resources = self.usage.map(|(peak_memory_bytes, cpu_ms)| Resources {
                peak_memory_bytes,
                cpu_ms,
            });
            if let Some((message, class)) = self.failure.take() {
                ended.outcome = Some(Outcome::Failed(Failure {
                    class,
                    message,
                    ..Failure::default()
                }));
            }
        }
    }

    fn apply(&mut self, report: Report, effects: &mut Vec<Effect>) {
        match report {
            Report::Host {
                host,
                decision,
                text,
            } => {
                effects.push(status(text));
                effects.push(Effect::Event(Payload::HostAccess(HostAccess {
                    host,
                    decision,
                })));
            }
            Report::Notice(text) => effects.push(status(text)),
            Report::LimitReached(reason) => self.failure = Some((reason, Class::Work.into())),
            Report::NotStarted(reason) => self.failure = Some((reason, Class::Fault.into())),
            Report::Usage {
                peak_memory_bytes,
                cpu_ms,
            } => self.usage = Some((peak_memory_bytes, cpu_ms)),
        }
    }

    /// The first time that a command or an MCP server seems to miss a path, says which setting would give it.
    fn advise_on_paths(&mut self, effects: &mut Vec<Effect>) {
        if self.has_advised_on_paths {
            return;
        }
        let shows_denial = |effect: &Effect| {
            let Effect::Event(Payload::Activity(activity)) = effect else {
                return false;
            };
            match activity.kind() {
                Kind::Output | Kind::ToolResult => {
                    denial::mentions_denied_path(&activity.text, self.folder.as_ref())
                }
                Kind::Error => denial::mentions_failed_mcp_server(&activity.text),
                _ => false,
            }
        };
        if let Some(index) = effects.iter().position(shows_denial) {
            self.has_advised_on_paths = true;
            effects.insert(index + 1, status(PATH_ADVICE.to_owned()));
        }
    }
}
