//! People and agents, as far as they look alike.

use super::common::{Nothing, Page};
use crate::ids::ActorId;

operations! {
    /// Says who the caller is.
    GetMe "get_me": Get "/me" (Nothing) -> Me, for Members;

    /// Lists the organization's people and agents. Use their names to mention them (`@name`), to write to them
    /// and to assign tasks.
    FindPeople "find_people": Get "/actors" (ActorFilter) -> Page<Actor>, for Members, tool;
}

words! {
    ActorKind {
        Person = "person",
        Agent = "agent",
    }
}

words! {
    /// A person's place in an organization, from the least to the most trusted.
    Role {
        Member = "member",
        Admin = "admin",
        Owner = "owner",
    }
}

words! {
    ActorStatus {
        Active = "active",
        /// An archived agent. It keeps its name.
        Archived = "archived",
        /// A removed person or a deleted agent. The name is free again.
        Removed = "removed",
    }
}

paged_inputs! {
    ActorFilter {
        /// Part of a name.
        q: Option<String>,
        kind: Option<ActorKind>,
    }
}

outputs! {
    Actor {
        id: ActorId,
        name: String,
        kind: ActorKind,
        /// Null for an agent.
        role: Option<Role>,
        status: ActorStatus,
    }

    Me {
        #[serde(flatten)]
        actor: Actor,
        organization: String,
        /// The server's release.
        version: String,
    }
}
