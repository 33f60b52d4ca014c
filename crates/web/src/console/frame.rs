//! One request's view of the console: who is looking, at which address, and when.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use askama::filters::Safe;
use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use gangway_core::brand::Brand;
use gangway_core::{Id, Tenant, Timestamp};
use url::form_urlencoded;

use super::{AsTimestamp, Badge, HOME, Icon, Link, Pager, Shell, Tabs, Time, Tone};
use crate::request::csrf::Tokens;
use crate::request::extract::from_pipeline;
use crate::{CsrfToken, Error, HostTenant, Page, Permission, Principal, Refused, Role};

const FLASH: &str = "console-flash";
const FLASH_LIFETIME: Duration = Duration::from_secs(60);
/// Keeps the cookie within what browsers take, whatever the characters are.
const MAX_FLASH_CHARS: usize = 400;
/// The query parameter that holds a list's cursor.
const AFTER: &str = "after";

/// The extractor that a console handler uses to render its page or to redirect.
#[derive(Clone)]
pub struct Frame {
    /// Who is looking.
    pub viewer: Principal,
    /// When the request came.
    pub now: Timestamp,
    pub(super) shell: Arc<Shell>,
    brand: Arc<Brand>,
    name: Option<String>,
    uri: Uri,
    token: CsrfToken,
    tokens: Tokens,
}

impl<S: Sync> FromRequestParts<S> for Frame {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let (shell, tokens): (Arc<Shell>, Tokens) = (from_pipeline(parts)?, from_pipeline(parts)?);
        let viewer = Principal::from_request_parts(parts, state).await?;
        let token = CsrfToken::from_request_parts(parts, state).await?;
        let name = shell.authenticator.name_of(&viewer).await?;
        Ok(Self {
            viewer,
            now: tokens.clock.now(),
            shell,
            brand: HostTenant::from_request_parts(parts, state).await?.brand,
            name,
            uri: parts.uri.clone(),
            token,
            tokens,
        })
    }
}

impl Frame {
    /// Puts the layout around `content`, under the heading `title`.
    pub fn page(&self, title: impl Display, content: &impl Template) -> Screen {
        Screen {
            frame: self.clone(),
            title: title.to_string(),
            content: content.render().map_err(Error::internal),
            about: None,
            badge: None,
            parent: None,
            action: None,
        }
    }

    /// Redirects the viewer to `path`, where the page shows `message` once. [`Tone::Bad`] says
    /// that the form was [`Refused`].
    pub fn redirect(&self, path: &str, tone: Tone, message: impl Display) -> Response {
        let Tokens { cookies, key, .. } = &self.tokens;
        let message: String = message.to_string().chars().take(MAX_FLASH_CHARS).collect();
        let left = cookies.set_signed(key, FLASH, &(tone, message), FLASH_LIFETIME);
        left.map(|()| ((tone == Tone::Bad).then_some(Refused), Redirect::to(path))).into_response()
    }

    /// What the console calls another user of the viewer's tenant, if that user still exists.
    ///
    /// # Errors
    /// If the authenticator cannot read its users.
    pub async fn name_of(&self, id: Id) -> Result<Option<String>, Error> {
        self.shell.authenticator.name_of(&Principal { id, ..self.viewer.clone() }).await
    }

    /// Whether to show the viewer a link or a button that needs `permission`.
    pub fn may(&self, permission: Permission) -> bool {
        permission.is_held_by(&self.viewer)
    }

    /// The hidden field that each form which posts must hold.
    pub fn csrf(&self) -> Safe<String> {
        self.token.field()
    }

    /// Formats `at` as "5 min ago" if it is within two days of now, and otherwise as a date.
    pub fn time(&self, at: impl AsTimestamp) -> Time {
        Time::seen_from(at.as_timestamp(), self.now)
    }

    /// Formats `at` as a date and a time in the site's time zone.
    pub fn local(&self, at: impl AsTimestamp) -> Time {
        Time::in_zone(at.as_timestamp(), &self.brand.time_zone)
    }

    /// Links to this list's first page and, if there is a `next`, to `?after=<next>`.
    pub fn pager(&self, next: Option<impl Display>) -> Pager {
        Pager {
            first: self.parameter(AFTER).map(|_| self.with_parameter(AFTER, "")),
            next: next.map(|next| self.with_parameter(AFTER, &next.to_string())),
        }
    }

