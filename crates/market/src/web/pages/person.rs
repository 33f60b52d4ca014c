//! A trader as a page shows them. The chain checks nothing in a profile's metadata, so only what is
//! safe to show is taken from it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gangway_core::urls;
use serde::Deserialize;
use url::Url;

use crate::protocol::text::is_base64;
use crate::protocol::wire::Raw;

const PICTURE_TYPES: [&str; 4] = ["png", "jpeg", "webp", "gif"];
const TINTS: u32 = 6;

pub(super) struct Person {
    pub(super) account: String,
    pub(super) name: String,
    pub(super) bio: Option<String>,
    /// A `data:` URL. In an `<img>`, an SVG can run no script and load nothing.
    pub(super) avatar: Option<String>,
    pub(super) website: Option<Url>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    short_bio: Option<Raw>,
    website_url: Option<Raw>,
    avatar_svg: Option<Raw>,
    avatar_data_uri: Option<Raw>,
}

impl Person {
    pub(super) fn new(account: &str, name: Option<&str>, metadata: Option<&Raw>) -> Self {
        let metadata: Metadata = metadata.and_then(Raw::parse).unwrap_or_default();
        let text = |value: Option<Raw>| value?.parse::<String>();
        let drawing = text(metadata.avatar_svg)
            .map(|svg| format!("data:image/svg+xml;base64,{}", STANDARD.encode(svg)));
        let website = text(metadata.website_url).and_then(|url| urls::parse_http(&url).ok());
        Self {
            account: account.to_owned(),
            name: name.filter(|name| !name.is_empty()).unwrap_or(account).to_owned(),
            bio: text(metadata.short_bio),
            avatar: drawing.or(text(metadata.avatar_data_uri).filter(|url| is_picture(url))),
            website,
        }
    }

    /// The letter and the colour to show when there is no avatar.
    pub(super) fn monogram(&self) -> (char, u32) {
        let initial = self.account.chars().next().unwrap_or('?');
        (initial, self.account.bytes().map(u32::from).sum::<u32>() % TINTS)
    }
}

fn is_picture(url: &str) -> bool {
    let parts = url.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
    parts.is_some_and(|(kind, data)| PICTURE_TYPES.contains(&kind) && is_base64(data))
}
