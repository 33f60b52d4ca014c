//! Detects changes by polling, which works the same on every file system and with every editor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::time::sleep;
use walkdir::WalkDir;

const WATCHED: [&str; 7] =
    ["Cargo.toml", "assets", "build.rs", "env", "migrations", "src", "templates"];
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// When each file that a build or a start reads was last written.
#[derive(PartialEq)]
pub(super) struct Sources<'a> {
    root: &'a Path,
    written: BTreeMap<PathBuf, (SystemTime, u64)>,
}

impl<'a> Sources<'a> {
    pub(super) fn scan(root: &'a Path) -> Self {
        let walks =
            WATCHED.iter().flat_map(|path| WalkDir::new(root.join(path)).follow_links(true));
        let files = walks.flatten().filter(|it| it.file_type().is_file());
        let written = files.filter(|it| is_source(root, it.path())).filter_map(|file| {
            let metadata = file.metadata().ok()?;
            Some((file.into_path(), (metadata.modified().ok()?, metadata.len())))
        });
        Self { root, written: written.collect() }
    }

    /// Waits until the files differ from this scan, and have stopped changing.
    pub(super) async fn changed(&self) {
        let mut last = Self::scan(self.root);
        loop {
            sleep(POLL_INTERVAL).await;
            let now = Self::scan(self.root);
            if now == last && now != *self {
                return;
            }
            last = now;
        }
    }
}

fn is_source(root: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_editors = name.starts_with(['.', '#']) || name.ends_with('~');
    // The database lies beside the settings, and the site itself writes to it.
    let is_data =
        file.starts_with(root.join("env")) && !name.ends_with(".env") && !name.ends_with(".json");
    !is_editors && !is_data
}