    /// Cuts `rows` to a page of `size`, and links to the next page by the `key` of the last row.
    /// Pass up to `size + 1` rows: the extra row shows that there is a next page.
    pub fn paginate<T, K: Display>(
        &self,
        rows: &mut Vec<T>,
        size: u32,
        key: impl FnOnce(&T) -> K,
    ) -> Pager {
        let has_more = rows.len() > size as usize;
        rows.truncate(size as usize);
        self.pager(rows.last().filter(|_| has_more).map(key))
    }

    /// Links that each set the query parameter `name` to a value, given with its label. The first
    /// is current while the parameter is absent.
    pub fn tabs(&self, name: &str, choices: &[(&str, &str)]) -> Tabs {
        let chosen = self.parameter(name);
        let chosen = chosen.as_deref().or(choices.first().map(|(value, _)| *value));
        let tab = |&(value, label): &(&str, &str)| {
            (label.to_owned(), self.with_parameter(name, value), Some(value) == chosen)
        };
        Tabs { name: name.to_owned(), tabs: choices.iter().map(tab).collect() }
    }

    fn parameters(&self) -> form_urlencoded::Parse<'_> {
        form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes())
    }

    fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// This page's URL with one parameter changed. The cursor is dropped, since a new filter makes
    /// it meaningless.
    fn with_parameter(&self, name: &str, value: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(self.parameters().filter(|(key, _)| key != name && key != AFTER));
        query.extend_pairs([(name, value)].into_iter().filter(|_| !value.is_empty()));
        format!("{}?{}", self.uri.path(), query.finish()).trim_end_matches('?').to_owned()
    }

    fn take_flash(&self) -> Option<(Tone, String)> {
        let Tokens { cookies, key, .. } = &self.tokens;
        cookies.get_signed(key, FLASH).inspect(|_| cookies.clear(FLASH))
    }

    /// The link with the longest path that this page is at or below.
    fn current_path(&self) -> Option<&'static str> {
        let is_here = |path: &&str| match self.uri.path().strip_prefix(*path) {
            Some(rest) => rest.is_empty() || rest.starts_with('/') && *path != HOME,
            None => false,
        };
        self.shell.links.iter().map(|link| link.path).filter(is_here).max_by_key(|path| path.len())
    }
}

/// A console page that a handler can return.
#[must_use]
pub struct Screen {
    frame: Frame,
    title: String,
    content: Result<String, Error>,
    about: Option<String>,
    badge: Option<Badge>,
    parent: Option<(String, String)>,
    action: Option<(Icon, String, String)>,
}

impl Screen {
    /// A line under the heading.
    pub fn about(self, line: impl Display) -> Self {
        Self { about: Some(line.to_string()), ..self }
    }

    /// A state, beside the heading.
    pub fn badge(self, badge: Badge) -> Self {
        Self { badge: Some(badge), ..self }
    }

    /// A link back to the list that this page is an item of.
    pub fn parent(self, label: impl Display, path: impl Display) -> Self {
        Self { parent: Some((label.to_string(), path.to_string())), ..self }
    }

    /// A link that looks like a button, across from the heading.
    pub fn action(self, label: impl Display, icon: Icon, path: impl Display) -> Self {
        Self { action: Some((icon, label.to_string(), path.to_string())), ..self }
    }
}

#[derive(Template)]
#[template(path = "console/layout.html")]
struct Layout<'a> {
    screen: &'a Screen,
    shell: &'a Shell,
    content: &'a str,
    navigation: Vec<(&'static str, Vec<&'a Link>)>,
    current: Option<&'static str>,
    flash: Option<(Tone, String)>,
}

impl Layout<'_> {
    fn role(&self) -> String {
        let Principal { role, tenant, .. } = &self.screen.frame.viewer;
        let role = match role {
            Role::Customer => "Customer",
            Role::Staff => "Staff",
            Role::Admin => "Admin",
            Role::SuperAdmin => "Super admin",
        };
        if *tenant == Tenant::default() { role.to_owned() } else { format!("{role} of {tenant}") }
    }

    fn is_current(&self, link: &Link) -> bool {
        self.current == Some(link.path)
    }

    fn initial(&self) -> String {
        self.screen.frame.brand.name.chars().take(1).flat_map(char::to_uppercase).collect()
    }
}

impl IntoResponse for Screen {
    fn into_response(self) -> Response {
        let Frame { shell, viewer, .. } = &self.frame;
        let layout = self.content.as_deref().map_err(Error::clone).map(|content| Layout {
            screen: &self,
            shell,
            content,
            navigation: shell.navigation(viewer),
            current: self.frame.current_path(),
            flash: self.frame.take_flash(),
        });
        layout.map(Page).into_response()
    }
}
