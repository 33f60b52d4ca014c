//! Decides what an uploaded file is, and whether to take it.

#[cfg(feature = "pictures")]
mod picture;

use std::path::Path;

use gangway_core::text::is_invisible;
use infer::MatcherType;

const UNKNOWN: &str = "application/octet-stream";
const MAX_NAME_CHARS: usize = 200;

/// Which files an app takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Accept {
    /// Any file that is not empty.
    Any,
    /// A JPEG, PNG, WebP or GIF picture.
    #[cfg(feature = "pictures")]
    Pictures,
}

/// Why a file was not taken. Its text is for the person who sent it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It has no bytes.
    #[error("This file is empty.")]
    Empty,
    /// It has more than this many bytes.
    #[error("This file is larger than {} MB.", .0 / 1_000_000)]
    TooLarge(usize),
    /// A picture was asked for.
    #[error("Choose a JPEG, PNG, WebP or GIF picture.")]
    NotAPicture,
    /// It starts as a picture does, but cannot be read.
    #[error("This picture is damaged.")]
    Damaged,
    /// It has more than this many megapixels.
    #[error("This picture has more than {0} megapixels.")]
    TooManyPixels(u64),
}

/// A file as it will be stored.
pub(crate) struct Content {
    pub name: String,
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
    pub thumbnail: Option<Vec<u8>>,
}

impl Content {
    /// Only a picture may have to wait, for others to be drawn.
    pub(crate) async fn of(name: &str, bytes: Vec<u8>, accept: Accept) -> Result<Self, Refusal> {
        let media_type = media_type(&bytes);
        let content = Self { name: tidy_name(name), media_type, bytes, thumbnail: None };
        #[cfg(feature = "pictures")]
        let content = picture::redraw(content).await?;
        match accept == Accept::Any || content.thumbnail.is_some() {
            true => Ok(content),
            false => Err(Refusal::NotAPicture),
        }
    }
}

/// Scripts, markup and XML can run in a browser, so they are served as plain bytes.
pub(crate) fn media_type(bytes: &[u8]) -> &'static str {
    let is_inert = |kind: &infer::Type| kind.matcher_type() != MatcherType::Text;
    infer::get(bytes).filter(is_inert).map_or(UNKNOWN, |it| it.mime_type())
}

/// The last part of a path, with nothing that could hide its real extension.
pub(crate) fn tidy_name(sent: &str) -> String {
    let is_shown =
        |&c: &char| !c.is_control() && !is_invisible(c) && !matches!(c, '\u{2028}' | '\u{2029}');
    let name: String =
        sent.rsplit(['/', '\\']).next().unwrap_or(sent).chars().filter(is_shown).collect();
    let path = Path::new(name.trim());
    let cut = |part: &std::ffi::OsStr, most| {
        part.to_string_lossy().chars().take(most).collect::<String>()
    };
    let stem = path.file_stem().map_or("file".to_owned(), |stem| cut(stem, MAX_NAME_CHARS));
    path.extension().map_or(stem.clone(), |extension| format!("{stem}.{}", cut(extension, 20)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_no_invisible_character() {
        assert_eq!(tidy_name("\u{feff}a\u{61c}b.e\u{2060}x\u{ad}e"), "ab.exe");
    }
}
