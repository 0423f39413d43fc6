//! Which version of the worker protocol this server accepts.

use belay_protocol::errors::Code;
use belay_protocol::worker::PROTOCOL;

use crate::{Error, Result};

pub fn require_supported(worker_protocol: u32) -> Result<()> {
    if worker_protocol == PROTOCOL {
        return Ok(());
    }
    let older = if worker_protocol < PROTOCOL {
        "worker"
    } else {
        "server"
    };
    let message = format!(
        "The worker speaks protocol {worker_protocol}, and the server (release {}) speaks \
         {PROTOCOL}. Upgrade the {older}.",
        belay_protocol::VERSION
    );
    Err(Error::new(Code::ProtocolMismatch, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_names_the_side_to_upgrade() {
        assert!(require_supported(PROTOCOL).is_ok());
        for (protocol, hint) in [
            (PROTOCOL - 1, "Upgrade the worker."),
            (PROTOCOL + 1, "Upgrade the server."),
        ] {
            let error = require_supported(protocol).unwrap_err();
            assert_eq!(error.code(), Code::ProtocolMismatch);
            assert!(error.to_string().ends_with(hint), "{error}");
        }
    }
}
