//! The operator's console at `/admin`. An app adds a [`Section`]: links for the navigation, the
//! routes behind them, and its part of the overview. A handler takes a [`Frame`], which puts the
//! layout around a template.
//!
//! The console is put together once every app has started, and only if one of them has an
//! [`Authenticator`]. Without one, no section's route exists.
//!
//! ```
//! use askama::Template;
//! use gangway_web::console::{self, Figure, Frame, Icon, Screen, Section, Summary};
//! use gangway_web::{Parts, Permission, Role};
//!
//! const VIEW: Permission = Permission::new("shop.view", Role::Staff);
//!
//! #[derive(Template)]
//! #[template(ext = "html", source = r#"<p class="card">{{ left }} loaves are left.</p>"#)]
//! struct Stock {
//!     left: u32,
//! }
//!
//! async fn stock(frame: Frame) -> Screen {
//!     frame.page("Stock", &Stock { left: 12 })
//! }
//!
//! let section = Section::new("Shop")
//!     .link("Stock", Icon::List, "/admin/shop/stock", VIEW)
//!     .routes((), [console::get("/admin/shop/stock", VIEW, stock)])
//!     .overview(VIEW, async |_| Ok(Summary::new().figure(Figure::new("Loaves", 12))));
//! let parts = Parts::new().console(section);
//! ```

mod chart;
mod frame;
mod icon;
mod overview;
mod parts;
mod theme;

use std::sync::Arc;

use axum::http::Method;
use futures_util::FutureExt;
pub use gangway_core::AsTimestamp;
use gangway_core::brand::Brand;
use gangway_core::config::Environment;

pub use self::chart::{Bars, Columns};
pub use self::frame::{Frame, Screen};
pub use self::icon::Icon;
use self::overview::Source;
pub use self::overview::{Figure, Summary};
pub use self::parts::{Badge, Pager, Tabs, Time, Tone, counted, grouped};
pub use self::theme::{accent_rule, style_url};
use crate::page::file;
use crate::permission::VIEW_CONSOLE;
use crate::{Authenticator, Cache, Gate, Permission, Principal, Route, RouteHandler, Service};

const HOME: &str = "/admin";

/// What one app adds to the console. Sections with the same title share a heading.
#[must_use]
pub struct Section {
    title: &'static str,
    links: Vec<Link>,
    routes: Vec<Route>,
    sources: Vec<Source>,
    serves_tenants: bool,
    is_last: bool,
}

struct Link {
    section: &'static str,
    label: &'static str,
    icon: Icon,
    path: &'static str,
    permission: Permission,
}

impl Section {
    /// An empty section, under this heading in the navigation and on the overview.
    pub fn new(title: &'static str) -> Self {
        let (links, routes, sources) = Default::default();
        Self { title, links, routes, sources, serves_tenants: false, is_last: false }
    }

    /// Puts it after the other sections, for pages that are seldom needed.
    pub fn last(self) -> Self {
        Self { is_last: true, ..self }
    }

    pub(crate) fn for_every_tenant(self) -> Self {
        let routes = self.routes.into_iter().map(Route::for_every_tenant).collect();
        Self { routes, serves_tenants: true, ..self }
    }

    /// Adds a link to the navigation of those who hold `permission`. It is marked as current on
    /// `path` and on the pages below it.
    pub fn link(
        mut self,
        label: &'static str,
        icon: Icon,
        path: &'static str,
        permission: Permission,
    ) -> Self {
        self.links.push(Link { section: self.title, label, icon, path, permission });
        self
    }

    /// Adds routes whose handlers take `State<S>`, and may take a [`Frame`]. See [`get`] and
    /// [`post`].
    pub fn routes<S>(mut self, state: S, routes: impl IntoIterator<Item = Route<S>>) -> Self
    where
        S: Clone + Send + Sync + 'static,
    {
        self.routes.extend(routes.into_iter().map(|route| route.with_state(state.clone())));
        self
    }

