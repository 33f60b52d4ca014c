//! `TestSite`: its admin, its clock, its mail, and the forms that its visitors press.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use gangway_core::config::{Config, Env};
use gangway_core::db::WriteTx;
use gangway_core::lease::Fence;
use gangway_core::mail::Email;
use gangway_core::outbox::Intent;
use gangway_core::schedule::{Schedule, Task};
use gangway_core::testing::TestDatabase;
use gangway_core::worker::{Job, LeasedWorker, Worker};
use gangway_core::{Timestamp, async_trait, test_on_both_databases};
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::project::{Reply, TestSite, Visitor};
use gangway_web::axum::body::Bytes;
use gangway_web::axum::http::{HeaderMap, Method, Uri};
use gangway_web::axum::response::Html;
use gangway_web::axum::{self, Router, routing};
use gangway_web::{App, Context, Fatal, Parts, Role};
use tokio::net::TcpListener;

const DAY: Duration = Duration::from_hours(24);

/// Counts the steps of two workers that each wait a week, and mails on the first of each month.
#[derive(Clone, Default)]
struct Calendar(Arc<AtomicU32>);

#[async_trait]
impl App for Calendar {
    const NAME: &'static str = "calendar";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), context: Context) -> Result<Parts, Fatal> {
        let (Context { db, clock, .. }, monthly) = (&context, Schedule::new("0 9 1 * *", "UTC"));
        Ok(Parts::new()
            .job(Job::local("local", self.clone()))
            .job(Job::leased("leased", context.lease("leased"), self.clone()))
            .job(Job::scheduled("digest", monthly.unwrap(), db, clock, Digest(context.clone()))))
    }
}

#[async_trait]
impl Worker for Calendar {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        self.0.fetch_add(1, SeqCst);
        Ok(7 * DAY)
    }
}

#[async_trait]
impl LeasedWorker for Calendar {
    async fn step(&mut self, _: &Fence) -> anyhow::Result<Duration> {
        Worker::step(self).await
    }
}

struct Digest(Context);

#[async_trait]
impl Task for Digest {
    async fn run(&self, tx: &mut WriteTx, _: Timestamp) -> anyhow::Result<()> {
        let mail = Email::new("bo@example.com".parse()?, "The monthly digest").paragraph("News");
        self.0.outbox.enqueue(tx, Intent::email(&mail)?).await?;
        Ok(())
    }
}

test_on_both_databases! {
    async fn workers_and_schedules_follow_the_clock(store: TestDatabase) {
        let (calendar, settings) = (Calendar::default(), Env::new().with("DATABASE_URL", store.url()));
        let site = TestSite::start_with(Kernel::new().app(calendar.clone()), settings).await;

        site.advance(40 * DAY).await;
        assert_eq!(site.mails_to("bo@example.com").await.len(), 1);
        assert_eq!(site.mail_about("bo@example.com", "digest").await.subject, "The monthly digest");

        let steps = calendar.0.load(SeqCst);
        site.advance(6 * DAY).await;
        assert_eq!(calendar.0.load(SeqCst), steps);
        site.advance(DAY).await;
        assert_eq!(calendar.0.load(SeqCst), steps + 2);
    }
}

#[tokio::test]
async fn a_timed_mail_comes_with_its_file_however_far_the_clock_moves_past_it() {
    let site = TestSite::start(Kernel::new().app(Accounts::new())).await;
    let Context { db, outbox, clock, .. } = site.context();
    let mail = Email::new("bo@example.com".parse().unwrap(), "Your ticket").paragraph("Here.");
    let mail = Intent::email(&mail.attach("ticket.txt", "text/plain", "Seat 7")).unwrap();
    let mut tx = db.write().await.unwrap();
    outbox.enqueue(&mut tx, mail.at(clock.after(2 * DAY))).await.unwrap();
    tx.commit().await.unwrap();

    site.advance(DAY).await;
    assert!(site.mails_to("bo@example.com").await.is_empty());
    site.advance(30 * DAY).await;

    let [mail] = &site.mails_to("bo@example.com").await[..] else { panic!("one mail is sent") };
    let [file] = &mail.attachments[..] else { panic!("it has one file") };
    assert_eq!((&*file.name, &file.bytes[..]), ("ticket.txt", &b"Seat 7"[..]));
}

#[tokio::test]
async fn users_have_their_roles_and_stay_signed_in_as_long_as_real_ones() {
    let site = TestSite::start(Kernel::new().app(Accounts::new())).await;
    let mut admin = site.admin().await;
    let mut bo = site.sign_in("bo@example.com", Role::Customer).await;

    site.advance(13 * DAY).await;
    assert!(admin.get("/admin/users").await.shows("bo@example.com"));
    assert_eq!(bo.get("/admin/users").await.status, 403);

    site.advance(15 * DAY).await;
    assert_eq!(admin.get("/admin").await.url.path(), "/sign-in");
    assert!(site.admin().await.get("/admin").await.shows("Overview"));
}

