//! A file as a field of a typed form.

use std::time::Duration;

use gangway_core::brand::Brand;
use gangway_core::{async_trait, sql};
use gangway_web::Error;
use gangway_web::form::{Control, Field, FieldValue, FileStore, StoredFile};

use crate::files::Stored;
use crate::{Accept, FileError, FileId, Files};

/// A handler has at least this long to keep a file that its form gave it.
const TIME_LEFT: Duration = Duration::from_mins(5);

/// A new file is deleted within an hour, unless [`Files::replace`] keeps it.
impl FieldValue for FileId {
    const CONTROL: Control = Control::File;

    fn parse(text: &str, _: &Field, _: &Brand) -> Result<Self, String> {
        text.parse().map_err(|_| "Choose the file again.".to_owned())
    }

    fn show(&self, _: &Field, _: &Brand) -> String {
        self.to_string()
    }
}

#[async_trait]
impl FileStore for Files {
    fn max_bytes(&self) -> usize {
        self.max_bytes()
    }

    async fn take(
        &self,
        field: &Field,
        name: &str,
        bytes: Vec<u8>,
    ) -> Result<Result<String, String>, Error> {
        let accept = match field.is_picture {
            false => Accept::Any,
            #[cfg(feature = "pictures")]
            true => Accept::Pictures,
            #[cfg(not(feature = "pictures"))]
            true => return Err(Error::internal("a picture field needs the feature `pictures`")),
        };
        match self.receive(name, bytes, accept).await {
            Ok(received) => Ok(Ok(received.0.to_string())),
            Err(FileError::Refused(why)) => Ok(Err(why.to_string())),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn describe(&self, id: &str) -> Result<Option<StoredFile>, Error> {
        let Ok(id) = id.parse::<FileId>() else { return Ok(None) };
        let find = sql!(
            "SELECT * FROM files_uploads WHERE id = $1 AND (delete_at IS NULL OR delete_at > $2)",
            id,
            self.context.clock.after(TIME_LEFT)
        );
        let file: Option<Stored> = self.context.db.read().await?.optional(find).await?;
        Ok(file.map(|Stored { name, thumbnail_size, is_public, delete_at, .. }| StoredFile {
            id: id.to_string(),
            name,
            is_kept: delete_at.is_none(),
            is_picture: thumbnail_size.is_some(),
            thumbnail_url: (is_public && thumbnail_size.is_some()).then(|| id.thumbnail_url()),
        }))
    }
}
