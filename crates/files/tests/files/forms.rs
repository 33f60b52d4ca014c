//! Typed forms, with and without files, as a browser with no script sends them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use askama::Template;
use gangway_core::config::Env;
use gangway_core::testing::TestDatabase;
use gangway_core::{Date, TimeOfDay, Timestamp, sql, test_on_both_databases};
use gangway_files::{Audience, FileId, Files};
use gangway_kernel::pay::Money;
use gangway_web::axum::response::Redirect;
use gangway_web::{Context, Error, Fields, Form, Gate, IntoResponse, Page, Parts, Response};
use gangway_web::{CsrfToken, Route, State, TypedForm};
use image::{DynamicImage, ImageFormat};
use reqwest::header::{CONTENT_TYPE, COOKIE, LOCATION, ORIGIN, SET_COOKIE};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::pictures::encoded;
use crate::site::Site;

#[derive(Clone, Debug, PartialEq, Fields)]
struct Class {
    #[field(max = 20, check = is_polite)]
    title: String,
    #[field(long, hint = "What to bring")]
    about: Option<String>,
    starts_at: Timestamp,
    #[field(min = 1)]
    seats: u32,
    price: Money,
    hours: Option<f64>,
    last_day: Option<Date>,
    doors_open: Option<TimeOfDay>,
    #[field(choices = ["Easy", "Hard"])]
    level: Option<String>,
    is_open: bool,
    #[field(picture)]
    picture: Option<FileId>,
    notes: Option<FileId>,
}

fn is_polite(title: &str) -> Result<(), String> {
    if title.contains("!!") { Err("Do not shout.".to_owned()) } else { Ok(()) }
}

#[derive(Template)]
#[template(ext = "html", source = r#"<main>{{ form.html("Save") }}</main>"#)]
struct View {
    form: TypedForm<Class>,
}

/// Every version of one class.
type Saved = Arc<Mutex<Vec<Class>>>;

