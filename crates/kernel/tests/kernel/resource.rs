//! A resource with a field of each type, as `gangway generate resource` writes it. A test of that
//! command checks that the two files in `resource/` are its output.

#[expect(unreachable_pub, reason = "it is written for a project, where that lint is off")]
mod samples;

use gangway_core::config::{Config, Env};
use gangway_core::db::Migrations;
use gangway_core::testing::TestDatabase;
use gangway_core::{Id, async_trait, sql, test_on_both_databases};
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::files::{self, Files};
use gangway_kernel::project::{PICTURE, PageForm, Reply, TestSite, Visitor};
use gangway_web::{App, Context, Fatal, Parts, Role};
use tempfile::TempDir;

const LIST: &str = "/admin/samples";

#[derive(Clone)]
pub(crate) struct Site {
    context: Context,
    files: Files,
}

struct Samples;

#[async_trait]
impl App for Samples {
    const NAME: &'static str = "site";
    type Settings = files::Settings;

    fn configure(&self, config: &mut Config) -> Option<files::Settings> {
        Some(files::Settings::read(config))
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![files::MIGRATIONS, Migrations::new("site", &[include_str!("resource/samples.sql")])]
    }

    async fn start(&self, settings: files::Settings, context: Context) -> Result<Parts, Fatal> {
        let site = Site { files: Files::new(settings, &context), context };
        Ok(samples::mount(&site, site.files.mount(Parts::new())))
    }
}

pub(crate) fn kernel() -> Kernel {
    Kernel::new().app(Accounts::new()).app(Samples)
}

async fn start(store: &TestDatabase) -> (TestSite, Visitor, TempDir) {
    let folder = TempDir::new().unwrap();
    let settings = Env::new().with("DATABASE_URL", store.url());
    let settings = settings.with("FILES_FOLDER", folder.path().display());
    let site = TestSite::start_with(kernel(), settings).await;
    let admin = site.admin().await;
    (site, admin, folder)
}

const TYPED: [(&str, &str); 7] = [
    ("title", "<b>Ältere</b> & 100%"),
    ("about", "One\ntwo"),
    ("seats", "-12"),
    ("weight", "1.5"),
    ("starts_at", "2030-03-01T18:00"),
    ("ends_on", "2030-04-02"),
    ("price", "12.50 USD"),
];

async fn filled_in(admin: &mut Visitor) -> PageForm {
    let form = admin.get("/admin/samples/new").await.form("Save");
    let form = TYPED.iter().fold(form, |form, (name, text)| form.fill(name, text));
    form.tick("is_open", true).attach("picture", "a.png", PICTURE)
}

#[tokio::test]
async fn a_form_that_was_left_open_undoes_no_later_change_unasked() {
    let store = TestDatabase::sqlite();
    let (_site, mut admin, _folder) = start(&store).await;
    let form = filled_in(&mut admin).await;
    let row = rows(&admin.press(form).await).remove(0);
    let [first, second] = [admin.get(&row).await, admin.get(&row).await].map(|it| it.form("Save"));
    admin.press(first.fill("price", "99").tick("is_open", false).fill("title", "Same")).await;

    let refused = admin.press(second.fill("seats", 7).fill("title", "Same")).await;

    assert_eq!((refused.status.as_u16(), refused.form("Save").value("seats")), (422, Some("7")));
    assert!(refused.shows("It is now “99.00”.") && refused.shows("It is now not ticked."));
    assert_eq!(refused.words().matches("It is now").count(), 2);
    assert!(admin.get(LIST).await.shows("-12 1.5 No"));
    let list = admin.press(refused.form("Save").fill("price", "99")).await;
    assert!(list.shows("7 1.5 Yes") && list.shows("99.00 USD"), "{}", list.words());
}

#[tokio::test]
async fn a_row_is_found_by_what_was_typed_and_a_broken_link_finds_none() {
    let store = TestDatabase::sqlite();
    let (_site, mut admin, _folder) = start(&store).await;
    let form = filled_in(&mut admin).await.fill("ends_on", "");
    let row = rows(&admin.press(form).await).remove(0);

    for (text, count) in [("12,50", 1), ("1,5", 1), ("2030-03-01+18:00", 1), ("2030-03-02", 0)] {
        assert_eq!(rows(&admin.get(&format!("{LIST}?q={text}")).await).len(), count, "{text}");
    }
    assert_eq!(admin.get(&row[..row.len() - 1]).await.status, 404);
}