    /// Adds to the overview of those who hold `permission`. `read` runs for each view. If it fails
    /// or takes over 5 s, the overview says so and shows the rest.
    pub fn overview<F>(
        mut self,
        permission: Permission,
        read: impl Fn(Frame) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = anyhow::Result<Summary>> + Send + 'static,
    {
        let read = Box::new(move |frame| read(frame).boxed());
        self.sources.push(Source { section: self.title, permission, read });
        self
    }
}

/// A page of the console, for those who hold `permission`.
pub fn get<S, T>(path: &str, permission: Permission, handler: impl RouteHandler<T, S>) -> Route<S>
where
    S: Clone + Send + Sync + 'static,
{
    route(Method::GET, path, permission, handler)
}

/// A route that a console form posts to. The form must include [`Frame::csrf`].
pub fn post<S, T>(path: &str, permission: Permission, handler: impl RouteHandler<T, S>) -> Route<S>
where
    S: Clone + Send + Sync + 'static,
{
    route(Method::POST, path, permission, handler)
}

fn route<S: Clone + Send + Sync + 'static, T>(
    method: Method,
    path: &str,
    permission: Permission,
    handler: impl RouteHandler<T, S>,
) -> Route<S> {
    Route::new(method, path, Gate::Permission(permission), handler).page().service(Service::Admin)
}

/// What all of the console's pages share.
struct Shell {
    /// Shown on every page outside prod, so that no one mistakes a test site for the real one.
    environment_label: Option<&'static str>,
    style_url: String,
    authenticator: Arc<dyn Authenticator>,
    links: Vec<Link>,
    sources: Vec<Source>,
}

impl Shell {
    /// The links that `viewer` may follow, by section.
    fn navigation(&self, viewer: &Principal) -> Vec<(&'static str, Vec<&Link>)> {
        let links = self.links.iter().filter(|link| link.permission.is_held_by(viewer));
        by_section(links.map(|link| (link.section, link)))
    }
}

/// Sections keep the order in which each first appears.
fn by_section<T>(items: impl Iterator<Item = (&'static str, T)>) -> Vec<(&'static str, Vec<T>)> {
    let mut sections: Vec<(_, Vec<T>)> = Vec::new();
    for (title, item) in items {
        match sections.iter_mut().find(|(known, _)| *known == title) {
            Some((_, section)) => section.push(item),
            None => sections.push((title, vec![item])),
        }
    }
    sections
}

/// Every route of the console, from the sections of all apps.
pub(crate) fn mount(
    brand: &Arc<Brand>,
    environment: Environment,
    mut sections: Vec<Section>,
    authenticator: Arc<dyn Authenticator>,
) -> Vec<Route> {
    sections.sort_by_key(|section| section.is_last);
    let home = Section::new("")
        .link("Overview", Icon::Home, HOME, VIEW_CONSOLE)
        .routes((), [get(HOME, VIEW_CONSOLE, overview::page)]);
    let (mut links, mut routes, mut sources) = (Vec::new(), Vec::new(), Vec::new());
    for mut section in [home.for_every_tenant()].into_iter().chain(sections) {
        let of_links = section.links.iter_mut().map(|link| &mut link.permission);
        for permission in of_links.chain(section.sources.iter_mut().map(|it| &mut it.permission)) {
            permission.is_in_every_tenant &= section.serves_tenants;
        }
        links.extend(section.links);
        routes.extend(section.routes);
        sources.extend(section.sources);
    }
    let style = theme::stylesheet(brand);
    let style_url = style_url(brand);
    let style = file(&style_url, style).cache(Cache::Immutable).every_service().for_every_tenant();
    let is_prod = environment == Environment::Prod;
    let environment_label = (!is_prod).then(|| environment.as_str());
    let shell = Arc::new(Shell { environment_label, style_url, authenticator, links, sources });
    routes.into_iter().map(|route| route.with_extension(shell.clone())).chain([style]).collect()
}
