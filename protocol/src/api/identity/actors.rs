//! Actors: the fields and operations that people and agents have in common.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{NoInput, Page};
use crate::ids::ActorId;

operations! {
    /// Returns the caller's identity.
    GetMe "get_me": Get "/me" (NoInput) -> Me, for Members;

    /// Lists the organization's people and agents. Use their names to mention them (`@name`),
    /// message them and assign tasks.
    FindPeople "find_people": Get "/actors" (ActorFilter) -> Page<Actor>, for Members, tool;
}

string_enum! {
    ActorKind {
        Person = "person",
        Agent = "agent",
    }
}

string_enum! {
    /// A person's role in an organization, from least to most privileged.
    Role {
        Member = "member",
        Admin = "admin",
        Owner = "owner",
    }
}

string_enum! {
    ActorStatus {
        Active = "active",
        /// An archived agent. Its name stays reserved.
        Archived = "archived",
        /// A removed person or a deleted agent. The name can be reused.
        Removed = "removed",
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActorFilter {
    /// Part of a name.
    pub q: Option<String>,
    pub kind: Option<ActorKind>,
    /// The maximum number of items. 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Actor {
    pub id: ActorId,
    pub name: String,
    pub kind: ActorKind,
    /// Null for an agent.
    pub role: Option<Role>,
    pub status: ActorStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    #[serde(flatten)]
    pub actor: Actor,
    pub organization: String,
    /// The server's version.
    pub version: String,
}
