//! The table `site_samples`, and its pages in the console at `/admin/samples`.

use gangway_kernel::core::db::{DbError, FromRow, ReadTx, WriteTx};
use gangway_kernel::core::{Date, Id, Timestamp, ledger, sql};
use gangway_kernel::files::{Audience, FileId};
use gangway_kernel::pay::Money;
use gangway_kernel::resource::{Cell, Resource, Search};
use gangway_kernel::web::console::{self, Frame, Icon, Screen, Section};
use gangway_kernel::web::{Error, Fields, Parts, Path, Permission, Query, Response, Role};
use gangway_kernel::web::{State, TypedForm};

use crate::app::Site;

/// A row, and the form that edits it. A new field needs a migration, and a place in `store`.
#[derive(Clone, Fields, FromRow)]
pub struct Sample {
    pub title: String,
    #[field(long)]
    pub about: Option<String>,
    pub seats: i64,
    pub weight: f64,
    pub is_open: bool,
    pub starts_at: Timestamp,
    pub ends_on: Option<Date>,
    pub price: Money,
    /// Anyone who is given its address can read it.
    pub plan: Option<FileId>,
    /// Anyone who is given its address can read it.
    #[field(picture)]
    pub picture: FileId,
}

pub async fn find(tx: &mut ReadTx, id: Id) -> Result<Option<Sample>, DbError> {
    tx.optional(sql!("SELECT * FROM site_samples WHERE id = $1", id)).await
}

/// Adds the row, or replaces the one that has this id.
async fn store(tx: &mut WriteTx, id: Id, row: &Sample) -> Result<(), DbError> {
    let statement = sql!(
        "INSERT INTO site_samples (id, title, about, seats, weight, is_open, starts_at,
             ends_on, price, plan, picture)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
         ON CONFLICT (id) DO UPDATE
         SET title = $2, about = $3, seats = $4, weight = $5, is_open = $6, starts_at = $7,
             ends_on = $8, price = $9, plan = $10, picture = $11",
        id,
        row.title,
        row.about,
        row.seats,
        row.weight,
        row.is_open,
        row.starts_at,
        row.ends_on,
        row.price,
        row.plan,
        row.picture,
    );
    tx.execute(statement).await.map(drop)
}

const PAGES: Resource = Resource { one: "sample", many: "samples", path: "/admin/samples" };
const MANAGE: Permission = Permission::new("site.samples", Role::Admin);

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let routes = [
        console::get("/admin/samples", MANAGE, list),
        console::get("/admin/samples/{id}/delete", MANAGE, ask_to_delete),
        console::post("/admin/samples/{id}/delete", MANAGE, delete),
    ];
    let forms = [
        console::get("/admin/samples/new", MANAGE, create).files(&site.files).form(),
        console::get("/admin/samples/{id}", MANAGE, edit).files(&site.files).form(),
    ];
    let section = Section::new("Site").link("Samples", Icon::List, PAGES.path, MANAGE);
    parts.console(section.routes(site.clone(), forms.into_iter().flatten().chain(routes)))
}

async fn list(
    State(site): State<Site>,
    frame: Frame,
    Query(search): Query<Search>,
) -> Result<Screen, Error> {
    let rows = |before, count| {
        sql!("SELECT * FROM site_samples WHERE id < $1 ORDER BY id DESC LIMIT $2", before, count)
    };
    let list = PAGES
        .list::<Sample>()
        .column("Title", |row| row.title.clone())
        .column("About", |row| row.about.clone())
        .column("Seats", |row| row.seats)
        .column("Weight", |row| row.weight)
        .column("Is open", |row| row.is_open)
        .column("Starts at", |row| row.starts_at)
        .column("Ends on", |row| row.ends_on)
        .column("Price", |row| row.price)
        .column("Plan", |row| row.plan)
        .column("Picture", |row| Cell::picture(row.picture));
    list.show(&site.context, &frame, search, rows).await
}

async fn create(
    State(site): State<Site>,
    frame: Frame,
    mut form: TypedForm<Sample>,
) -> Result<Response, Error> {
    let Some(new) = form.valid() else { return Ok(PAGES.form(&frame, &form, None)) };
    let id = Id::generate(&site.context.clock, &site.context.random);
    let mut tx = site.context.db.write().await?;
    site.files.replace(&mut tx, None, new.plan, Audience::Anyone, None).await?;
    site.files.replace(&mut tx, None, new.picture, Audience::Anyone, None).await?;
    store(&mut tx, id, &new).await?;
    commit(&site, &frame, tx, ledger::Event::new("site.sample.created", id)).await?;
    Ok(PAGES.done(&frame, "created"))
}

