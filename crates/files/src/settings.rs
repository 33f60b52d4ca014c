//! Where files live, and how large they may be.

use std::path::{Path, PathBuf};

use gangway_core::config::{Config, Secret};
use gangway_core::db::DatabaseUrl;
use gangway_core::{settings, urls};
use url::Url;

use crate::blobs::Location;

settings! {
    pub const KEYS;
    /// The most megabytes in one uploaded file.
    FILES_MAX_MB: usize = 10, in 1..=100;
    /// The folder for uploaded files. By default it is beside the SQLite file. On PostgreSQL, name
    /// one that every instance shares, or use S3.
    pub(crate) FILES_FOLDER: PathBuf;
    /// A bucket to use in place of a folder, such as https://s3.example.com/BUCKET or
    /// https://BUCKET.s3.example.com. It needs the Cargo feature s3.
    FILES_S3_URL: Url, with urls::parse_secure;
    /// The bucket's region.
    FILES_S3_REGION: String = "us-east-1";
    /// The id of a key that may put, get and delete the bucket's objects.
    FILES_S3_ACCESS_KEY_ID: String;
    /// That key's secret.
    FILES_S3_SECRET_ACCESS_KEY: Secret;
}

/// The settings of [`Files`](crate::Files).
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) max_bytes: usize,
    /// `None` on PostgreSQL until the operator names one. No default is safe there: the working
    /// directory is not shared between instances, and a container loses it.
    pub(crate) location: Option<Location>,
}

impl Settings {
    /// Reads [`KEYS`], and records each fault in `config`.
    pub fn read(config: &mut Config) -> Self {
        let (folder, bucket) = (FILES_FOLDER.read(config), read_bucket(config));
        if folder.is_some() && FILES_S3_URL.is_set(config) {
            FILES_FOLDER.fault(config, format!("cannot be set together with {FILES_S3_URL}"));
        }
        let beside_database =
            DatabaseUrl::read(config).and_then(|url| url.file().map(Self::folder_for));
        Self {
            max_bytes: FILES_MAX_MB.read(config) * 1_000_000,
            location: bucket.or(folder.or(beside_database).map(Location::Folder)),
        }
    }

    /// The default folder for the SQLite file `database`: `store.files` for `store.db`.
    pub fn folder_for(database: &Path) -> PathBuf {
        database.with_extension("files")
    }
}

fn read_bucket(config: &mut Config) -> Option<Location> {
    let url = FILES_S3_URL.read(config)?;
    let region = FILES_S3_REGION.read(config);
    let (id, secret) =
        (FILES_S3_ACCESS_KEY_ID.require(config), FILES_S3_SECRET_ACCESS_KEY.require(config));
    Location::bucket(&url, region, id?, &secret?)
        .map_err(|why| FILES_S3_URL.fault(config, why))
        .ok()
}
