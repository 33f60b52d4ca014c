//! `generate`: adds a piece to a project. It only creates files, and never rewrites an index that
//! was edited by hand.

mod field;
mod resource;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use gangway_kernel::project::{Index, Piece};

use self::resource::Resource;
use crate::name::Name;
use crate::tool;

/// The paths at which the kernel has a page or a probe, or keeps its own routes.
const KERNEL_PATHS: &str = "account admin api assets forgot-password health live metrics offline \
    ready register reset-password sign-in sign-out status v1 verify-email";

/// Add a resource, a page, a route, a worker or a migration to the project in this folder
#[derive(clap::Parser)]
pub(crate) enum Arguments {
    /// A table, with its migration, its pages in the console and a test
    Resource(resource::Arguments),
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
        Arguments::Resource(arguments) => {
            let resource = Resource::new(arguments)?;
            resource.check_against(root)?;
            let migration = (next_migration(root, &resource.many)?, resource.migration());
            let code = tool::formatted(root, resource.code()).await;
            let module = (Piece::Resource.file(&resource.many.module()), code);
            add(root, &[Piece::Migration, Piece::Resource], &[migration, module])
        }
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
            add(root, &[Piece::Page], &[module(Piece::Page, &name, code), template])
        }
        Arguments::Route { name } => {
            let code = include_str!("../forms/route.rs.in");
            add(root, &[Piece::Route], &[module(Piece::Route, &name, code)])
        }
        Arguments::Worker { name } => {
            let code = include_str!("../forms/worker.rs.in");
            add(root, &[Piece::Worker], &[module(Piece::Worker, &name, code)])
        }
        Arguments::Migration { name } => {
            let script = name.fill(include_str!("../forms/migration.sql.in"));
            add(root, &[Piece::Migration], &[(next_migration(root, &name)?, script)])
        }
        Arguments::Index => add(root, &Piece::ALL, &[]),
    }
}

fn next_migration(root: &Path, name: &Name) -> Result<String> {
    let number = Index::new(root, Piece::Migration).pieces()?.len() + 1;
    ensure!(number < 1_000, "a project has at most 999 migrations");
    Ok(Piece::Migration.file(&format!("{number:03}_{}", name.module())))
}

/// Makes every check before it writes anything. If a write fails, it removes the files that it has
/// made.
fn add(root: &Path, pieces: &[Piece], files: &[(String, String)]) -> Result<()> {
    let indexes: Vec<_> = pieces.iter().map(|&piece| Index::new(root, piece)).collect();
    for index in &indexes {
        index.pieces().and(index.listed())?;
    }
    for (path, _) in files {
        ensure!(root.join(path).symlink_metadata().is_err(), "{path} is there already");
    }
    let mut made = Vec::new();
    let written = write(root, &indexes, files, &mut made);
    if written.is_err() {
        made.iter().for_each(|file| _ = fs::remove_file(file));
        indexes.iter().for_each(|index| _ = index.write());
    }
    print!("{}", written?);
    Ok(())
}

/// Returns a line about each file.
fn write(
    root: &Path,
    indexes: &[Index<'_>],
    files: &[(String, String)],
    made: &mut Vec<PathBuf>,
) -> Result<String> {
    let mut report = String::new();
    for (path, text) in files {
        let whole = root.join(path);
        fs::create_dir_all(whole.parent().unwrap_or(root))
            .and_then(|()| File::create_new(&whole))
            .inspect(|_| made.push(whole))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
        report += &format!("created    {path}\n");
    }
    for index in indexes {
        let state = if index.write()? { "updated" } else { "unchanged" };
        report += &format!("{state:10} {}\n", index.file());
    }
    Ok(report)
}