pub(crate) fn mount(parts: Parts, files: &Files, context: &Context) -> Parts {
    let plain = async |Form(fields): Form<BTreeMap<String, String>>| fields["word"].clone();
    let token = async |token: CsrfToken| format!(r#"<input name="csrf_token" value="{token}">"#);
    let state = (files.clone(), context.clone(), Saved::default());
    let versions = state.2.clone();
    let saved = move || std::future::ready(format!("{:?}", versions.lock().unwrap()));
    let others = [
        Route::get("/saved", Gate::Open, saved),
        Route::get("/plain", Gate::Form, token).page(),
        Route::post("/plain", Gate::Form, plain).page(),
    ];
    let class = Route::get("/class", Gate::Form, edit).files(files).form();
    parts.routes(state, class).routes((), others)
}

async fn edit(
    State((files, context, saved)): State<(Files, Context, Saved)>,
    mut form: TypedForm<Class>,
) -> Result<Response, Error> {
    let old = saved.lock().unwrap().last().cloned();
    if let Some(old) = old.clone() {
        form.edit(old).await?;
    }
    match form.valid() {
        Some(class) if class.starts_at < context.clock.now() => form.refuse("starts_at", "Past."),
        Some(class) => {
            let (picture, notes) = old.map(|old| (old.picture, old.notes)).unwrap_or_default();
            let mut tx = context.db.write().await?;
            files.replace(&mut tx, picture, class.picture, Audience::Anyone, None).await?;
            files.replace(&mut tx, notes, class.notes, Audience::Private, None).await?;
            tx.commit().await?;
            saved.lock().unwrap().push(class);
            return Ok(Redirect::to("/saved").into_response());
        }
        None => {}
    }
    Ok((form.status(), Page(View { form })).into_response())
}

const GOOD: [(&str, &str); 4] =
    [("title", "Yoga"), ("starts_at", "2027-03-01T18:00"), ("seats", "12"), ("price", "9")];

type Typed<'a> = &'a [(&'a str, &'a str)];
/// Each one's field, name and bytes.
type Chosen<'a> = &'a [(&'a str, &'a str, &'a [u8])];

struct Browser {
    site: Site,
    client: reqwest::Client,
    cookies: BTreeMap<String, String>,
    status: u16,
    page: String,
    /// A browser makes a new boundary for each request.
    requests: u32,
    _kept: (TestDatabase, TempDir),
}

impl Browser {
    async fn open(store: TestDatabase) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let brand = folder.path().join("customer.json");
        std::fs::write(&brand, r#"{"name": "Studio", "time_zone": "Europe/Berlin"}"#).unwrap();
        let env = Env::new().with("CUSTOMER_FILE", brand.display());
        let site = Site::start(&store, env.with("FILES_FOLDER", folder.path().display())).await;
        let client = reqwest::Client::builder().no_proxy();
        let client = client.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let (cookies, status, page, requests) = Default::default();
        let mut browser =
            Self { site, client, cookies, status, page, requests, _kept: (store, folder) };
        browser.get("/class").await;
        browser
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.site.running.public_origin())
    }

    fn cookie_header(&self) -> String {
        Vec::from_iter(self.cookies.iter().map(|(name, it)| format!("{name}={it}"))).join("; ")
    }

    async fn get(&mut self, path: &str) {
        self.follow(self.client.get(self.url(path))).await;
    }

    async fn follow(&mut self, mut request: reqwest::RequestBuilder) {
        loop {
            let response = request.header(COOKIE, self.cookie_header()).send().await.unwrap();
            for line in response.headers().get_all(SET_COOKIE) {
                let pair = line.to_str().unwrap().split(';').next().unwrap().split_once('=');
                self.cookies.extend(pair.map(|(name, value)| (name.into(), value.into())));
            }
            let Some(next) = response.headers().get(LOCATION) else {
                self.status = response.status().as_u16();
                self.page = response.text().await.unwrap();
                return;
            };
            request = self.client.get(self.url(next.to_str().unwrap()));
        }
    }

    async fn post(&mut self, path: &str, content_type: &str, body: Vec<u8>) {
        let request = self.client.post(self.url(path)).header(ORIGIN, self.url(""));
        self.follow(request.header(CONTENT_TYPE, content_type).body(body)).await;
    }

    /// The content type and the body of the page's form. Its files come before its token.
    fn encode(&mut self, typed: Typed<'_>, files: Chosen<'_>) -> (String, Vec<u8>) {
        self.requests += 1;
        let (boundary, mut body) = (format!("----Boundary{}", self.requests), Vec::new());
        let mut part = |disposition: String, bytes: &[u8]| {
            let head = format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}");
            body.extend([head.as_bytes(), b"\r\n\r\n", bytes, b"\r\n"].concat());
        };
        let unused = ["picture", "notes"].map(|field| (field, "", &b""[..]));
        let unused = unused.iter().filter(|it| files.iter().all(|file| file.0 != it.0));
        for (field, name, bytes) in files.iter().chain(unused) {
            let kind = "Content-Type: image/png";
            part(format!("name=\"{field}\"; filename=\"{name}\"\r\n{kind}"), bytes);
        }
        let hidden = ["csrf_token", "picture.received", "notes.received"];
        let hidden = hidden.into_iter().filter_map(|name| Some((name, self.value(name)?)));
        let fields = BTreeMap::from_iter(hidden.chain(GOOD).chain(typed.iter().copied()));
        for (name, text) in fields {
            part(format!("name=\"{name}\""), text.as_bytes());
        }
        body.extend(format!("--{boundary}--\r\n").bytes());
        (format!("multipart/form-data; boundary={boundary}"), body)
    }

    async fn save(&mut self, typed: Typed<'_>, files: Chosen<'_>) {
        let (content_type, body) = self.encode(typed, files);
        self.post("/class", &content_type, body).await;
    }

    /// Sends one field from a fresh page, and returns its problem, or else its saved value.
    async fn outcome(&mut self, name: &str, text: &str) -> String {
        self.get("/class").await;
        self.save(&[(name, text)], &[]).await;
        self.problem(name).unwrap_or_else(|| self.saved(name)).to_owned()
    }

    fn value(&self, name: &str) -> Option<&str> {
        let tag = between(&self.page, &format!(r#" name="{name}""#), ">")?;
        between(tag, r#"value=""#, "\"")
    }

    fn problem(&self, name: &str) -> Option<&str> {
        let notes = between(&self.page, &format!(r#"id="field-{name}-notes""#), "</div>")?;
        between(notes, r#""field-problem">"#, "</p>")
    }

    /// A field of the newest version, as `Debug` writes it.
    #[track_caller]
    fn saved(&self, name: &str) -> &str {
        let newest = self.page.rsplit_once("Class {").unwrap_or_else(|| panic!("{}", self.page)).1;
        between(newest, &format!(" {name}: "), ", ").unwrap()
    }

    async fn files_kept(&self) -> Vec<FileId> {
        let kept = sql!("SELECT id FROM files_uploads WHERE delete_at IS NULL ORDER BY name");
        self.site.running.context().db.read().await.unwrap().all(kept).await.unwrap()
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn png() -> Vec<u8> {
    encoded(&DynamicImage::new_rgb8(30, 20), ImageFormat::Png)
}

#[tokio::test]
async fn values_are_read_as_people_type_them_or_refused_with_the_reason() {
    const AMOUNT: &str = "Enter an amount in USD, such as 12.50.";
    const WHOLE: &str = "Enter a whole number, such as 12.";
    const TIME: &str = "Enter a date and a time, such as 2027-03-01 18:00.";
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    let mut wrong = Vec::new();
    let cases: &[(&str, &[&str], &str)] = &[
        ("title", &[" Yoga\u{a0}", "\u{feff}Yoga\u{200b}\r\n", "Yo\0ga"], r#""Yoga""#),
        ("title", &["Hot\r\nyoga", "Hot\tyoga"], r#""Hot yoga""#),
        ("title", &["", " \u{200b} "], "Fill in this field."),
        ("title", &["éééééééééééééééééééé!"], "Use at most 20 characters. This has 21."),
        ("title", &["Yoga!!"], "Do not shout."),
        ("about", &["a\r\n\r\n b\r\n", "a\r\r b"], r#"Some("a\n\n b")"#),
        ("about", &["", "\r\n"], "None"),
        ("seats", &["1200", " +1 200 ", "1,200", "1200.0", "１２００", "١٢٠٠"], "1200"),
        ("seats", &["twelve", "12.5", "1 2", "12,00,0", "1e3", "-", "."], WHOLE),
        ("seats", &["1.000"], "This can be read in two ways. Enter 1000 or 1."),
        ("seats", &["0", "-3", "−3"], "Enter 1 or more."),
        ("seats", &["4294967296", "99999999999999999999"], "This number is too large."),
        ("price", &["12.5", "12,50", "$12.50", "$ 12,5", "12.50 usd", "US$12.50"], "12.50 USD"),
        ("price", &["$1,250", "1.250,00", "1\u{202f}250", "1'250.00", "1250."], "1250.00 USD"),
        ("price", &["1,25,000", "USD 125000"], "125000.00 USD"),
        ("price", &["$.5", ",50"], "0.50 USD"),
        ("price", &["€12", "12 EUR", "free", "$", "1.2.3", "12 50", "1,2.5", "--1"], AMOUNT),
        ("price", &["1.250"], "This can be read in two ways. Enter 1250 or 1.25."),
        ("price", &["12.505"], "This has too many decimals. For thousands, enter 12505."),
        ("price", &["0.125"], "Use at most 2 decimals."),
        ("price", &["-$5", "$-5"], "Enter 0 or more."),
        ("price", &["99999999999999999999"], "This amount is too large."),
        ("hours", &["1.125", "1,1250", "1.125E0"], "Some(1.125)"),
        ("hours", &["1,250"], "This can be read in two ways. Enter 1250 or 1.25."),
        ("hours", &["NaN", "inf", "1e999"], "Enter a number, such as 12.5."),
        ("starts_at", &["2027-03-01T18:00:00", "2027-3-1 6 pm"], "2027-03-01T17:00:00Z"),
        ("starts_at", &["2027-07-01T18:00"], "2027-07-01T16:00:00Z"),
        // The second is how the form shows the first, so it changes nothing.
        ("starts_at", &["2027-05-01T18:00:30", "2027-05-01T18:00"], "2027-05-01T16:00:30Z"),
        ("starts_at", &["2027-10-31T02:30"], "2027-10-31T00:30:00Z"),
        (
            "starts_at",
            &["2027-03-28T02:30"],
            "The clocks in Europe/Berlin skip this time when they go forward. Choose another.",
        ),
        ("starts_at", &["2027-03-01", "2027-02-30T10:00", "0027-03-01T18:00"], TIME),
        ("starts_at", &["01/03/2027 18:00", "2027-03-01T18:00Z"], TIME),
        ("starts_at", &["2020-03-01T18:00"], "Past."),
        ("last_day", &["2027-03-01 "], "Some(2027-03-01)"),
        ("doors_open", &["17:30", "5:30 PM"], "Some(17:30:00)"),
        ("level", &["Hard"], r#"Some("Hard")"#),
        ("level", &["Harder"], "Choose one from the list."),
        ("is_open", &["on"], "true"),
        ("is_open", &["", "false"], "false"),
    ];
    for &(name, texts, expected) in cases {
        for text in texts {
            let outcome = browser.outcome(name, text).await;
            if outcome != expected {
                wrong.push(format!("{name} {text:?}: {outcome}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn every_problem_comes_back_at_once_with_what_was_typed() {
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    assert!(browser.status == 200 && !browser.page.contains("field-problem"));
    let mut body = url::form_urlencoded::Serializer::new(String::new());
    body.append_pair("csrf_token", browser.value("csrf_token").unwrap());
    body.extend_pairs([("title", "\"><b>"), ("about", "</textarea>"), ("seats", "a dozen")]);
    body.extend_pairs([("price", "12,50"), ("level", "Hard"), ("is_open", "on")]);
    let body = body.append_pair("notes", "notes.pdf").finish();
    browser.post("/class", "application/x-www-form-urlencoded", body.into()).await;

    assert_eq!(browser.status, 422);
    let names = ["title", "about", "starts_at", "seats", "price", "notes"];
    let wrong = Vec::from_iter(names.into_iter().filter(|it| browser.problem(it).is_some()));
    assert_eq!(wrong, ["starts_at", "seats", "notes"]);
    assert_eq!(["seats", "price"].map(|it| browser.value(it).unwrap()), ["a dozen", "12,50"]);
    let page = &browser.page;
    assert!(!page.contains("<b>") && page.matches("</textarea>").count() == 1);
    assert!(page.contains(r#"value="Hard" selected"#) && page.contains("checked> Is open"));
    assert_eq!(page.matches("autofocus").count(), 1);
}

#[tokio::test]
async fn a_file_that_is_refused_says_why_beside_its_field() {
    let mut huge = encoded(&DynamicImage::new_rgba8(1, 1), ImageFormat::Gif);
    huge[6..10].fill(0xff);
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    for (bytes, problem) in [
        (vec![1; 2_000_001], "This file is larger than 2 MB."),
        (vec![1; 9_000_000], "This file is larger than 2 MB."),
        (b"<svg onload='alert(1)'/>".into(), "Choose a JPEG, PNG, WebP or GIF picture."),
        (huge, "This picture has more than 64 megapixels."),
        (vec![], "This file is empty."),
    ] {
        browser.save(&[("title", "Kept")], &[("picture", "a.png", &bytes)]).await;
        assert_eq!((browser.status, browser.problem("picture")), (422, Some(problem)));
        assert_eq!(browser.value("title"), Some("Kept"));
    }
    let largest = vec![1; 2_000_000];
    let files = ["a", "b", "c", "notes"].map(|field| (field, "a.bin", &largest[..]));
    browser.save(&[], &files).await;
    assert!(browser.problem("notes").unwrap().contains("too large to send together"));
    browser.save(&[], &files[3..]).await;
    assert_eq!((browser.status, browser.files_kept().await.len()), (200, 1));
}

test_on_both_databases! {
    async fn a_file_outlasts_a_mistake_and_an_edit_until_it_is_replaced_or_removed(store: TestDatabase) {
        let mut browser = Browser::open(store).await;
        browser.save(&[("seats", "x")], &[("picture", "Süß; %221%22.png", &png())]).await;
        assert!(browser.page.contains("Süß; &#34;1&#34;.png"), "{}", browser.page);
        assert_eq!(browser.files_kept().await, []);
        browser.save(&[], &[]).await;
        let [first] = browser.files_kept().await[..] else { panic!("{}", browser.page) };
        assert_eq!(browser.site.get(&first.thumbnail_url()).await.status(), 200);

        browser.get("/class").await;
        assert!(browser.page.contains(&first.thumbnail_url()));
        let shown = ["starts_at", "price"].map(|name| browser.value(name).unwrap());
        assert_eq!(shown, ["2027-03-01T18:00", "9.00"]);
        browser.save(&[("title", "Pilates")], &[]).await;
        assert_eq!((browser.saved("title"), browser.files_kept().await), ("\"Pilates\"", vec![first]));

        browser.get("/class").await;
        browser.save(&[("picture.remove", &first.to_string())], &[("picture", "b.png", &png())]).await;
        let [second] = browser.files_kept().await[..] else { panic!("{}", browser.page) };
        assert_eq!(browser.site.get(&first.url()).await.status(), 404);

        browser.get("/class").await;
        browser.save(&[("picture.remove", &second.to_string())], &[]).await;
        assert_eq!((browser.saved("picture"), browser.files_kept().await), ("None", vec![]));
    }

    async fn a_form_with_a_file_acts_once_though_its_boundary_changes(store: TestDatabase) {
        let mut browser = Browser::open(store).await;
        let requests = [b"one", b"one", b"two"].map(|it| browser.encode(&[], &[("notes", "a", it)]));
        let mut versions = Vec::new();
        for (content_type, body) in requests {
            browser.post("/class", &content_type, body).await;
            versions.push(browser.page.matches("Class {").count());
        }
        assert_eq!(versions, [1, 1, 2]);
    }
}

#[tokio::test]
async fn only_a_file_that_waits_and_fits_can_be_named_in_place_of_an_upload() {
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    let published = browser.site.publish("theirs.png", &png()).await.to_string();
    browser.save(&[("seats", "x")], &[("notes", "a.txt", b"Words")]).await;
    let words = browser.value("notes.received").unwrap().to_owned();
    for id in [&published, &words, "nothing"] {
        browser.save(&[("picture.received", id)], &[]).await;
        assert_eq!(browser.problem("picture"), Some("Choose the file again."));
    }
    browser.site.clock.advance(Duration::from_mins(58));
    browser.save(&[], &[]).await;
    assert_eq!(browser.problem("notes"), Some("Choose the file again."));
}

#[tokio::test]
async fn a_stale_or_missing_token_stores_nothing_and_a_stale_page_keeps_its_text() {
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    browser.site.clock.advance(Duration::from_hours(25));
    browser.save(&[("title", "Kept")], &[("picture", "a.png", &png())]).await;
    assert_eq!((browser.status, browser.value("title")), (200, Some("Kept")));
    assert!(browser.page.contains("Choose your files again"));

    browser.save(&[("csrf_token", "")], &[("picture", "a.png", &png())]).await;
    assert_eq!(browser.status, 403);
    let mut tx = browser.site.running.context().db.read().await.unwrap();
    assert_eq!(tx.one::<u32>(sql!("SELECT COUNT(*) FROM files_uploads")).await.unwrap(), 0);
}

#[tokio::test]
async fn a_broken_or_endless_body_is_refused_and_any_form_may_be_multipart() {
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    let (kind, whole) = browser.encode(&[], &[]);
    let many = vec![("notes", "a", &b"a"[..]); 3_600];
    for ((content_type, body), status) in [
        ((kind.clone(), whole[..whole.len() - 6].to_vec()), 400),
        (("multipart/form-data".to_owned(), whole), 400),
        ((kind, b"------Boundary1\r\n\r\nNo name\r\n------Boundary1--".into()), 400),
        (browser.encode(&[], &[("notes", &"a".repeat(9_000), b"a")]), 400),
        (browser.encode(&[("about", &"é".repeat(50_000))], &[]), 413),
        (browser.encode(&[], &many), 413),
    ] {
        browser.post("/class", &content_type, body).await;
        assert_eq!(browser.status, status, "{}", browser.page);
    }
    browser.get("/plain").await;
    let (content_type, body) = browser.encode(&[("word", "Grüße")], &[]);
    browser.post("/plain", &content_type, body).await;
    assert_eq!(browser.page, "Grüße");
}

#[tokio::test]
async fn a_file_arrives_whole_wherever_the_network_cuts_the_body() {
    let mut browser = Browser::open(TestDatabase::sqlite()).await;
    let bytes = b"\r\n\r\n------Boundary\r\n--\0\xff------Boundary1\r\n";
    let (content_type, body) = browser.encode(&[], &[("notes", "a.bin", bytes)]);
    let (origin, cookies) = (browser.url(""), browser.cookie_header());
    let host = origin.strip_prefix("http://").unwrap();
    let mut request = format!(
        "POST /class HTTP/1.1\r\nhost: {host}\r\norigin: {origin}\r\ncookie: {cookies}\r\n\
         content-type: {content_type}\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n"
    )
    .into_bytes();
    request.extend(body.iter().flat_map(|&byte| [b'1', b'\r', b'\n', byte, b'\r', b'\n']));
    let (mut stream, mut response) = (TcpStream::connect(host).await.unwrap(), String::new());
    stream.write_all(&[&request[..], b"0\r\n\r\n"].concat()).await.unwrap();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 303"), "{response}");

    let file = browser.site.files.download(browser.files_kept().await[0]).await.unwrap();
    let file = gangway_web::axum::body::to_bytes(file.into_body(), usize::MAX).await.unwrap();
    assert_eq!(file, bytes[..]);
}
