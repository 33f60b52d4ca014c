//! Files that people upload. An app's row holds a [`FileId`], and the bytes live in a folder or an
//! S3 bucket.
//!
//! Storing has two steps, because bytes cannot join a transaction. [`Files::receive`] checks and
//! writes them, and [`Received::keep`] commits with the app's own row. What no transaction keeps is
//! deleted an hour later.
//!
//! ```
//! # use gangway_core::sql;
//! # use gangway_files::{Accept, Audience, Files};
//! # use gangway_web::{Context, Error};
//! async fn add_menu(files: &Files, context: &Context, bytes: Vec<u8>) -> Result<String, Error> {
//!     let received = files.receive("menu.pdf", bytes, Accept::Any).await?;
//!     let mut tx = context.db.write().await?;
//!     let menu = received.keep(&mut tx, Audience::Anyone, None).await?;
//!     tx.execute(sql!("INSERT INTO shop_menus (file) VALUES ($1)", menu)).await?;
//!     tx.commit().await?;
//!     Ok(menu.url())
//! }
//! ```
//!
//! In a [typed form](gangway_web::form), a file is a field of the type [`FileId`]. The form
//! receives it, and [`Files::replace`] keeps it.
//!
//! An app adds [`KEYS`] and [`MIGRATIONS`] to its own, reads the [`Settings`], and calls
//! [`Files::mount`] in its `start`.
//!
//! A file's type comes from its content, never from its name or from what the browser claims. Only
//! a picture that we have drawn ourselves is shown in a page. Any other file is a download.
//!
//! | Cargo feature | Adds |
//! | --- | --- |
//! | `pictures` | Thumbnails. JPEG, PNG and WebP files are drawn again, upright and without their metadata, which often says where a photo was taken. |
//! | `s3` | `FILES_S3_URL`, for any S3-compatible store |

#![warn(missing_docs)]

mod blobs;
mod content;
mod field;
mod files;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod id;
mod serve;
mod settings;
mod upkeep;

use gangway_core::db::Migrations;

pub use self::content::{Accept, Refusal};
pub use self::files::{Audience, FileError, Files, Received};
pub use self::id::{FileId, InvalidFileId};
pub use self::settings::{KEYS, Settings};

/// The table of files. Add it to the app's migrations.
pub const MIGRATIONS: Migrations =
    Migrations::new("files", &[include_str!("../migrations/001_files.sql")]);