/// The links to the rows of a list.
fn rows(list: &Reply) -> Vec<String> {
    let is_row = |link: &String| link.strip_prefix("/admin/samples/").is_some_and(|it| it != "new");
    list.links().into_iter().filter(is_row).collect()
}

test_on_both_databases! {
    async fn each_type_is_stored_listed_and_edited_and_its_files_go_with_it(store: TestDatabase) {
        let (site, mut admin, _folder) = start(&store).await;
        let form = filled_in(&mut admin).await.attach("plan", "plan.txt", "A plan");

        let refused = admin.press(form.fill("seats", "many")).await;
        assert_eq!((refused.status.as_u16(), refused.form("Save").value("seats")), (422, Some("many")));
        assert!(admin.get(LIST).await.shows("No samples yet"));
        let list = admin.press(refused.form("Save").fill("seats", -12)).await;

        let shown = "<b>Ältere</b> & 100% One two -12 1.5 Yes Fri 1 Mar 2030, 18:00 UTC 2030-04-02 12.50 USD Open";
        assert!(list.shows(shown), "{}", list.words());
        let plan = admin.click(&list, "Open").await;
        assert_eq!(plan.text, "A plan");
        let (row, first_picture) = (rows(&list).remove(0), list.pictures().pop().unwrap());

        let page = admin.get(&row).await;
        let form = page.form("Save").fill("about", "").tick("is_open", false);
        let list = admin.press(form.attach("picture", "b.png", PICTURE)).await;

        assert!(list.shows("& 100% -12 1.5 No Fri 1 Mar 2030, 18:00 UTC 2030-04-02 12.50 USD Open"));
        let second_picture = list.pictures().pop().unwrap();
        assert_eq!(admin.get(&first_picture).await.status, 404);
        assert_eq!(admin.get(&second_picture).await.status, 200);

        let mut staff = site.sign_in("bo@example.com", Role::Staff).await;
        assert_eq!(staff.get(&format!("{row}/delete")).await.status, 403);
        let question = admin.click(&page, "Delete").await;
        assert!(admin.press(question.form("Delete")).await.shows("The sample was deleted."));
        for gone in [&row, &second_picture, plan.url.path()] {
            assert_eq!(admin.get(gone).await.status, 404, "{gone}");
        }
        assert_eq!(admin.press(page.form("Save")).await.status, 404);

        let entries = sql!("SELECT kind FROM core_ledger WHERE subject = $1 ORDER BY seq", row[15..]);
        let kinds: Vec<String> = site.context().db.read().await.unwrap().all(entries).await.unwrap();
        assert_eq!(kinds, ["site.sample.created", "site.sample.edited", "site.sample.deleted"]);
    }

    async fn a_list_is_paged_and_a_search_reaches_every_row(store: TestDatabase) {
        let (site, mut admin, _folder) = start(&store).await;
        let form = filled_in(&mut admin).await;
        let oldest = rows(&admin.press(form).await).remove(0);
        let Context { db, clock, random, .. } = site.context();
        let mut tx = db.write().await.unwrap();
        for number in 1..=600 {
            let copy = sql!(
                "INSERT INTO site_samples (id, title, seats, weight, is_open, starts_at, price, picture)
                 SELECT $1, $2, 1, weight, 0, 0, '1.00 EUR', picture FROM site_samples WHERE id = $3",
                Id::generate(clock, random),
                if number % 10 == 0 { "Tenth" } else { "Other" },
                oldest[15..],
            );
            tx.execute(copy).await.unwrap();
        }
        tx.commit().await.unwrap();

        let list = admin.get(LIST).await;
        let first = admin.press(list.form("Find").fill("q", "TENTH")).await;
        let second = admin.click(&first, "Next page").await;
        assert_eq!([&list, &first, &second].map(|page| rows(page).len()), [50, 50, 10]);
        assert!(rows(&first).last() > rows(&second).first() && !second.shows("Next page"));
        assert!(rows(&list).last() > rows(&admin.click(&list, "Next page").await).first());

        for query in ["ältere", " ALTERE  two", "A\u{308}ltere", "%", "mar 2030", "12.50", &oldest[15..]] {
            let found = admin.press(list.form("Find").fill("q", query)).await;
            assert_eq!(rows(&found), [&*oldest], "{query}");
        }
        assert!(admin.get("/admin/samples?q=tenth+_").await.shows("No sample matches"));
    }
}
