//! What a project that `gangway new` has made relies on: starting with a bare `cargo run`,
//! stand-ins for the providers that it has no keys for yet, its generated files, and a site for its
//! tests.
//!
//! ```
//! use gangway_kernel::Kernel;
//! use gangway_kernel::accounts::Accounts;
//! use gangway_kernel::project::TestSite;
//!
//! fn kernel() -> Kernel {
//!     Kernel::new().project().preset("ACCOUNTS_REGISTRATION", "true").app(Accounts::new())
//! }
//!
//! # #[tokio::main]
//! # async fn main() {
//! let site = TestSite::start(kernel()).await;
//! let page = site.sign_up("bo@example.com").await.get("/account").await;
//! assert!(page.text.contains("bo@example.com"));
//! # }
//! ```

mod index;
mod page_form;
mod providers;
mod reply;
mod test_site;
mod visitor;

use std::path::{Path, PathBuf};
use std::{env, fs};

pub use gangway_standins::{Attachment, Mail};

#[doc(hidden)]
pub use self::index::{Index, Piece};
pub use self::page_form::PageForm;
#[doc(hidden)]
pub use self::providers::Providers;
pub use self::reply::Reply;
pub use self::test_site::{PICTURE, TestSite, eventually};
pub use self::visitor::Visitor;
use crate::Kernel;

/// The line of a `Cargo.toml` that makes its folder a project.
const MARK: &str = "[package.metadata.gangway]";

/// The settings that a project runs with on its developer's computer.
pub const DEV_ENV_FILE: &str = "env/dev.env";

impl Kernel {
    /// Makes this a project's binary. Under `cargo run` its command defaults to `serve`, and its
    /// env file to [`DEV_ENV_FILE`]. With `APP_ENV=dev`, local stand-ins take its mail and its
    /// payments until it is given a provider. A release build has no stand-ins.
    pub fn project(self) -> Self {
        Self { is_project: true, ..self }
    }

    /// A setting that `init` writes into each new env file, and that a [`TestSite`] has.
    pub fn preset(mut self, key: &'static str, value: &'static str) -> Self {
        self.presets.push((key, value));
        self
    }

    /// The project's folder, if Cargo has started this process from it.
    pub(crate) fn cargo_project(&self) -> Option<PathBuf> {
        let folder = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR")?);
        (self.is_project && is_root(&folder)).then_some(folder)
    }
}

/// The folder of the project that the working directory lies in.
pub fn root() -> Option<PathBuf> {
    env::current_dir().ok()?.ancestors().find(|folder| is_root(folder)).map(Path::to_owned)
}

fn is_root(folder: &Path) -> bool {
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    manifest.lines().any(|line| line.trim_start().starts_with(MARK))
}

/// `migrations`, less those at the end that hold only comments. One that has been applied can never
/// be edited, so a new one must wait until it has been written.
///
/// ```
/// let all = &["CREATE TABLE site_notes (id TEXT);", "-- Nothing yet.\n"];
/// assert_eq!(gangway_kernel::project::written(all).len(), 1);
/// ```
pub fn written(migrations: &'static [&'static str]) -> &'static [&'static str] {
    let last = migrations.iter().rposition(|script| has_statement(script));
    &migrations[..last.map_or(0, |last| last + 1)]
}

/// Whether a migration holds more than comments.
#[doc(hidden)]
pub fn has_statement(script: &str) -> bool {
    let mut lines = script.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.any(|line| !line.is_empty() && !line.starts_with("--"))
}

/// A file of a project that a tool rewrites, after it has read and checked the earlier text.
#[doc(hidden)]
pub const SOURCE_FILE: gangway_core::file::Kind =
    gangway_core::file::Kind { name: "a project's file", is_private: false, recognizes: |_| true };
