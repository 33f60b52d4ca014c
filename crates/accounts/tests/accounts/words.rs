//! The catalogue: a site replaces words, or adds a language.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use gangway_accounts::Accounts;
use gangway_core::testing::TestDatabase;
use gangway_kernel::{Kernel, Launch};
use serde_json::json;

use crate::site::{self, PASSWORD, Site, text};

const BO: &str = "bo@example.com";

fn english() -> BTreeMap<String, String> {
    serde_json::from_str(include_str!("../../templates/words.json")).unwrap()
}

/// What is left of `text` without all that stands between the two marks.
fn outside(text: &str, open: char, close: char) -> String {
    text.split(open).map(|piece| piece.rsplit(close).next().unwrap()).collect()
}

/// The text of every source file under `folder`, with each string on one line.
fn sources(folder: &Path) -> String {
    let read = |path: &Path| match path.is_dir() {
        true => sources(path),
        false => fs::read_to_string(path).unwrap().split("\\\n").map(str::trim_start).collect(),
    };
    fs::read_dir(folder).unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

#[test]
fn the_catalogue_and_the_code_agree() {
    let (here, english) = (Path::new(env!("CARGO_MANIFEST_DIR")), english());
    let script = fs::read_to_string(here.join("assets/passkeys.js")).unwrap();
    let code = sources(&here.join("src")) + &script;
    // These are put together from parts, so the tests below ask for them.
    let composed =
        ["error.wait", "error.wait_a_minute", "error.username_taken", "error.phone_taken"];
    let is_by_text =
        |key: &str| ["error.", "change.", "script."].iter().any(|it| key.starts_with(it));
    for (key, sentence) in english.iter().filter(|(key, _)| is_by_text(key)) {
        let start = sentence.split('{').next().unwrap();
        assert!(code.contains(start) || composed.contains(&key.as_str()), "{key}");
    }
    let templates = sources(&here.join("templates"));
    let calls = ["self.say(", "self.fill(", "password(", "::code(", "::passkey(", "with_address("];
    for call in calls {
        for rest in templates.split(&format!("{call}\"")).skip(1) {
            let key = rest.split('"').next().unwrap();
            assert!(english.contains_key(key), "{key}");
        }
    }
}

#[tokio::test]
async fn an_added_language_leaves_no_english_on_a_page_or_in_a_mail() {
    let mark = |(key, text): (String, String)| (key, format!("«{text}»"));
    let mut marked: BTreeMap<_, _> = english().into_iter().map(mark).collect();
    marked.insert("date.months".into(), "I, II, III".into());
    marked.insert("date.day".into(), "{year}/{month}/{day}".into());
    let accounts = Accounts::new().words("he", json!(marked).to_string().leak());
    let site = Site::start_with(TestDatabase::sqlite(), accounts, |env| env).await;
    site.customer("cy@example.com")
        .await
        .submit("/account/profile", &[("username", "cyan"), ("current_password", PASSWORD)])
        .await;
    let mut bo = site.customer(BO).await;

    let mut pages = vec![bo.get("/sign-in?lang=he").await];
    for path in ["/register", "/sign-in/email", "/forgot-password", "/verify-email?token=x"] {
        pages.push(bo.get(path).await);
    }
    pages.push(bo.get("/account/confirm").await);
    pages.push(bo.get("/account?done=profile").await);
    assert!(pages.last().unwrap().body.contains("2026/III/1"));
    let typed =
        [("email", "new@example.com"), ("username", "cyan"), ("current_password", PASSWORD)];
    for path in ["/account/profile", "/account/close/code", "/forgot-password", "/account/email"] {
        pages.push(bo.submit(path, &typed).await);
    }
    pages.pop();
    pages.push(bo.submit("/register", &[("email", BO), ("password", "short")]).await);
    let wrong = [("login", "nobody"), ("password", "wrong")];
    for wait in [0, 0, 0, 0, 0, 0, 30, 60, 0] {
        site.wait(wait);
        pages.push(bo.submit("/sign-in", &wrong).await);
    }
    assert!(pages.last().unwrap().body.contains("Try again in 2 minutes.»"));

    for page in pages {
        assert!(page.body.contains(r#"<html lang="he" dir="rtl">"#), "{}", page.body);
        let mut left = outside(&outside(&page.body, '<', '>'), '«', '»');
        for data in [BO, site::HOST, "English", "Firefox on Linux", "III"] {
            left = left.replace(data, "");
        }
        assert!(!left.contains(char::is_alphabetic), "{left}");
    }
    let mails = site.messages().await;
    assert_eq!(mails.len(), 3);
    for mail in mails {
        let left = outside(&mail.to_string(), '«', '»');
        assert!(text(&mail["subject"]).starts_with('«') && !left.contains(' '), "{left}");
    }
}

#[tokio::test]
async fn words_lie_over_each_other_and_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let operators = json!({"register.submit": "Los <b>", "script.unused": "Kein \"Schlüssel\""});
    fs::write(folder.path().join("de.json"), operators.to_string()).unwrap();
    let accounts = Accounts::new()
        .words("en", r#"{"title.register": "Join the club"}"#)
        .words("de", "\u{feff}{\"register.submit\": \"Weiter\", \"field.password\": \"Passwort\"}");
    let env = |env: gangway_core::config::Env| {
        env.with("ACCOUNTS_LANGUAGES_DIR", folder.path().display())
    };
    let site = Site::start_with(TestDatabase::sqlite(), accounts, env).await;
    let mut bo = site.browser();

    let usual = bo.get("/register?next=%2Fnotes").await.body;
    assert!(usual.contains("<h1>Join the club") && usual.contains("Create my account"));
    assert!(usual.contains(r#"href="/register?next=%2Fnotes&amp;lang=de""#));
    let request = bo.request("GET", "/register").header("accept-language", "fr, de-AT;q=0.8");
    let german = bo.send(request).await.body;
    for words in ["<h1>Join the club", "Passwort", "Los &#60;b&#62;", "Kein \\&#34;Schlüssel"] {
        assert!(german.contains(words), "{words}");
    }
}

#[tokio::test]
async fn faulty_words_stop_the_start() {
    let store = TestDatabase::sqlite();
    for (language, words, cause) in [
        ("de", r#"{"title.signin": "Anmelden"}"#, "\"title.signin\" is not the key of a message"),
        (
            "de",
            r#"{"close.text": "An {mail}"}"#,
            "unknown placeholder {mail}, and can have {email}",
        ),
        ("German", "{}", "must be a language's code"),
    ] {
        let kernel = Kernel::new().app(Accounts::new().words(language, words));
        let refusal = kernel.start(Launch::new(site::env(&store))).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
