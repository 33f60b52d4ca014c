//! The kernel's git repository.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use tempfile::TempDir;
use url::Url;

use crate::tool::{self, git};

/// A URL that Cargo can fetch, from a URL or a path.
pub(crate) fn locate(text: &str) -> Result<Url> {
    if !text.contains("://") {
        let why = "is not a folder, or a URL such as https://host/path or ssh://git@host/path";
        let path = Path::new(text).canonicalize().with_context(|| format!("{text} {why}"))?;
        return Url::from_file_path(path).map_err(|()| anyhow!("{text} {why}"));
    }
    let url = Url::parse(text).context("the kernel's URL is malformed")?;
    if !["https", "http", "ssh", "git", "file"].contains(&url.scheme()) {
        bail!("the kernel's URL must be https, http, ssh, git or file");
    }
    let why = "would be committed with Cargo.toml; give it to git's credential helper instead";
    ensure!(url.password().is_none(), "the password in the kernel's URL {why}");
    Ok(url)
}

/// A copy of its history, which is deleted when dropped.
pub(crate) struct Upstream {
    folder: TempDir,
    /// The last commit of its default branch.
    pub(crate) newest: String,
}

impl Upstream {
    pub(crate) async fn fetch(url: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let cloned = async {
            tool::run(&mut git(folder.path(), &["clone", "--bare", "--quiet", "--", url, "."]))
                .await?;
            tool::read(&mut git(folder.path(), &["rev-parse", "--verify", "HEAD"])).await
        };
        let newest = cloned.await.with_context(|| format!("cannot fetch the kernel from {url}"))?;
        Ok(Self { folder, newest })
    }

    /// A file, as of the newest commit.
    pub(crate) async fn file(&self, path: &str) -> Option<String> {
        self.ask(&["show", &format!("HEAD:{path}")]).await
    }

    /// The commit that `revision` names, if it has one.
    pub(crate) async fn commit(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        self.ask(&["rev-parse", "--verify", "--end-of-options", &commit]).await
    }

    /// A line for each commit that `to` has and `from` has not, oldest first.
    pub(crate) async fn commits(&self, from: &str, to: &str) -> Result<String> {
        let log = ["log", "--reverse", "--format=  %h %s", &format!("{from}..{to}")];
        tool::read(&mut git(self.folder.path(), &log)).await
    }

    async fn ask(&self, arguments: &[&str]) -> Option<String> {
        tool::read(git(self.folder.path(), arguments).stderr(Stdio::null())).await.ok()
    }
}
