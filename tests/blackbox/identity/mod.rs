//! Members: invitations, sign-in and sharing.

mod members;
mod oidc;
mod run_access;
mod sharing;
mod sign_in;

use crate::support::*;

/// Runs a command on the server's data folder, with no token.
async fn run_on_data_folder(belay: &Belay, arguments: &[&str]) -> Value {
    let flags = ["--json", "--data-dir", belay.data_dir.to_str().unwrap()];
    run(belay.scratch.belay(&[arguments, &flags].concat()))
        .await
        .json()
}