async fn edit(
    State(site): State<Site>,
    frame: Frame,
    Path(id): Path<Id>,
    mut form: TypedForm<Sample>,
) -> Result<Response, Error> {
    let shown = find(&mut site.context.db.read().await?, id).await?;
    form.edit(shown.ok_or_else(Error::not_found)?).await?;
    let Some(new) = form.valid() else { return Ok(PAGES.form(&frame, &form, Some(id))) };
    let mut tx = site.context.db.write().await?;
    // Someone else may have changed or deleted it since it was read.
    let old = find(&mut tx, id).await?.ok_or_else(Error::not_found)?;
    site.files.replace(&mut tx, old.plan, new.plan, Audience::Anyone, None).await?;
    site.files.replace(&mut tx, old.picture, new.picture, Audience::Anyone, None).await?;
    store(&mut tx, id, &new).await?;
    commit(&site, &frame, tx, ledger::Event::new("site.sample.edited", id)).await?;
    Ok(PAGES.done(&frame, "saved"))
}

async fn ask_to_delete(
    State(site): State<Site>,
    frame: Frame,
    Path(id): Path<Id>,
) -> Result<Screen, Error> {
    let row = find(&mut site.context.db.read().await?, id).await?.ok_or_else(Error::not_found)?;
    Ok(PAGES.ask_to_delete(&frame, id, &row.title))
}

async fn delete(
    State(site): State<Site>,
    frame: Frame,
    Path(id): Path<Id>,
) -> Result<Response, Error> {
    let mut tx = site.context.db.write().await?;
    let old = find(&mut tx, id).await?.ok_or_else(Error::not_found)?;
    site.files.replace(&mut tx, old.plan, None, Audience::Anyone, None).await?;
    site.files.replace(&mut tx, old.picture, None, Audience::Anyone, None).await?;
    tx.execute(sql!("DELETE FROM site_samples WHERE id = $1", id)).await?;
    commit(&site, &frame, tx, ledger::Event::new("site.sample.deleted", id)).await?;
    Ok(PAGES.done(&frame, "deleted"))
}

/// Commits a change together with its entry in the ledger, which names who made it.
async fn commit(
    site: &Site,
    frame: &Frame,
    mut tx: WriteTx,
    event: ledger::Event,
) -> Result<(), DbError> {
    site.context.ledger.append(&mut tx, event.with("actor", frame.viewer.id)).await?;
    tx.commit().await
}

#[cfg(test)]
mod tests {
    use gangway_kernel::project::{PICTURE, TestSite};
    use gangway_kernel::web::Role;

    #[tokio::test]
    async fn only_an_admin_creates_edits_and_deletes_one() {
        let site = TestSite::start(crate::kernel()).await;
        let mut bo = site.sign_in("bo@example.com", Role::Customer).await;
        assert_eq!(bo.get("/admin/samples/new").await.status, 403);
        let mut admin = site.admin().await;

        let form = admin
            .get("/admin/samples/new")
            .await
            .form("Save")
            .fill("title", "Example")
            .fill("about", "An example.")
            .fill("seats", "12")
            .fill("weight", "1.5")
            .tick("is_open", true)
            .fill("starts_at", "2100-03-01T18:00")
            .fill("ends_on", "2100-03-01")
            .fill("price", "25")
            .attach("plan", "a.png", PICTURE)
            .attach("picture", "a.png", PICTURE);
        let list = admin.press(form).await;
        assert!(list.shows("The sample was created."), "{}", list.words());
        assert!(admin.get("/admin/samples?q=nothing").await.shows("No sample matches"));

        let row =
            list.links().into_iter().rfind(|link| link.starts_with("/admin/samples/")).unwrap();
        let page = admin.get(&row).await;
        assert!(admin.press(page.form("Save")).await.shows("The sample was saved."));

        let question = admin.click(&page, "Delete").await;
        assert!(admin.press(question.form("Delete")).await.shows("No samples yet"));
        let ledger = admin.get("/admin/ledger").await;
        for kind in ["created", "edited", "deleted"] {
            assert!(ledger.shows(&format!("site.sample.{kind}")));
        }
    }
}
