//! A simulated worker that starts no process, so a thousand fit on one machine. It connects, backs
//! off and speaks the protocol as a real one does.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Instant;

use anyhow::Context;
use belay_protocol::time::Time;
use belay_protocol::tokens::Fingerprint;
use belay_protocol::worker::command::Action;
use belay_protocol::worker::run_event::Payload;
use belay_protocol::worker::*;
use belay_worker::dial::{self, Address};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::backoff::Backoff;

/// Runs of agents with this name prefix end at once. Other runs end only when they are stopped.
pub const QUICK_AGENT_PREFIX: &str = "quick-";
/// Runs of agents with this name prefix ask for an approval.
pub const ASKING_AGENT_PREFIX: &str = "asking-";
/// Runs of agents with this name prefix fail at their provider's limit.
pub const LIMITED_AGENT_PREFIX: &str = "limited-";

/// What the fake workers report to the benchmark.
pub enum WorkerEvent {
    Welcomed,
    Launched {
        agent: String,
        at: Instant,
        token: String,
    },
}

pub struct FakeWorker {
    pub slots: u32,
    address: Address,
    fingerprint: Fingerprint,
    token: String,
    /// The run in each lane.
    runs: BTreeMap<String, String>,
    position: u64,
    event_sender: mpsc::UnboundedSender<WorkerEvent>,
}

impl FakeWorker {
    pub async fn join(
        url: &str,
        join_token: String,
        name: String,
        event_sender: mpsc::UnboundedSender<WorkerEvent>,
    ) -> Self {
        let address = url.parse().unwrap();
        let fingerprint = join_token.split_once('.').unwrap().1.parse().unwrap();
        let mut client = dial::connect(&address, fingerprint).await.unwrap();
        let token = client
            .join(JoinRequest {
                join_token,
                name,
                protocol: PROTOCOL,
            })
            .await
            .unwrap()
            .into_inner()
            .token;
        Self {
            slots: 16,
            address,
            fingerprint,
            token,
            runs: BTreeMap::new(),
            position: 0,
            event_sender,
        }
    }

    pub async fn serve(mut self) {
        let mut backoff = Backoff::new();
        loop {
            let Err(_) = self.run_link().await;
            backoff.wait().await;
        }
    }

    async fn run_link(&mut self) -> anyhow::Result<Infallible> {
        let mut client = dial::connect(&self.address, self.fingerprint).await?;
        let (frames, queued) = mpsc::unbounded_channel();
        let send = |frame| {
            frames
                .send(WorkerFrame { frame: Some(frame) })
                .ok()
                .context("the stream has ended")
        };
        send(worker_frame::Frame::Hello(self.hello()))?;
        let mut request = tonic::Request::new(UnboundedReceiverStream::new(queued));
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {}", self.token).parse()?);
        let mut stream = client.link(request).await?.into_inner();
        let mut heartbeats = tokio::time::interval(HEARTBEAT_INTERVAL);
        loop {
            let frame = tokio::select! {
                message = stream.message() => message?.context("the stream has ended")?.frame,
                _ = heartbeats.tick() => {
                    send(worker_frame::Frame::Heartbeat(Heartbeat {}))?;
                    continue;
                }
            };
            match frame {
                Some(server_frame::Frame::Welcome(_)) => {
                    self.event_sender.send(WorkerEvent::Welcomed)?
                }
                Some(server_frame::Frame::Command(Command { id, lane, action })) => {
                    send(worker_frame::Frame::Ack(Ack {
                        command: id,
                        failure: None,
                    }))?;
                    let report = match action {
                        Some(Action::Launch(launch)) => self.launch(lane, launch),
                        Some(Action::StopRun(stop)) => {
                            self.runs.remove(&lane);
                            let closed = ended(ended::Outcome::Closed(Closed {}));
                            self.report(lane, &stop.run, vec![closed])
                        }
                        _ => continue,
                    };
                    send(worker_frame::Frame::Report(report))?;
                }
                _ => {}
            }
        }
    }

    fn hello(&self) -> Hello {
        let runtime = Runtime {
            name: "job".into(),
            kind: "command".into(),
            ..Runtime::default()
        };
        let offer = NodeInfo {
            slots: self.slots,
            runtimes: vec![runtime],
            max_permission: Permission::All.into(),
            ..NodeInfo::default()
        };
        let lane = |(lane, run): (&String, &String)| ObservedLane {
            lane: lane.clone(),
            journals: vec![lane.clone()],
            runs: vec![run.clone()],
        };
        let version = belay_protocol::VERSION.to_owned();
        let lanes = self.runs.iter().map(lane).collect();
        Hello {
            protocol: PROTOCOL,
            version,
            node_info: Some(offer),
            lanes,
            ..Hello::default()
        }
    }

    fn launch(&mut self, lane: String, launch: Launch) -> Report {
        let at = Instant::now();
        let mut payloads = vec![Payload::Activity(Activity {
            text: "working".into(),
            ..Activity::default()
        })];
        if launch.agent_name.starts_with(QUICK_AGENT_PREFIX) {
            payloads.push(ended(ended::Outcome::Succeeded(Succeeded::default())));
        } else if launch.agent_name.starts_with(LIMITED_AGENT_PREFIX) {
            payloads.push(ended(ended::Outcome::Failed(Failure {
                class: failure::Class::Limit.into(),
                ..Failure::default()
            })));
        } else {
            self.runs.insert(lane.clone(), launch.run.clone());
        }
        if launch.agent_name.starts_with(ASKING_AGENT_PREFIX) {
            payloads.push(Payload::ApprovalRequested(ApprovalRequested {
                id: "1".into(),
                tool: "Bash".into(),
                argument: "make".into(),
                command: Some("make".into()),
                ..ApprovalRequested::default()
            }));
        }
        let _ = self.event_sender.send(WorkerEvent::Launched {
            agent: launch.agent_name,
            at,
            token: launch.credentials.unwrap_or_default().token,
        });
        self.report(lane, &launch.run, payloads)
    }

    fn report(&mut self, lane: String, run: &str, payloads: Vec<Payload>) -> Report {
        let event = |payload| {
            self.position += 1;
            RunEvent {
                run: run.to_owned(),
                position: self.position,
                at: Time::now().millis(),
                payload: Some(payload),
            }
        };
        let events = payloads.into_iter().map(event).collect();
        Report {
            journal: lane.clone(),
            lane,
            through: self.position,
            events,
        }
    }
}

fn ended(outcome: ended::Outcome) -> Payload {
    Payload::Ended(Ended {
        outcome: Some(outcome),
        ..Ended::default()
    })
}
