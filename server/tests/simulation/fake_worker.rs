//! A fake worker that exchanges real frames with the server, but starts no processes.

use std::sync::Arc;
use std::time::Duration;

use belay_protocol::ids::WorkerId;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::ended::Outcome;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::worker_frame::Frame;
use belay_protocol::worker::{self as wire, PROTOCOL};

use crate::app::App;
use crate::services::runs::watchdog;
use crate::store::WritePriority;
use crate::worker_link::Link;

#[derive(Clone)]
pub struct FakeProcess {
    pub id: String,
    pub lane: String,
    /// A run's token. A job has none.
    pub token: Option<String>,
    pub task: Option<String>,
    pub inputs: Vec<String>,
    pub told_to_exit: bool,
}

pub struct FakeWorker {
    app: Arc<App>,
    id: WorkerId,
    pub name: &'static str,
    slots: u32,
    link: Option<Link>,
    command_cursor: i64,
    journal_position: u64,
    pub processes: Vec<FakeProcess>,
}

impl FakeWorker {
    pub async fn enroll(app: &Arc<App>, name: &'static str, slots: u32, token: &str) -> Self {
        let request = wire::JoinRequest {
            join_token: token.to_owned(),
            name: name.to_owned(),
            protocol: PROTOCOL,
        };
        let id = app.join(request).await.unwrap().worker.parse().unwrap();
        let mut worker = Self {
            app: app.clone(),
            id,
            name,
            slots,
            link: None,
            command_cursor: 0,
            journal_position: 0,
            processes: vec![],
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

    /// Executes and acknowledges the pending commands. With a `failure`, every command that starts
    /// an agent, a run or a job fails.
    pub async fn handle_commands(&mut self, failure: Option<&str>) {
        let Some(link) = self.link.clone() else {
            return;
        };
        for (position, command) in link.commands_after(self.command_cursor).await.unwrap() {
            self.command_cursor = position;
            let failure = match command.action {
                Some(Action::StartAgent(_) | Action::Launch(_) | Action::StartJob(_)) => {
                    failure.map(str::to_owned)
                }
                _ => None,
            };
            if failure.is_none()
                && let Some(action) = command.action
            {
                self.execute(command.lane, action).await;
            }
            let ack = Frame::Ack(wire::Ack {
                command: command.id,
                failure,
            });
            link.apply(&mut [ack].into()).await.unwrap();
        }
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
            }),
            Action::StartJob(_) => self.processes.push(FakeProcess {
                id: lane.clone(),
                lane,
                token: None,
                task: None,
                inputs: vec![],
                told_to_exit: false,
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
                while let Some(index) = self
                    .processes
                    .iter()
                    .position(|process| process.lane == lane)
                {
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
        self.processes.remove(index);
    }

    /// Replaces the heartbeats that the worker would have sent during a clock jump.
    pub async fn count_uptime(&self, time: Duration) {
        let id = self.id;
        let seconds = time.as_secs().try_into().unwrap();
        if self.is_connected() {
            self.app
                .store
                .write(WritePriority::Bulk, move |tx| {
                    watchdog::count_uptime(tx, &tx.get(id)?, seconds)
                })
                .await
                .unwrap();
        }
    }
}
