//! Named runs of bytes, in a folder or a bucket. Each is written once, and never changes.

#[cfg(feature = "s3")]
mod s3;

use std::io::{ErrorKind, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use gangway_core::config::Secret;
use gangway_core::outbound::Outbound;
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use url::Url;

#[derive(Clone, Debug)]
pub(crate) enum Location {
    Folder(PathBuf),
    #[cfg(feature = "s3")]
    Bucket(Box<s3::Bucket>),
}

impl Location {
    #[cfg(feature = "s3")]
    pub(crate) fn bucket(url: &Url, region: String, id: String, secret: &Secret) -> Result<Self> {
        s3::Bucket::new(url, region, id, secret).map(|bucket| Self::Bucket(bucket.into()))
    }

    #[cfg(not(feature = "s3"))]
    pub(crate) fn bucket(_: &Url, _: String, _: String, _: &Secret) -> Result<Self> {
        anyhow::bail!("needs a build with the feature `s3` of gangway-kernel")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Blobs {
    pub location: Location,
    #[cfg_attr(not(feature = "s3"), expect(dead_code, reason = "only a bucket is called"))]
    pub outbound: Outbound,
}

impl Blobs {
    /// Returns once the bytes are durable.
    pub(crate) async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        match &self.location {
            Location::Folder(folder) => (write(folder, name, &bytes).await)
                .with_context(|| format!("cannot write in {}", folder.display())),
            #[cfg(feature = "s3")]
            Location::Bucket(bucket) => bucket.put(&self.outbound, name, bytes).await,
        }
    }

    /// Fails unless all of `range` exists.
    pub(crate) async fn read(&self, name: &str, range: Range<usize>) -> Result<Vec<u8>> {
        match &self.location {
            Location::Folder(folder) => {
                let path = folder.join(name);
                read(&path, range).await.with_context(|| format!("cannot read {}", path.display()))
            }
            #[cfg(feature = "s3")]
            Location::Bucket(bucket) => bucket.read(&self.outbound, name, range).await,
        }
    }

    /// Succeeds if there is no such blob.
    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        match &self.location {
            Location::Folder(folder) => match fs::remove_file(folder.join(name)).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                outcome => {
                    outcome.with_context(|| format!("cannot delete in {}", folder.display()))
                }
            },
            #[cfg(feature = "s3")]
            Location::Bucket(bucket) => bucket.delete(&self.outbound, name).await,
        }
    }
}

async fn write(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(folder).await?;
    let mut file = File::create_new(folder.join(name)).await?;
    file.write_all(bytes).await?;
    file.flush().await?;
    file.sync_all().await?;
    // Only Unix can wait for a folder's entries to reach the disk.
    if cfg!(unix) { File::open(folder).await?.sync_all().await } else { Ok(()) }
}

async fn read(path: &Path, range: Range<usize>) -> std::io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path).await?, vec![0; range.len()]);
    file.seek(SeekFrom::Start(range.start as u64)).await?;
    file.read_exact(&mut bytes).await.map(|_| bytes)
}
