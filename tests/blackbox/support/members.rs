//! More people and more organizations.

use serde_json::json;

use super::{Api, text};

/// Everybody's.
pub const PASSWORD: &str = "correct horse battery";

impl Api {
    /// Invites a member to the caller's organization, and returns them with a token.
    pub async fn add_member(&self, name: &str) -> Api {
        self.add_member_as(name, "member").await
    }

    pub async fn add_member_as(&self, name: &str, role: &str) -> Api {
        let code = &self.post("/invitations", json!({ "role": role })).await["code"];
        let acceptance =
            json!({ "code": code, "name": name, "password": PASSWORD, "token_name": "test" });
        self.with_token(&text(
            &self
                .with_token("")
                .post("/invitations/accept", acceptance)
                .await["token"],
        ))
    }

    /// Creates an organization, and returns its owner.
    pub async fn create_organization(&self, name: &str) -> Api {
        self.with_token(&text(
            &self.post("/organizations", json!({ "name": name })).await["token"],
        ))
    }
}
