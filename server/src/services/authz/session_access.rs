//! Keeps a resumed CLI session from being a way into a place that its run can no longer see.

use crate::Result;
use crate::db::conversations::messages;
use crate::db::identity::actors;
use crate::db::reads::visibility;
use crate::db::runs::{Run, sessions};
use crate::domain_events::Initiator;
use crate::store::Tx;

/// Deletes the session of a run that is being launched, if the session's earlier runs could see a
/// private place that this run cannot.
pub fn reset_if_access_was_lost(tx: &Tx, run: &Run) -> Result<()> {
    let places = if visibility::is_public(tx, run.conversation)? {
        Vec::new()
    } else {
        visibility::other_private_places(tx, run.agent)?
    };
    let earlier = sessions::replace_readable_places(tx, run, &places)?;
    if earlier.iter().all(|place| places.contains(place))
        || sessions::find(tx, run.agent, run.conversation)?.is_none()
    {
        return Ok(());
    }
    sessions::delete(tx, run)?;
    let notice = format!(
        "{} starts a new session, because its last one could read something that is no longer \
         open to everyone here.",
        actors::name(tx, run.agent)?
    );
    messages::append_notice(tx, Initiator::System, run.conversation, notice)
}
