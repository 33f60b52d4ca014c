//! The console pages that every table of a project needs: a list, a form, and a question before a
//! row is deleted. `gangway generate resource` writes the code that calls them.
//!
//! ```
//! use gangway_kernel::core::db::FromRow;
//! use gangway_kernel::core::sql;
//! use gangway_kernel::resource::{Resource, Search};
//! use gangway_kernel::web::console::{Frame, Screen};
//! use gangway_kernel::web::{Context, Error, Query, State};
//!
//! const LOAVES: Resource = Resource { one: "loaf", many: "loaves", path: "/admin/loaves" };
//!
//! #[derive(FromRow)]
//! struct Loaf {
//!     name: String,
//!     grams: i64,
//! }
//!
//! async fn list(
//!     State(context): State<Context>,
//!     frame: Frame,
//!     Query(search): Query<Search>,
//! ) -> Result<Screen, Error> {
//!     let rows = |before, count| {
//!         sql!("SELECT * FROM site_loaves WHERE id < $1 ORDER BY id DESC LIMIT $2", before, count)
//!     };
//!     let list = LOAVES.list::<Loaf>().column("Name", |it| it.name.clone());
//!     list.column("Grams", |it| it.grams).show(&context, &frame, search, rows).await
//! }
//! ```

mod cell;
mod list;

use std::ops::Deref;

use askama::Template;
use gangway_core::Id;
use gangway_core::db::{DbError, FromRow, Row};
use gangway_web::console::{Frame, Icon, Screen, Tone};
use gangway_web::{Fields, IntoResponse, Response, TypedForm};

pub use self::cell::Cell;
pub use self::list::{List, Search};

/// What a table's rows are called, and where the console shows them.
///
/// Its pages link to `{path}`, `{path}/new`, `{path}/{id}` and `{path}/{id}/delete`.
#[derive(Clone, Copy, Debug)]
pub struct Resource {
    /// One row, in the middle of a sentence, such as `class`.
    pub one: &'static str,
    /// Several, such as `classes`.
    pub many: &'static str,
    /// The path of the list, such as `/admin/classes`.
    pub path: &'static str,
}

/// A row with its `id` column. It dereferences to its other fields.
#[derive(Clone, Debug)]
pub struct Record<T> {
    /// Its key.
    pub id: Id,
    /// Private, so that it hides no field of `T` with this name.
    fields: T,
}

impl<T> Record<T> {
    /// Its other fields.
    pub fn into_fields(self) -> T {
        self.fields
    }
}

impl<T: FromRow> FromRow for Record<T> {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        Ok(Self { id: row.get("id")?, fields: T::from_row(row)? })
    }
}

impl<T> Deref for Record<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.fields
    }
}

#[derive(Template)]
#[template(path = "resource/delete.html")]
struct Question<'a> {
    resource: Resource,
    frame: &'a Frame,
    id: Id,
    name: &'a str,
}

impl Resource {
    /// A list with no columns yet.
    pub fn list<'a, T>(self) -> List<'a, T> {
        List::new(self)
    }

    /// The page with `form`, for the row `id` or for a new one. Its status is 422 if a field is
    /// wrong.
    pub fn form<T: Fields>(self, frame: &Frame, form: &TypedForm<T>, id: Option<Id>) -> Response {
        let page = |verb| self.page(frame, verb, &form.html("Save"));
        let screen = match id {
            Some(id) => {
                page("Edit").action("Delete", Icon::Ban, format!("{}/{id}/delete", self.path))
            }
            None => page("New"),
        };
        (form.status(), screen).into_response()
    }

    /// The page that asks before the row `id` is deleted. `name` tells which row it is, and may be
    /// empty. Its form posts to the same address.
    pub fn ask_to_delete(self, frame: &Frame, id: Id, name: &str) -> Screen {
        self.page(frame, "Delete", &Question { resource: self, frame, id, name })
    }

    /// Returns to the list, which then says what was done, as in "The class was saved."
    pub fn done(self, frame: &Frame, participle: &str) -> Response {
        frame.redirect(self.path, Tone::Good, format!("The {} was {participle}.", self.one))
    }

    /// Returns to the list, which then says `why` nothing was done.
    pub fn refuse(self, frame: &Frame, why: &str) -> Response {
        frame.redirect(self.path, Tone::Bad, why)
    }

    fn page(self, frame: &Frame, verb: &str, content: &impl Template) -> Screen {
        frame.page(format!("{verb} {}", self.one), content).parent(self.title(), self.path)
    }

    fn title(self) -> String {
        let mut letters = self.many.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }
}
