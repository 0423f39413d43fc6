//! The contract between a worker and a supervisor. `proto/supervisor.proto` documents it.

/// The protocol version. Increase it only for a change that an older peer cannot ignore.
pub const PROTOCOL: u32 = 1;

/// The environment variable with the launch id. It identifies the child and all its descendants.
pub const MARKER: &str = "BELAY_RUN";

/// The maximum size of a socket message or a journal record.
pub const MAX_MESSAGE_BYTES: usize = 8 << 20;

/// Encodes a message for the socket, prefixed with its length.
pub fn encode_frame(message: &impl prost::Message) -> Vec<u8> {
    let body = message.encode_to_vec();
    let length = u32::try_from(body.len()).unwrap_or(u32::MAX);
    [&length.to_le_bytes(), body.as_slice()].concat()
}

/// Removes the first message from `received` and decodes it. Returns `None` if the message is
/// incomplete.
pub fn decode_frame<M: prost::Message + Default>(
    received: &mut Vec<u8>,
) -> std::io::Result<Option<M>> {
    let Some((length, rest)) = received.split_first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(*length) as usize;
    if length > MAX_MESSAGE_BYTES {
        return Err(std::io::Error::other(format!(
            "a message of {length} bytes is over the limit"
        )));
    }
    let Some(body) = rest.get(..length) else {
        return Ok(None);
    };
    let message = M::decode(body)?;
    received.drain(..size_of::<u32>() + length);
    Ok(Some(message))
}

include!(concat!(env!("OUT_DIR"), "/belay.supervisor.rs"));
