//! What the operator may add to the content security policy and the permissions policy.
//!
//! Each item is parsed, so none can add a directive or a header, and none can allow every origin.

use std::fmt::{self, Display};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gangway_core::config::Config;
use gangway_core::settings;

use super::origins::{Origin, is_host_name};

settings! {
    pub const POLICY_KEYS;
    /// The origins that pages may put in a frame.
    CSP_EMBED_SOURCES: Vec<SourceOrigin>;
    /// The other origins that scripts may call.
    CSP_CONNECT_SOURCES: Vec<SourceOrigin>;
    /// The origins that may put these pages in a frame.
    CSP_FRAME_ANCESTORS: Vec<SourceOrigin>;
    /// Other origins, or folders or files on them, from which pages may load scripts.
    CSP_SCRIPT_SOURCES: Vec<Source>;
    /// The inline scripts that may run, each as sha256- and its hash in base64.
    CSP_SCRIPT_HASHES: Vec<ScriptHash>;
    /// Where else pages may load stylesheets from.
    CSP_STYLE_SOURCES: Vec<Source>;
    /// Where else pages may load fonts from.
    CSP_FONT_SOURCES: Vec<Source>;
    /// Where else pages may load images from.
    CSP_IMAGE_SOURCES: Vec<Source>;
    /// What pages may ask the browser for: camera, geolocation or microphone. Write
    /// camera=https://meet.example.com to let a frame from there ask too.
    PERMISSIONS_ALLOWED: Vec<Grant>;
}

/// All that the operator has listed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    embed: Vec<SourceOrigin>,
    connect: Vec<SourceOrigin>,
    frame_ancestors: Vec<SourceOrigin>,
    content: Content,
}

/// What a [closed](crate::Route::closed) page never gets.
#[derive(Clone, Debug, Default)]
struct Content {
    scripts: Vec<Source>,
    script_hashes: Vec<ScriptHash>,
    styles: Vec<Source>,
    fonts: Vec<Source>,
    images: Vec<Source>,
    grants: Vec<Grant>,
}

impl Policy {
    pub(crate) fn read(config: &mut Config) -> Self {
        Self {
            embed: CSP_EMBED_SOURCES.read(config).unwrap_or_default(),
            connect: CSP_CONNECT_SOURCES.read(config).unwrap_or_default(),
            frame_ancestors: CSP_FRAME_ANCESTORS.read(config).unwrap_or_default(),
            content: Content {
                scripts: CSP_SCRIPT_SOURCES.read(config).unwrap_or_default(),
                script_hashes: CSP_SCRIPT_HASHES.read(config).unwrap_or_default(),
                styles: CSP_STYLE_SOURCES.read(config).unwrap_or_default(),
                fonts: CSP_FONT_SOURCES.read(config).unwrap_or_default(),
                images: CSP_IMAGE_SOURCES.read(config).unwrap_or_default(),
                grants: PERMISSIONS_ALLOWED.read(config).unwrap_or_default(),
            },
        }
    }

    /// The policy of a page that loads nothing from another origin.
    pub(super) fn closed(&self) -> Self {
        Self { content: Content::default(), ..self.clone() }
    }

    pub(super) fn allows_framing(&self) -> bool {
        !self.frame_ancestors.is_empty()
    }

    /// The value of `Content-Security-Policy`, for pages at `origin` whose API is at `api`.
    pub(crate) fn content_security(&self, origin: &Origin, api: &Origin) -> String {
        let Content { scripts, script_hashes, styles, fonts, images, .. } = &self.content;
        // Older Safari does not count a same-origin WebSocket as 'self'.
        let mut own = format!(" {}", origin.socket());
        if api.host != origin.host {
            own += &format!(" {} {}", api.text, api.socket());
        }
        let mut directives = vec![
            "default-src 'self'".to_owned(),
            format!("connect-src 'self'{own}{}", spaced(&self.connect)),
            format!("img-src 'self' data:{}", spaced(images)),
        ];
        let opened = [
            ("script-src", spaced(scripts) + &spaced(script_hashes)),
            ("style-src", spaced(styles)),
            ("font-src", spaced(fonts)),
            ("frame-src", spaced(&self.embed)),
        ];
        let opened = opened.into_iter().filter(|(_, sources)| !sources.is_empty());
        directives.extend(opened.map(|(name, sources)| format!("{name} 'self'{sources}")));
        let ancestors = if self.allows_framing() {
            spaced(&self.frame_ancestors)
        } else {
            " 'none'".to_owned()
        };
        format!(
            "{}; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors{ancestors}",
            directives.join("; ")
        )
    }

