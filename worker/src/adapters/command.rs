//! The adapter of the `command` runtime: any program that reads the prompt on stdin and gives its
//! outcome as an exit code.

use belay_protocol::limits::{MAX_TEXT_BYTES, truncate};
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::{
    Activity, Closed, InputProgress, Launch, Succeeded, ended::Outcome, run_event::Payload,
};
use serde::{Deserialize, Serialize};

use super::outcome::{RunError, StderrTail, ended_event};
use super::process_spec::{LaunchContext, ProcessSpec};
use super::steps::{Effect, Exit, Intent, Step};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandAdapter {
    #[serde(rename = "input")]
    input_id: String,
    /// Emptied once it is written.
    #[serde(rename = "brief")]
    prompt: String,
    last_line: String,
    /// All of stdout, if that is the result in place of the last line.
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    stderr: StderrTail,
    stopping: bool,
}

pub fn run_spec(launch: &Launch, context: &LaunchContext) -> ProcessSpec<CommandAdapter> {
    let prompt = launch.prompt.clone().unwrap_or_default();
    let command = CommandAdapter {
        input_id: prompt.id,
        prompt: prompt.text,
        output: launch.read_only.then(String::new),
        ..CommandAdapter::default()
    };
    let settings = [
        ("BELAY_MODEL", &launch.model),
        ("BELAY_EFFORT", &launch.effort),
    ];
    let env = settings
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value.clone()?)));
    ProcessSpec {
        argv: context.command.to_vec(),
        env: env.collect(),
        files: Vec::new(),
        adapter: command,
    }
}

impl CommandAdapter {
    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        match step {
            Step::Started => {
                let mut prompt = std::mem::take(&mut self.prompt);
                // A shell's `read` drops a last line that has no newline.
                if !prompt.ends_with('\n') {
                    prompt.push('\n');
                }
                effects.extend([
                    Effect::Write(prompt.into_bytes()),
                    Effect::CloseStdin,
                    self.progress_event(Stage::Delivered),
                ]);
            }
            Step::Intent(Intent::Stop) => self.stopping = true,
            Step::Intent(_) => {}
            Step::Line {
                bytes,
                stderr,
                truncated,
            } => {
                let text = String::from_utf8_lossy(bytes).into_owned();
                if stderr {
                    self.stderr.push(&text);
                } else if let Some(output) = &mut self.output {
                    let room = MAX_TEXT_BYTES.saturating_sub(output.len());
                    output.push_str(truncate(&format!("{}\n", text.trim_end()), room));
                } else if !text.trim().is_empty() {
                    truncate(text.trim_end(), MAX_TEXT_BYTES).clone_into(&mut self.last_line);
                }
                effects.push(Effect::Event(Payload::Activity(Activity {
                    text,
                    stderr,
                    cut: truncated,
                    ..Activity::default()
                })));
            }
            Step::Exited(exit) => self.on_exit(&exit, effects),
        }
    }

    fn on_exit(&mut self, exit: &Exit, effects: &mut Vec<Effect>) {
        let failed = |class| {
            Outcome::Failed(
                RunError::new(class, self.stderr.describe_exit("The command", exit)).into(),
            )
        };
        // A program that was stopped or lost has not handled its prompt, so the prompt stays
        // pending.
        let outcome = match exit {
            _ if self.stopping => return effects.push(ended_event(Outcome::Closed(Closed {}))),
            Exit::Lost(_) => return effects.push(ended_event(failed(Class::Fault))),
            Exit::Code(0) => Outcome::Succeeded(Succeeded {
                text: self.output.as_ref().unwrap_or(&self.last_line).clone(),
            }),
            Exit::Code(_) | Exit::Signal(_) => failed(Class::Work),
        };
        effects.extend([self.progress_event(Stage::Saved), ended_event(outcome)]);
    }

    fn progress_event(&self, stage: Stage) -> Effect {
        Effect::Event(Payload::Input(InputProgress {
            input: self.input_id.clone(),
            stage: stage.into(),
        }))
    }
}
