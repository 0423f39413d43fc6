//! Applies the project's list and the worker's bounds to a host, and reports each decision once.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use belay_protocol::hosts::HostPattern;
use belay_protocol::worker::HostAccess;
use belay_protocol::worker::host_access::Decision;
use hyper::StatusCode;

use super::refusal::Refusal;
use super::upstream::Upstream;
use super::{Report, rules};
use crate::sandbox::cli_state::Origin;

/// Further hosts get the same decisions, but are neither reported nor learned.
const MAX_REPORTS_PER_DECISION: usize = 100;

pub struct Access {
    bounds: Vec<HostPattern>,
    /// The project's list, and the hosts that were learned.
    allowed: Mutex<Vec<HostPattern>>,
    granted_file: PathBuf,
    is_learning: AtomicBool,
    reported: Mutex<HashSet<(Decision, String)>>,
    report: Report,
}

impl Access {
    pub fn new(
        bounds: Vec<HostPattern>,
        allowed: Vec<HostPattern>,
        granted_file: PathBuf,
        report: Report,
    ) -> Self {
        Self {
            bounds,
            allowed: Mutex::new(allowed),
            granted_file,
            is_learning: AtomicBool::new(false),
            reported: Mutex::default(),
            report,
        }
    }

    pub fn set_learning(&self, on: bool) {
        self.is_learning.store(on, Ordering::SeqCst);
    }

    /// Returns the addresses that a connection may go to. A name that is not allowed is never
    /// resolved, because the query itself would carry data out.
    pub async fn admit(
        &self,
        origin: &Origin,
        upstream: &Upstream,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        let entry = origin.list_entry();
        if !rules::is_listed(&self.bounds, &origin.host, origin.port) {
            let message = format!(
                "The sandbox blocked {entry}, which this worker does not allow. Its owner can add \
                 it to allow_hosts under [sandbox] in worker.toml."
            );
            return Err(self.refuse(Decision::Forbidden, entry, message));
        }
        // Otherwise a person would be asked to allow an address that stays forbidden.
        if let Some(address) = origin.address() {
            self.keep_allowed_addresses(origin, vec![address])?;
        }

        let is_listed = self.is_listed(origin);
        if !is_listed && !self.is_learning.load(Ordering::SeqCst) {
            let message = format!(
                "The sandbox blocked {entry}, which is not in the project's allow_hosts. A person \
                 can allow it in Belay's Inbox or in the project's settings; then try again."
            );
            return Err(self.refuse(Decision::Unlisted, entry, message));
        }

        let addresses = upstream.resolve(origin).await?;
        let addresses = self.keep_allowed_addresses(origin, addresses)?;
        if is_listed {
            let message = format!("The sandbox allowed {entry}.");
            self.report_once(Decision::Allowed, entry, message);
        } else {
            self.learn(entry);
        }
        Ok(addresses)
    }

    fn is_listed(&self, origin: &Origin) -> bool {
        let allowed = self.allowed.lock().expect("no panic holds the lock");
        if rules::is_listed(&allowed, &origin.host, origin.port) {
            return true;
        }
        // A line without its end is still being written.
        let granted = std::fs::read_to_string(&self.granted_file).unwrap_or_default();
        granted
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n')?.parse::<HostPattern>().ok())
            .any(|pattern| pattern.matches(&origin.host, origin.port))
    }

    fn keep_allowed_addresses(
        &self,
        origin: &Origin,
        mut addresses: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Refusal> {
        // The name is known only to the worker's own proxy.
        if addresses.is_empty() {
            return Ok(addresses);
        }
        addresses.retain(|address| {
            let is_own = is_this_machine(*address);
            rules::allows_address(
                &self.bounds,
                &origin.host,
                origin.port,
                address.ip(),
                is_own,
            )
        });
        if addresses.is_empty() {
            let entry = origin.list_entry();
            let message = format!(
                "The sandbox blocked {entry}, which is on the worker's machine or a private \
                 network. The worker's owner can name it, with no wildcard, in allow_hosts under \
                 [sandbox] in worker.toml."
            );
            return Err(self.refuse(Decision::Forbidden, entry, message));
        }
        Ok(addresses)
    }

    fn learn(&self, entry: String) {
        let Ok(pattern) = entry.parse() else {
            return;
        };
        let message = format!("The set-up command reached {entry}, so it joins allow_hosts.");
        if self.report_once(Decision::Learned, entry, message) {
            let mut allowed = self.allowed.lock().expect("no panic holds the lock");
            allowed.push(pattern);
        }
    }

    fn refuse(&self, decision: Decision, entry: String, message: String) -> Refusal {
        self.report_once(decision, entry, message.clone());
        Refusal::new(StatusCode::FORBIDDEN, message)
    }

    /// Returns whether a report was made.
    fn report_once(&self, decision: Decision, host: String, message: String) -> bool {
        let mut reported = self.reported.lock().expect("no panic holds the lock");
        let count = reported
            .iter()
            .filter(|(made, _)| *made == decision)
            .count();
        let was_learned = reported.contains(&(Decision::Learned, host.clone()));
        if count >= MAX_REPORTS_PER_DECISION
            || (decision == Decision::Allowed && was_learned)
            || !reported.insert((decision, host.clone()))
        {
            return false;
        }
        let decision = decision.into();
        (self.report)(HostAccess { host, decision }, message);
        true
    }
}

/// The route to one of the machine's own addresses starts at that address. Connecting a UDP socket
/// looks up the route and sends nothing.
fn is_this_machine(address: SocketAddr) -> bool {
    let target = address.ip().to_canonical();
    let any: IpAddr = match target {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let source = UdpSocket::bind((any, 0)).and_then(|socket| {
        socket.connect((target, address.port()))?;
        socket.local_addr()
    });
    source.is_ok_and(|source| source.ip() == target)
}
