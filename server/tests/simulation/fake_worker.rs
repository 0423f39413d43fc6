//! A fake worker that exchanges real frames with the server, but starts no processes.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::capabilities::Capability;
use belay_protocol::ids::WorkerId;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::job::Work;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::worker_frame::Frame;
use belay_protocol::worker::{self as wire, PROTOCOL};

use crate::app::App;
use crate::services::deadlines;
use crate::store::WritePriority;
use crate::worker_link::Link;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Normal,
    /// It prints until it is stopped.
    Endless,
    /// It prints nothing, and its worker cannot stop it.
    Wedged,
}

#[derive(Clone)]
pub struct FakeProcess {
    pub id: String,
    pub lane: String,
    /// A run's token. A job has none.
    pub token: Option<String>,
    pub task: Option<String>,
    pub inputs: Vec<String>,
    pub told_to_exit: bool,
    /// What a job does.
    pub work: Option<Work>,
    pub behaviour: Behaviour,
}

pub struct FakeWorker {
    app: Arc<App>,
    id: WorkerId,
    pub name: String,
    slots: u32,
    link: Option<Link>,
    command_cursor: i64,
    journal_position: u64,
    pub processes: Vec<FakeProcess>,
    /// The runs and jobs whose exit has been reported since the last check.
    pub exited: Vec<String>,
}

impl FakeWorker {
    pub async fn enroll(app: &Arc<App>, name: &str, slots: u32, token: &str) -> Self {
        let request = wire::JoinRequest {
            join_token: token.to_owned(),
            name: name.to_owned(),
            protocol: PROTOCOL,
        };
        let id = app.join(request).await.unwrap().worker.parse().unwrap();
        let mut worker = Self {
            app: app.clone(),
            id,
            name: name.to_owned(),
            slots,
            link: None,
            command_cursor: 0,
            journal_position: 0,
            processes: vec![],
            exited: vec![],
        };
        worker.connect().await;
        worker
    }

    pub fn is_connected(&self) -> bool {
        self.link.is_some()
    }

    pub async fn connect(&mut self) {
        let runtime = wire::Runtime {
            name: "cli".to_owned(),
            kind: "claude".to_owned(),
            ..Default::default()
        };
        let node_info = wire::NodeInfo {
            slots: self.slots,
            labels: vec!["any".to_owned()],
            runtimes: vec![runtime],
            capabilities: Some(Capability::ALL.iter().copied().collect()),
            ..Default::default()
        };
        let lanes = self
            .processes
            .iter()
            .map(|process| wire::ObservedLane {
                lane: process.lane.clone(),
                runs: vec![process.id.clone()],
                journals: vec![],
            })
            .collect();
        let hello = wire::Hello {
            protocol: PROTOCOL,
            version: "0".to_owned(),
            node_info: Some(node_info),
            lanes,
            ..Default::default()
        };
        let (link, welcome) = self.app.hello(self.id, hello).await.unwrap();
        for process in &mut self.processes {
            process.told_to_exit |= welcome
                .runs
                .iter()
                .any(|run| run.run == process.id && !run.wanted);
        }
        self.link = Some(link);
        self.command_cursor = 0;
    }

    pub async fn disconnect(&mut self) {
        if let Some(link) = self.link.take() {
            link.close().await.unwrap();
        }
    }

    /// Executes and acknowledges the pending commands, and returns whether there were any. With a
    /// `failure`, every command that starts an agent, a run or a job fails.
    pub async fn handle_commands(&mut self, failure: Option<&str>) -> bool {
        let Some(link) = self.link.clone() else {
            return false;
        };
        let commands = link.commands_after(self.command_cursor).await.unwrap();
        let had_commands = !commands.is_empty();
        for (position, command) in commands {
            self.command_cursor = position;
            let action = command.action.unwrap();
            let starts = matches!(
                action,
                Action::StartAgent(_) | Action::Launch(_) | Action::StartJob(_)
            );
            let stops_lane = matches!(action, Action::StopAgent(_) | Action::StopJob(_));
            let failure = failure.filter(|_| starts).map(str::to_owned);
            if failure.is_none() {
                self.execute(command.lane.clone(), action).await;
            }
            if stops_lane
                && self
                    .processes
                    .iter()
                    .any(|process| process.lane == command.lane)
            {
                continue;
            }
            let ack = Frame::Ack(wire::Ack {
                command: command.id,
                failure,
            });
            link.apply(&mut [ack].into()).await.unwrap();
        }
        had_commands
    }

    async fn execute(&mut self, lane: String, action: Action) {
        match action {
            Action::Launch(launch) => self.processes.push(FakeProcess {
                id: launch.run,
                lane,
                token: launch.credentials.map(|credentials| credentials.token),
                task: launch.task,
                inputs: vec![launch.prompt.unwrap().id],
                told_to_exit: false,
                work: None,
                behaviour: Behaviour::Normal,
            }),
            Action::StartJob(job) => self.processes.push(FakeProcess {
                id: lane.clone(),
                lane,
                token: None,
                task: None,
                inputs: vec![],
                told_to_exit: false,
                work: job.work,
                behaviour: Behaviour::Normal,
            }),
            Action::Deliver(deliver) => {
                for process in self
                    .processes
                    .iter_mut()
                    .filter(|process| process.id == deliver.run)
                {
                    process
                        .inputs
                        .extend(deliver.input.as_ref().map(|input| input.id.clone()));
                }
            }
            Action::FinishRun(wire::FinishRun { run }) | Action::StopRun(wire::StopRun { run }) => {
                for process in self
                    .processes
                    .iter_mut()
                    .filter(|process| process.id == run)
                {
                    process.told_to_exit = true;
                }
            }
            Action::StopAgent(_) | Action::StopJob(_) => {
                while let Some(index) = self.processes.iter().position(|process| {
                    process.lane == lane && process.behaviour != Behaviour::Wedged
                }) {
                    self.exit(index, Outcome::Closed(wire::Closed {})).await;
                }
            }
            _ => {}
        }
    }

    pub async fn report(&mut self, index: usize, payload: Payload) {
        let FakeProcess { id, lane, .. } = self.processes[index].clone();
        self.journal_position += 1;
        let events = vec![wire::RunEvent {
            run: id,
            position: self.journal_position,
            at: 0,
            payload: Some(payload),
        }];
        let report = wire::Report {
            journal: lane.clone(),
            lane,
            through: self.journal_position,
            events,
        };
        self.link
            .as_ref()
            .unwrap()
            .apply(&mut [Frame::Report(report)].into())
            .await
            .unwrap();
    }

    pub async fn exit(&mut self, index: usize, outcome: Outcome) {
        self.report(
            index,
            Payload::Ended(wire::Ended {
                resources: None,
                outcome: Some(outcome),
            }),
        )
        .await;
        let process = self.processes.remove(index);
        self.exited.push(process.id);
    }

    /// Replaces the heartbeats that the worker would have sent during a clock jump.
    pub async fn count_uptime(&self, time: Duration) {
        let id = self.id;
        let seconds = time.as_secs().try_into().unwrap();
        if self.is_connected() {
            self.app
                .store
                .write(WritePriority::Bulk, move |tx| {
                    deadlines::count_uptime(tx, &tx.get(id)?, seconds)
                })
                .await
                .unwrap();
        }
    }
}
