//! When an organization's notifications are merged and repeated.

use belay_protocol::events::Event;
use belay_protocol::ids::OrgId;

use crate::Result;
use crate::domain_events::Initiator;
use crate::store::{Db, Scope, Tx, record};

record! {
    Settings in "notification_settings" {
        org: OrgId,
        merge_seconds: u32,
        remind_seconds: u32,
    }
}

pub fn of(db: &Db, org: OrgId) -> Result<Settings> {
    Ok(db.find("WHERE org = ?", &[&org])?.unwrap_or(Settings { org, merge_seconds: 30, remind_seconds: 3600 }))
}

pub fn save(tx: &Tx, initiator: Initiator, settings: &Settings) -> Result<()> {
    tx.execute("DELETE FROM notification_settings WHERE org = ?", &[&settings.org])?;
    tx.publish(initiator, settings.org, Scope::Org, Event::NotificationSettingsChanged {});
    tx.insert(settings)
}
