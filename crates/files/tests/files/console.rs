//! A form with a file in the console, where a gate stands before it.

use gangway_core::config::Env;
use gangway_files::{Audience, FileId, Files};
use gangway_kernel::Kernel;
use gangway_kernel::accounts::Accounts;
use gangway_kernel::project::TestSite;
use gangway_web::console::{self, Frame, Section, Tone};
use gangway_web::{Context, Error, Fields, Gate, IntoResponse, Parts, Permission, Response};
use gangway_web::{Role, Route, State, TypedForm, Upload};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::site::{Shop, client};

const EDIT: Permission = Permission::new("shop.edit", Role::Staff);

#[derive(Clone, Fields)]
struct Menu {
    title: String,
    file: FileId,
}

fn mount(parts: Parts, files: &Files, context: &Context) -> Parts {
    let routes = console::get("/admin/menu", EDIT, add).files(files).form();
    let raw = Route::post("/raw", Gate::Form, async |_: Upload| "Done").page().upload(1_000);
    let section = Section::new("Shop").routes((files.clone(), context.clone()), routes);
    parts.console(section).routes((), [raw])
}

async fn add(
    State((files, context)): State<(Files, Context)>,
    frame: Frame,
    mut form: TypedForm<Menu>,
) -> Result<Response, Error> {
    let Some(menu) = form.valid() else {
        return Ok((form.status(), frame.page("Menu", &form.html("Save"))).into_response());
    };
    let mut tx = context.db.write().await?;
    files.replace(&mut tx, None, menu.file, Audience::Anyone, None).await?;
    tx.commit().await?;
    Ok(frame.redirect("/admin", Tone::Good, format!("Saved {}.", menu.title)))
}

async fn start() -> TestSite {
    let kernel = Kernel::new().app(Accounts::new()).app(Shop { files: Default::default(), mount });
    TestSite::start_with(kernel, Env::new().with("MAX_UPLOADS", 1)).await
}

#[tokio::test]
async fn a_stranger_who_sends_slowly_takes_no_place_among_the_uploads() {
    let site = start().await;
    let mut owner = site.admin().await;
    let page = owner.get("/admin/menu").await;
    let (origin, host) = (page.url.origin().ascii_serialization(), page.url.authority());
    let stream = TcpStream::connect(("127.0.0.1", page.url.port().unwrap())).await.unwrap();
    let (mut stranger, mut line) = (BufReader::new(stream), String::new());
    let head = format!(
        "POST /admin/menu HTTP/1.1\r\nhost: {host}\r\norigin: {origin}\r\ncontent-length: 1000\r\n\
         content-type: multipart/form-data; boundary=b\r\nexpect: 100-continue\r\n\r\n"
    );
    stranger.write_all(head.as_bytes()).await.unwrap();
    stranger.read_line(&mut line).await.unwrap();
    assert_eq!(line, "HTTP/1.1 100 Continue\r\n");

    let form = page.form("Save").fill("title", "Lunch").attach("file", "a.txt", *b"Soup");
    assert!(owner.press(form).await.text.contains("Saved Lunch."));
}

#[tokio::test]
async fn someone_whose_session_has_ended_is_led_to_sign_in() {
    let site = start().await;
    let mut owner = site.admin().await;
    let page = owner.get("/admin/menu").await;
    owner.press(page.form("Sign out")).await;

    let form = page.form("Save").fill("title", "Lunch").attach("file", "a.txt", *b"Soup");
    let reply = owner.press(form).await;
    assert_eq!(reply.url.path(), "/sign-in", "{}", reply.text);
    assert!(reply.url.query_pairs().any(|(_, next)| next == "/admin/menu"), "{}", reply.url);
}

#[tokio::test]
async fn a_plain_form_that_is_sent_to_a_route_for_scripts_is_told_what_to_use() {
    let site = start().await;
    let url = site.visitor().get("/raw").await.url;
    let request = client().post(url.clone()).header("origin", url.origin().ascii_serialization());
    let reply = request.header("content-type", "multipart/form-data; boundary=b").send().await;
    assert!(reply.unwrap().text().await.unwrap().contains("Route::files"));
}
