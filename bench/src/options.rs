//! The options that hold for every group of a run.

use std::path::PathBuf;
use std::sync::OnceLock;

/// How many times smaller a trial's data is.
const TRIAL_DIVISOR: u32 = 50;

static CHOSEN: OnceLock<Options> = OnceLock::new();

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Measure this `gangway`, and build no release
    #[arg(long, value_name = "PATH")]
    pub(crate) binary: Option<PathBuf>,
    /// The kernel's baseline [default: `pocketbase` on PATH]
    #[arg(long, value_name = "PATH")]
    pub(crate) pocketbase: Option<PathBuf>,
    /// Use little data and one short round, only to see that a group works
    #[arg(long)]
    pub(crate) trial: bool,
    #[arg(long, hide = true, default_value = "nginx")]
    pub(crate) nginx: PathBuf,
}

pub(crate) fn choose(options: Options) {
    CHOSEN.get_or_init(|| options);
}

pub(crate) fn options() -> &'static Options {
    CHOSEN.get().expect("`main` chooses them first")
}

/// `usual`, or much less in a trial.
pub(crate) fn size(usual: u32) -> u32 {
    if options().trial { usual.div_ceil(TRIAL_DIVISOR) } else { usual }
}
