//! Typed ids. Each is a version 7 UUID, so ids sort by creation time. Queries with `ORDER BY id`
//! rely on this, and it keeps recent rows close together in an index.

use std::sync::Mutex;

use uuid::{ContextV7, Timestamp, Uuid};

use crate::time::Time;

/// Remembers the latest time in an id, so that ids keep their order when the clock is set back.
static SEQUENCE: Mutex<ContextV7> = Mutex::new(ContextV7::new());

/// Makes every later id of this process sort after those that were created before `time`.
pub fn continue_after(time: Time) {
    // Creating a timestamp advances the sequence.
    let _ = Timestamp::from_unix(&SEQUENCE, time.millis().cast_unsigned().div_ceil(1000), 0);
}

fn next_uuid() -> Uuid {
    Uuid::new_v7(Timestamp::now(&SEQUENCE))
}

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident,)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl $name {
            /// Generates a unique, time-ordered id.
            #[allow(clippy::new_without_default, reason = "a default value should not be unique")]
            pub fn new() -> Self {
                Self(next_uuid())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "format": "uuid" })
            }
        }

        #[cfg(feature = "sqlite")]
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, to: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.0.as_bytes().to_sql(to)
            }
        }

        #[cfg(feature = "sqlite")]
        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                <[u8; 16]>::column_result(value).map(|bytes| Self(Uuid::from_bytes(bytes)))
            }
        }
    )+};
}

ids! {
    /// A person, across organizations.
    AccountId,
    /// A person or an agent, within one organization.
    ActorId,
    ApprovalId,
    InboxItemId,
    BudgetId,
    WakeBudgetId,
    CommandId,
    ConversationId,
    DestinationId,
    EpochId,
    FileId,
    InputId,
    InvitationId,
    IssueId,
    JobId,
    MessageId,
    NotificationId,
    OrgId,
    ProjectId,
    ProviderPauseId,
    QuestionId,
    RoleId,
    ReminderId,
    RepositoryPauseId,
    RuleId,
    RunId,
    ScheduleId,
    SecretId,
    SkillId,
    /// One connection of a worker.
    StreamId,
    TaskId,
    TeamId,
    TokenId,
    TransferId,
    TriggerId,
    TunnelId,
    WorkItemId,
    WorkerId,
}