/// Serves `html`, and answers any other request with its method, address, media type and body.
async fn open(html: &'static str) -> (Visitor, Reply) {
    let echo = async |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let kind = headers.get("content-type").map_or("", |it| it.to_str().unwrap());
        let echo = format!("{method} {uri} {kind} {}", String::from_utf8_lossy(&body));
        kind.split_once("boundary=").map_or(echo.clone(), |(_, it)| echo.replace(it, "B"))
    };
    let page = routing::get(async move || Html(html)).post(echo);
    let router = Router::new().route("/a/page", page).fallback(echo);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut visitor = Visitor::new(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, router).into_future());
    let page = visitor.get("/a/page?from=1").await;
    (visitor, page)
}

const FORMS: &str = r#"
<form action="find?old=1"><input name=q value="a b"></form>
<form id=main method=POST>
  <input type=hidden name=id value="7&amp;&#233;"><input name=off value=1 disabled>
  <fieldset disabled><input name=inside value=1></fieldset>
  <input type=checkbox name=yes checked><input type=checkbox name=no value=1>
  <input type=radio name=size value=s checked><input type=radio name=size value=l>
  <select name=day><option disabled>Choose<option> Mon </option><option value=2>Tue</select>
  <select name=tags multiple><option selected>a<option>b<option>c</select>
  <textarea name=note>
one
&lt;two></textarea>
  <button type=button name=inert>Save nothing</button>
  <button name=do value=save><svg></svg> Save</button>
  <input type=submit name=do value="Save a copy" formaction="/copy">
  <button disabled>Publish</button>
</form>
<input form=main name=outside value=1><input name=stray value=1>
<form method=post action=/files enctype="multipart/form-data">
  <input name=title><input type=file name=one><input type=file name=none><button>Upload</button>
</form>
<form method=post action=/1><button aria-label=Remove></button></form>
<form method=post action=/2><button aria-label=Remove></button></form>
<p>Read <a href=/all>more of it</a>, or <a href="../more?a&amp;b"><b>more</b></a>.<script>no</script>
"#;

#[tokio::test]
async fn a_form_sends_what_a_browser_would() {
    let (mut bo, page) = open(FORMS).await;
    let urlencoded = "application/x-www-form-urlencoded id=7%26%C3%A9";

    assert_eq!(
        bo.press(page.form("Save")).await.text,
        format!(
            "POST /a/page?from=1 {urlencoded}&yes=on&size=s&day=Mon&tags=a\
             &note=one%0D%0A%3Ctwo%3E&do=save&outside=1"
        )
    );
    let copy = page.form("a copy").tick("yes", false).tick("no", true).fill("size", "l");
    assert_eq!(
        bo.press(copy.fill("day", 2).fill("tags", "c").fill("note", "")).await.text,
        format!(
            "POST /copy {urlencoded}&no=1&size=l&day=2&tags=a&tags=c&note=&do=Save+a+copy&outside=1"
        )
    );
    assert_eq!(bo.press(page.form_with("q")).await.text, "GET /a/find?q=a+b  ");
    assert!(bo.press(page.forms("Remove").remove(1)).await.text.starts_with("POST /2 "));
    assert!(page.forms("Publish").is_empty() && page.forms("nothing").is_empty());
    assert_eq!(bo.click(&page, "more").await.text, "GET /more?a&b  ");
    assert!(page.words().ends_with("Upload Read more of it, or more."), "{}", page.words());
}

#[tokio::test]
async fn a_file_is_sent_as_a_browser_would() {
    let (mut bo, page) = open(FORMS).await;

    let form = page.form("Upload").fill("title", "é").attach("one", "a\".txt", "x\n");

    let (part, file) =
        ("--B\r\nContent-Disposition: form-data;", "Content-Type: application/octet-stream");
    assert_eq!(
        bo.press(form).await.text,
        format!(
            "POST /files multipart/form-data; boundary=B {part} name=\"title\"\r\n\r\né\r\n\
             {part} name=\"one\"; filename=\"a%22.txt\"\r\n{file}\r\n\r\nx\n\r\n\
             {part} name=\"none\"; filename=\"\"\r\n{file}\r\n\r\n\r\n--B--\r\n"
        )
    );
}

#[tokio::test]
#[should_panic(expected = "the form has no field `titel`, only [\"title\", \"one\", \"none\"]")]
async fn a_misspelt_field_is_named() {
    _ = open(FORMS).await.1.form("Upload").fill("titel", "x");
}
