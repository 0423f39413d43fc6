//! Creates more members and organizations.

use serde_json::json;

use super::{Api, text};

/// The password of every member that the tests create.
pub const PASSWORD: &str = "correct horse battery";

impl Api {
    /// Adds a member to the caller's organization, and returns a client with the member's token.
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

    /// Creates an organization, and returns a client for its owner.
    pub async fn create_organization(&self, name: &str) -> Api {
        self.with_token(&text(
            &self.post("/organizations", json!({ "name": name })).await["token"],
        ))
    }
}
