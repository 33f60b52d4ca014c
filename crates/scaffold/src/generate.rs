//! `generate`: adds a piece to a project. It only creates files, and never rewrites an index that
//! was edited by hand.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use gangway_kernel::project::{Index, Piece};

use crate::name::Name;

/// The paths at which the kernel has a page or a probe, or keeps its own routes.
const KERNEL_PATHS: &str = "account admin api assets forgot-password health live metrics offline \
    ready register reset-password sign-in sign-out status v1 verify-email";

/// Add a page, a route, a worker or a migration to the project in this folder
#[derive(clap::Parser)]
pub(crate) enum Arguments {
    /// A page at /NAME, with its template and a test
    Page {
        /// Such as price-list
        name: Name,
        /// Only for those who are signed in
        #[arg(long)]
        signed_in: bool,
    },
    /// A JSON route at /api/NAME, with a test
    Route {
        /// Such as opening-hours
        name: Name,
    },
    /// Background work that one instance does at a time, with a test
    Worker {
        /// Such as send-reminders
        name: Name,
    },
    /// The next SQL migration
    Migration {
        /// Such as notes
        name: Name,
    },
    /// List the pieces again, after one was added, renamed or deleted by hand
    Index,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let root = &crate::project_root()?;
    let module = |piece: Piece, name: &Name, form| (piece.file(&name.module()), name.fill(form));
    match arguments {
        Arguments::Page { name, signed_in } => {
            let is_free = KERNEL_PATHS.split_whitespace().all(|path| path != name.dashed());
            ensure!(is_free, "the kernel serves /{}; choose another name", name.dashed());
            let code = if signed_in {
                include_str!("../forms/signed_in_page.rs.in")
            } else {
                include_str!("../forms/page.rs.in")
            };
            let html = name.fill(include_str!("../forms/page.html.in"));
            let template = (format!("templates/{}.html", name.module()), html);
            add(root, Piece::Page, &[module(Piece::Page, &name, code), template])
        }
        Arguments::Route { name } => {
            let code = include_str!("../forms/route.rs.in");
            add(root, Piece::Route, &[module(Piece::Route, &name, code)])
        }
        Arguments::Worker { name } => {
            let code = include_str!("../forms/worker.rs.in");
            add(root, Piece::Worker, &[module(Piece::Worker, &name, code)])
        }
        Arguments::Migration { name } => {
            let number = Index::new(root, Piece::Migration).pieces()?.len() + 1;
            ensure!(number < 1_000, "a project has at most 999 migrations");
            let file = Piece::Migration.file(&format!("{number:03}_{}", name.module()));
            let script = name.fill(include_str!("../forms/migration.sql.in"));
            add(root, Piece::Migration, &[(file, script)])
        }
        Arguments::Index => Piece::ALL.into_iter().try_for_each(|piece| add(root, piece, &[])),
    }
}

/// Makes every check before it writes anything.
fn add(root: &Path, piece: Piece, files: &[(String, String)]) -> Result<()> {
    let index = Index::new(root, piece);
    index.pieces().and(index.listed())?;
    for (path, _) in files {
        ensure!(root.join(path).symlink_metadata().is_err(), "{path} is there already");
    }
    for (path, text) in files {
        let whole = root.join(path);
        fs::create_dir_all(whole.parent().unwrap_or(root))
            .and_then(|()| File::create_new(&whole)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
        println!("created    {path}");
    }
    println!("{:10} {}", if index.write()? { "updated" } else { "unchanged" }, index.file());
    Ok(())
}
