//! The commands for a project on the kernel. A project owns its templates, assets, settings and app
//! code; the kernel is a dependency, pinned to a git revision.

#![warn(missing_docs)]

mod dev;
mod generate;
mod name;
mod new;
#[path = "../../../starter/src/settings.rs"]
mod starter_settings;
mod sync;
mod tool;
mod upstream;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use gangway_kernel::{Kernel, project};

/// `kernel`, with `new`, `generate`, `dev` and `sync`.
pub fn with_commands(kernel: Kernel) -> Kernel {
    kernel
        .command("new", new::run)
        .command("generate", generate::run)
        .command("dev", dev::run)
        .command("sync", sync::run)
}

fn project_root() -> Result<PathBuf> {
    project::root().context(
        "this folder is not in a project: no Cargo.toml here or above has \
         [package.metadata.gangway]. `gangway new NAME` makes one",
    )
}