    /// The value of `Permissions-Policy`.
    pub(crate) fn permissions(&self) -> String {
        let allow_list = |feature: Feature| {
            let grants = self.content.grants.iter().filter(|grant| grant.feature == feature);
            let frames =
                grants.clone().filter_map(|it| Some(format!(" \"{}\"", it.frame.as_ref()?)));
            let own = if grants.count() > 0 { "self" } else { "" };
            format!("{feature}=({own}{})", frames.collect::<String>())
        };
        Feature::ALL.map(allow_list).join(", ")
    }

    /// The value of `Cross-Origin-Opener-Policy`.
    ///
    /// A script can read any window of its own origin that it opens, unless the two differ in this
    /// header. So pages that run other people's scripts get another value than closed pages do.
    pub(super) fn opener(&self) -> &'static str {
        let Content { scripts, script_hashes, .. } = &self.content;
        let runs_only_ours = scripts.is_empty() && script_hashes.is_empty();
        if runs_only_ours { "same-origin" } else { "same-origin-allow-popups" }
    }
}

fn spaced(items: &[impl Display]) -> String {
    items.iter().map(|item| format!(" {item}")).collect()
}

/// An origin, optionally with `*.` before its host.
#[derive(Clone, Debug)]
struct SourceOrigin(String);

impl FromStr for SourceOrigin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches('/').to_ascii_lowercase();
        let is_socket = text.starts_with("ws");
        let plain = if is_socket { text.replacen("ws", "http", 1) } else { text.clone() };
        let plain = plain.replacen("://*.", "://any.", 1);
        let is_origin = plain
            .parse::<Origin>()
            .is_ok_and(|origin| origin.text == plain && is_host_name(&origin.host));
        is_origin.then_some(Self(text)).ok_or(
            "must be an https or wss origin such as https://*.example.com, with no path or :443",
        )
    }
}

impl Display for SourceOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An origin, a folder on it (ending in `/`) or one file.
#[derive(Clone, Debug)]
struct Source {
    origin: SourceOrigin,
    path: String,
}

impl FromStr for Source {
    type Err = &'static str;

    /// A query is dropped. Browsers ignore it here, and providers' snippets often have one.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const RULE: &str = "must be an https address such as https://cdn.example.com/lib/";
        let text = text.split(['?', '#']).next().unwrap_or_default();
        let (scheme, rest) = text.split_once("://").ok_or(RULE)?;
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-._~%@+".contains(&byte);
        let origin = format!("{scheme}://{host}").parse().ok();
        let origin = origin.filter(|_| path.bytes().all(is_plain)).ok_or(RULE)?;
        Ok(Self { origin, path: if path == "/" { "" } else { path }.to_owned() })
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin, self.path)
    }
}

#[derive(Clone, Debug)]
struct ScriptHash(String);

impl FromStr for ScriptHash {
    type Err = &'static str;

    /// It may be in quotes, as a browser's console prints it.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_matches('\'');
        let bits = |hash| Some(STANDARD.decode(hash).ok()?.len() * 8);
        let is_valid = text.split_once('-').is_some_and(|(name, hash)| {
            matches!(
                (name, bits(hash)),
                ("sha256", Some(256)) | ("sha384", Some(384)) | ("sha512", Some(512))
            )
        });
        is_valid.then(|| Self(text.to_owned())).ok_or("must be sha256- and the hash in base64")
    }
}

impl Display for ScriptHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.0)
    }
}

/// What a page may not ask the browser for, unless it is granted.
#[gangway_core::word_enum]
enum Feature {
    Camera,
    Geolocation,
    Microphone,
}

/// Lets our own pages use a feature, and with `frame`, the frames from that origin too.
#[derive(Clone, Debug)]
struct Grant {
    feature: Feature,
    frame: Option<SourceOrigin>,
}

impl FromStr for Grant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, frame) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let feature = name.to_ascii_lowercase().parse();
        Ok(Self {
            feature: feature.map_err(|_| "must be camera, geolocation or microphone")?,
            frame: frame.map(str::parse).transpose()?,
        })
    }
}
