//! A file that goes with an e-mail. It is stored in the outbox with its message.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Body, SinglePart};
use serde::{Deserialize, Serialize};

use crate::base::text::is_invisible;

/// Plunk takes no more.
const MAX_FILES: usize = 10;
/// In base64 this is under 7 MiB, and so within the 10 MB that Plunk and Postfix take by default.
const MAX_TOTAL_BYTES: usize = 5 * 1024 * 1024;
/// For a name, and for a media type.
const MAX_LABEL_BYTES: usize = 255;

/// Its fields are named as in Plunk's API.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attachment {
    filename: String,
    content_type: String,
    /// In base64.
    content: String,
}

impl Attachment {
    /// A user may have chosen `name`, so it loses whatever could end a header, lead out of a
    /// folder or disguise its extension.
    pub(super) fn new(name: &str, content_type: &str, bytes: &[u8]) -> Self {
        let name = name.replace(is_invisible, "");
        let is_unsafe = |c: char| c.is_control() || matches!(c, '"' | '/' | '\\');
        Self {
            filename: name.trim().replace(is_unsafe, "_"),
            content_type: content_type.trim().to_owned(),
            content: BASE64_STANDARD.encode(bytes),
        }
    }

    /// Says what is wrong with `files`, in words that follow "the e-mail".
    pub(super) fn check_all(files: &[Self]) -> Result<(), String> {
        if files.len() > MAX_FILES {
            return Err(format!("may have {MAX_FILES} attachments"));
        }
        let total: usize = files.iter().map(Self::size).sum();
        if total > MAX_TOTAL_BYTES {
            return Err(format!(
                "has {total} bytes of attachments, and the limit is {MAX_TOTAL_BYTES} (5 MiB)"
            ));
        }
        files.iter().try_for_each(|file| file.check().map(drop))
    }

    fn check(&self) -> Result<ContentType, String> {
        if !(1..=MAX_LABEL_BYTES).contains(&self.filename.len()) {
            return Err(format!(
                "needs a name of 1 to {MAX_LABEL_BYTES} bytes for each attachment"
            ));
        }
        if self.content.is_empty() {
            return Err("has an empty attachment".to_owned());
        }
        // Neither of these two kinds may be sent in base64.
        let is_plain = |text: &&str| {
            text.len() <= MAX_LABEL_BYTES
                && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
                && !["multipart/", "message/"].iter().any(|it| text.to_lowercase().starts_with(it))
        };
        let media_type = Some(&*self.content_type).filter(is_plain);
        media_type.and_then(|it| ContentType::parse(it).ok()).ok_or_else(|| {
            "needs a file's media type, such as application/pdf, for each attachment".to_owned()
        })
    }

    fn size(&self) -> usize {
        self.content.trim_end_matches('=').len() * 3 / 4
    }

    pub(super) fn stored_size(&self) -> usize {
        self.content.len()
    }

    /// Always in base64, since any other encoding would change the line ends of a text file.
    pub(super) fn for_smtp(&self) -> Result<SinglePart, String> {
        let bytes = BASE64_STANDARD.decode(&self.content).ok();
        let encode = |bytes| Body::new_with_encoding(bytes, ContentTransferEncoding::Base64).ok();
        let body = bytes.and_then(encode).ok_or("an attachment is damaged")?;
        Ok(lettre::message::Attachment::new(self.filename.clone()).body(body, self.check()?))
    }
}
