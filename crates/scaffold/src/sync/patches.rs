//! Finds out whether a project builds anything but the kernel that it pins. Cargo is asked, since a
//! patch can also lie in any `.cargo/config.toml` above the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::tool::{self, cargo, git};

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_members: Vec<String>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    /// `None` for a folder.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// A sentence for each patch to the kernel from `url`.
pub(super) async fn find(root: &Path, url: &str) -> Result<BTreeSet<String>> {
    let ask = ["metadata", "--quiet", "--format-version=1", "--filter-platform=host-tuple"];
    let metadata = tool::read(&mut cargo(root, &ask)).await?;
    let Metadata { packages, workspace_members } = serde_json::from_str(&metadata)?;
    let of_kernel =
        |it: &Package| it.name.starts_with("gangway-") && !workspace_members.contains(&it.id);
    let (pinned, mut patches) = (format!("git+{}", url.trim_end_matches('/')), BTreeSet::new());
    for Package { name, source, manifest_path, .. } in packages.into_iter().filter(of_kernel) {
        let folder = manifest_path.parent().unwrap_or(root);
        let is_pinned = |source: &str| {
            source.split('?').next().map(|it| it.trim_end_matches('/')) == Some(&pinned)
        };
        match source {
            Some(source) if is_pinned(&source) => {
                let status = ["status", "--porcelain", "--", "."];
                if !tool::read(&mut git(folder, &status)).await?.is_empty() {
                    patches.insert(format!("{name} was edited in {}", folder.display()));
                }
            }
            source => {
                let source = source.unwrap_or_else(|| folder.display().to_string());
                patches.insert(format!("{name} is patched, with {source}"));
            }
        }
    }
    Ok(patches)
}
