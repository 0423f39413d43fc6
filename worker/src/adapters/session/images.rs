//! The images that a model sees with a run's prompt.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use belay_protocol::worker as wire;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Image {
    /// The id by which the prompt lists it.
    file: String,
    pub media_type: String,
    pub base64: String,
}

impl From<&wire::Image> for Image {
    fn from(image: &wire::Image) -> Self {
        Self {
            file: image.file.clone(),
            media_type: image.media_type.clone(),
            base64: STANDARD.encode(&image.content),
        }
    }
}

/// A message as content blocks: the text, and then each image after a label. The CLIs share the
/// format of a text block, but each has its own `image_block`.
pub fn content_blocks(text: &str, images: &[Image], image_block: fn(&Image) -> Value) -> Value {
    let text_block = |text: &str| json!({"type": "text", "text": text});
    let mut blocks = vec![text_block(text)];
    for image in images {
        blocks.push(text_block(&format!("The file {}:", image.file)));
        blocks.push(image_block(image));
    }
    blocks.into()
}
