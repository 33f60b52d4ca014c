//! A file as a field of a form.
//!
//! No page can put a file back in its input. So a good file is stored at once, and if another field
//! is wrong, the form that comes back names it in the hidden field `NAME.received`. Its id cannot
//! be guessed, and counts there only until an app keeps the file.

use std::collections::HashMap;

use gangway_core::async_trait;

use super::Field;
use super::entries::Entry;
use crate::Error;

/// Where a form's files go, for [`Route::files`](crate::Route::files). `files::Files` is one.
#[async_trait]
pub trait FileStore: Send + Sync + 'static {
    /// The most bytes in one file.
    fn max_bytes(&self) -> usize;

    /// Checks a file, and stores it until an app keeps it. Returns its id, or a sentence that tells
    /// the sender why `field` does not take it.
    ///
    /// # Errors
    /// If the store fails.
    async fn take(
        &self,
        field: &Field,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Result<String, String>, Error>;

    /// The file with this id, if it is kept or can still be. `id` may be any text.
    ///
    /// # Errors
    /// If the store fails.
    async fn describe(&self, id: &str) -> Result<Option<StoredFile>, Error>;
}

/// What a form shows of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredFile {
    /// The text of its field.
    pub id: String,
    /// What its sender called it.
    pub name: String,
    /// Whether an app has kept it.
    pub is_kept: bool,
    /// Whether it is a picture.
    pub is_picture: bool,
    /// Where a small copy of it is served, if one is.
    pub thumbnail_url: Option<String>,
}

/// The files of a multipart form, which the pipeline puts among the request's extensions.
#[derive(Clone, Default)]
pub(crate) struct SentFiles(pub(crate) Vec<SentFile>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SentFile {
    pub(crate) field: String,
    pub(crate) name: String,
    pub(crate) bytes: Result<Vec<u8>, Unread>,
}

/// Why the bytes of a file were dropped as they came.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unread {
    TooLarge,
    /// The files before it had used up the form's room.
    NoRoom,
}

/// `10 MB`.
pub(super) fn size_limit(store: &dyn FileStore) -> String {
    format!("{} MB", store.max_bytes() as f64 / 1e6)
}

impl Entry {
    /// Stores the file that was chosen, or else finds the one that came with an earlier try.
    pub(super) async fn receive(
        &mut self,
        sent: &HashMap<String, String>,
        mut files: Vec<SentFile>,
        store: &dyn FileStore,
    ) -> Result<(), Error> {
        let name = self.field.name;
        let text = |suffix| sent.get(&format!("{name}{suffix}")).filter(|text| !text.is_empty());
        self.removed = text(".remove").cloned().unwrap_or_default();
        if let Some(id) = text(".received") {
            self.wait_with(id, store).await?;
        }
        let taken = match files.pop() {
            // Without `enctype`, a browser sends only the file's name.
            None if text("").is_some() => Err("The form sent only this file's name.".to_owned()),
            None => return Ok(()),
            Some(_) if !files.is_empty() => Err("Choose only one file.".to_owned()),
            Some(SentFile { name, bytes, .. }) => match bytes {
                Ok(bytes) => store.take(&self.field, &name, bytes).await?,
                Err(Unread::TooLarge) => {
                    Err(format!("This file is larger than {}.", size_limit(store)))
                }
                Err(Unread::NoRoom) => {
                    Err("The files were too large to send together. Choose this one again.".into())
                }
            },
        };
        match taken {
            Ok(id) => self.wait_with(&id, store).await?,
            Err(problem) => self.problem = Some(problem),
        }
        Ok(())
    }

    /// Takes the file that the edited value has, unless another was sent.
    pub(super) async fn fall_back_on(
        &mut self,
        id: &str,
        store: &dyn FileStore,
    ) -> Result<(), Error> {
        if self.file.is_none() {
            self.hold(store.describe(id).await?);
        }
        Ok(())
    }

    /// Takes a file that waits to be kept. The id of a kept one is public, and proves nothing.
    async fn wait_with(&mut self, id: &str, store: &dyn FileStore) -> Result<(), Error> {
        let fits = |file: &StoredFile| !file.is_kept && (file.is_picture || !self.field.is_picture);
        let file = store.describe(id).await?.filter(fits);
        let is_lost = file.is_none() && self.removed != id;
        self.problem = is_lost.then(|| "Choose the file again.".to_owned());
        self.hold(file);
        Ok(())
    }

    fn hold(&mut self, file: Option<StoredFile>) {
        let id = file.as_ref().map(|file| file.id.clone());
        self.text = id.filter(|id| *id != self.removed).unwrap_or_default();
        self.file = file;
    }
}
