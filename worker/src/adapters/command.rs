//! The `command` runtime: any program, with the brief on stdin and the outcome in its exit code.

use belay_protocol::limits::{TEXT_BYTES, clip};
use belay_protocol::worker::failure::Class;
use belay_protocol::worker::input_progress::Stage;
use belay_protocol::worker::{Activity, Closed, InputProgress, Launch, Succeeded, ended::How, run_event::What};
use serde::{Deserialize, Serialize};

use super::outcome::{StderrTail, Trouble, ended};
use super::plan::{Plan, Setting};
use super::steps::{Effect, Exit, Intent, Step};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    input: String,
    /// Emptied once it is written.
    brief: String,
    last_line: String,
    stderr: StderrTail,
    stopping: bool,
}

pub fn plan(launch: &Launch, setting: &Setting) -> Plan<Command> {
    let prompt = launch.prompt.clone().unwrap_or_default();
    let command = Command { input: prompt.id, brief: prompt.text, ..Command::default() };
    Plan { argv: setting.command.to_vec(), env: Default::default(), files: Vec::new(), adapter: command }
}

impl Command {
    pub fn step(&mut self, step: Step, effects: &mut Vec<Effect>) {
        match step {
            Step::Started => {
                let mut brief = std::mem::take(&mut self.brief);
                // A shell's `read` drops a last line that has no newline.
                if !brief.ends_with('\n') {
                    brief.push('\n');
                }
                effects.extend([
                    Effect::Write(brief.into_bytes()),
                    Effect::CloseStdin,
                    self.progress(Stage::Delivered),
                ]);
            }
            Step::Intent(Intent::Stop) => self.stopping = true,
            Step::Intent(_) => {}
            Step::Line { bytes, stderr, cut } => {
                let text = String::from_utf8_lossy(bytes).into_owned();
                if stderr {
                    self.stderr.push(&text);
                } else if !text.trim().is_empty() {
                    clip(text.trim_end(), TEXT_BYTES).clone_into(&mut self.last_line);
                }
                effects.push(Effect::Event(What::Activity(Activity { text, stderr, cut, ..Activity::default() })));
            }
            Step::Exited(exit) => self.exited(&exit, effects),
        }
    }

    fn exited(&mut self, exit: &Exit, effects: &mut Vec<Effect>) {
        let failed = |class| How::Failed(Trouble::new(class, self.stderr.explain("The command", exit)).into());
        // A program that was cut short has not dealt with its brief, so that stays owed.
        let how = match exit {
            _ if self.stopping => return effects.push(ended(How::Closed(Closed {}))),
            Exit::Lost(_) => return effects.push(ended(failed(Class::Fault))),
            Exit::Code(0) => How::Succeeded(Succeeded { text: self.last_line.clone() }),
            Exit::Code(_) | Exit::Signal(_) => failed(Class::Work),
        };
        effects.extend([self.progress(Stage::Saved), ended(how)]);
    }

    fn progress(&self, stage: Stage) -> Effect {
        Effect::Event(What::Input(InputProgress { input: self.input.clone(), stage: stage.into() }))
    }
}
