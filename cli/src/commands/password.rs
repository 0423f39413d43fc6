//! `belay password`: sets the caller's password.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use belay_protocol::api::{GetAccount, NewPassword, NoInput, SetPassword};

use crate::context::Context;
use crate::local::prompt_secret;

pub async fn run(ctx: &Context) -> Result<()> {
    let account = ctx.call::<GetAccount>(NoInput {}).await?;
    let current_password = if account.has_password {
        Some(prompt_secret("current password")?)
    } else {
        None
    };
    let password = prompt_secret("new password")?;
    if std::io::stdin().is_terminal() {
        let repeated = prompt_secret("new password again")?;
        ensure!(repeated == password, "The passwords do not match.");
    }
    let input = NewPassword {
        password,
        current_password,
    };
    let message = format!(
        "You can now sign in as {} with that password.",
        account.name
    );
    ctx.call_and_print::<SetPassword>(input, |_| message).await
}
