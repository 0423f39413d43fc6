//! The approvals about hosts that a sandbox refused.

use belay_protocol::api::{ApprovalScope, ApprovalState};
use belay_protocol::hosts::HostPattern;
use belay_protocol::ids::{ActorId, ConversationId, OrgId};

use super::Approval;
use crate::Result;
use crate::store::{Db, Tx};

/// The tool name in approvals and rules about hosts.
pub const NETWORK_TOOL: &str = "Network";

/// Whether one of the patterns allows a host.
pub fn is_covered(patterns: &[String], host: &str) -> bool {
    let Ok(host) = host.parse() else {
        return false;
    };
    patterns
        .iter()
        .filter_map(|pattern| pattern.parse::<HostPattern>().ok())
        .any(|pattern| pattern.covers(&host))
}

/// A conversation's host approvals, oldest first. All runs and jobs of a task share them. Elsewhere
/// each agent has its own.
pub fn list(
    db: &Db,
    conversation: ConversationId,
    agent: Option<ActorId>,
) -> Result<Vec<Approval>> {
    db.all(
        "WHERE conversation = ?1 AND host IS NOT NULL
         AND (?2 IS NULL OR agent = ?2 OR (SELECT kind FROM conversations WHERE id = ?1) = 'task')
         ORDER BY id",
        &[&conversation, &agent],
    )
}

pub fn list_pending(db: &Db, conversation: ConversationId) -> Result<Vec<Approval>> {
    let mut approvals = list(db, conversation, None)?;
    approvals.retain(|approval| approval.state == ApprovalState::Pending);
    Ok(approvals)
}

pub fn list_pending_in_org(db: &Db, org: OrgId) -> Result<Vec<Approval>> {
    let clause = "WHERE org = ? AND state = 'pending' AND host IS NOT NULL ORDER BY id";
    db.all(clause, &[&org])
}

/// The hosts that these approvals allow to a run or job that is starting. One that was allowed once
/// is used up.
pub fn take_allowed(tx: &Tx, approvals: &[Approval]) -> Result<Vec<String>> {
    let mut hosts = Vec::new();
    for approval in approvals {
        let Some(scope) = approval.remaining else {
            continue;
        };
        hosts.extend(approval.host.clone());
        if scope == ApprovalScope::Once {
            super::set_remaining(tx, approval.id, None)?;
        }
    }
    Ok(hosts)
}
