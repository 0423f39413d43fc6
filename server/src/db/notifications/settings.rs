//! An organization's settings for merging and repeating notifications.

use belay_protocol::events::Event;
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    NotificationSettings in "notification_settings" {
        org: OrgId,
        /// The shortest time between two notifications to one destination. Items that open in
        /// between are merged into one notification.
        merge_seconds: u32,
        /// How long an item stays unanswered before it is sent again. 0 turns reminders off.
        remind_seconds: u32,
    }
}

pub fn get_or_default(db: &Db, org: OrgId) -> Result<NotificationSettings> {
    let defaults = NotificationSettings {
        org,
        merge_seconds: 30,
        remind_seconds: 3600,
    };
    Ok(db.find("WHERE org = ?", &[&org])?.unwrap_or(defaults))
}

pub fn save(tx: &Tx, initiator: Initiator, settings: &NotificationSettings) -> Result<()> {
    tx.execute(
        "DELETE FROM notification_settings WHERE org = ?",
        &[&settings.org],
    )?;
    tx.publish(
        initiator,
        settings.org,
        Scope::Org,
        Event::NotificationSettingsChanged {},
    );
    tx.insert(settings)
}
