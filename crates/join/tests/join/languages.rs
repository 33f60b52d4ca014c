//! Which language a visitor gets, the operator's files of messages, and the last page's links.

use gangway_core::config::{Config, Env};
use gangway_join::Join;
use gangway_web::App;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::site::Site;

async fn get(site: &Site, path: &str, headers: &[(&str, &str)]) -> reqwest::Response {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.get(format!("{}{path}", site.running.public_origin()));
    headers.iter().fold(request, |it, &(name, value)| it.header(name, value)).send().await.unwrap()
}

async fn page(site: &Site, path: &str, accepted: &str) -> String {
    get(site, path, &[("accept-language", accepted)]).await.text().await.unwrap()
}

fn language_of(page: &str) -> &str {
    page.split('"').nth(1).unwrap()
}

/// The messages that a page's script is given.
async fn messages(site: &Site, page: &str) -> Value {
    let path = page.split('"').find(|it| it.starts_with("/assets/messages.")).unwrap();
    let script = get(site, path, &[]).await.text().await.unwrap();
    serde_json::from_str::<Value>(script.split_once('=').unwrap().1).unwrap()["messages"].take()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn faults(key: &str, value: &str) -> String {
    let mut config = Config::new(Env::new().with(key, value));
    let settings = Join::new().configure(&mut config);
    config.finish(settings).err().unwrap().to_string()
}

#[tokio::test]
async fn the_browser_chooses_the_language_until_the_visitor_does() {
    let site = Site::start().await;
    for (accepted, expected) in [
        ("", "en"),
        ("*", "en"),
        ("es-419,es;q=0.9,en;q=0.8", "es"),
        ("ja, FR-ca;q=0.5, en;q=0.4", "fr"),
        ("en;q=0.2, pl ; q=0.7", "pl"),
        ("de-CH-1996,en", "de"),
        ("de;q=0,it", "en"),
        ("en-GB,de", "en"),
        (";;,q=,pl;q=x", "en"),
    ] {
        assert_eq!(language_of(&page(&site, "/", accepted).await), expected, "{accepted}");
    }
    for path in ["/terms", "/resume", "/delegation", "/no/such/page"] {
        for language in ["pl", "en"] {
            assert_eq!(language_of(&page(&site, path, language).await), language, "{path}");
        }
    }
    let terms = get(&site, "/terms", &[]).await;
    assert!(terms.headers().get_all("vary").iter().any(|it| it == "Accept-Language, Cookie"));

    let switched = get(&site, "/terms?lang=DE", &[("accept-language", "pl")]).await;
    let cookie = switched.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let later = get(&site, "/?lang=tlh", &[("accept-language", "pl"), ("cookie", cookie)]).await;
    assert_eq!(language_of(&later.text().await.unwrap()), "de");
}

#[tokio::test]
async fn a_host_with_no_posting_key_asks_for_no_permission() {
    let no_key =
        [("ACTIVATED_PAYMENT_RAILS", "none"), ("BLURT_PROVISIONING_ACCOUNT_POSTING_KEY", "")];
    for (settings, is_asked) in [(&no_key[..1], true), (&no_key[..], false)] {
        let site = Site::with(settings).await;
        for (path, words) in [
            ("/terms", "The posting permission that you give"),
            ("/terms", "The referral record and its fee"),
            ("/invite", "may post and vote as your account"),
            ("/resume", "may post and vote as your account"),
        ] {
            assert_eq!(page(&site, path, "en").await.contains(words), is_asked, "{path}: {words}");
        }
        assert!(page(&site, "/invite", "es").await.contains("aceptas las condiciones"));
    }
}

#[tokio::test]
async fn an_operators_files_change_wording_and_add_languages_over_english() {
    let added = json!({
        "language.name": "Português", "intro.title": "Uma conta <só> sua", "intro.lead": " ",
        "copy.done": null,
        "finality.left": {"one": "mais {count} bloco", "other": "mais {count} blocos"},
    });
    let folder = folder(&[
        ("pt_br.JSON", &format!("\u{feff}{added:#}").replace('\n', "\r\n")),
        ("en.json", r#"{"intro.lead": "A gift from @{provisioner}."}"#),
        ("es.json", r#"{"name.submit": "Adelante"}"#),
        ("es-AR.json", r#"{"name.title": "Elegí tu nombre"}"#),
        ("ar.json", "{}"),
        ("._es.json", "left by an archive"),
        ("notes.txt", "not a language"),
    ]);
    let site = Site::with(&[("LANGUAGES_DIR", folder.path().to_str().unwrap())]).await;

    let portuguese = page(&site, "/", "pt-PT").await;
    assert_eq!(language_of(&portuguese), "pt-BR");
    for text in ["Uma conta &#60;só&#62; sua", "A gift from @join.", "Choose your name"] {
        assert!(portuguese.contains(text), "{text}");
    }
    let given = messages(&site, &page(&site, "/resume", "pt").await).await;
    assert_eq!(given["finality.left"], added["finality.left"]);
    assert_eq!(given["copy.done"], "Copied");

    let argentine = page(&site, "/", "es-AR").await;
    for text in ["Elegí tu nombre", "Adelante", ">Português<", ">Español<", ">es-AR<"] {
        assert!(argentine.contains(text), "{text}");
    }
    assert!(!page(&site, "/", "es-MX").await.contains("Elegí"));
    assert!(page(&site, "/", "ar").await.contains(r#"dir="rtl""#));
}

#[test]
fn a_faulty_file_stops_the_start_and_the_fault_is_named() {
    for (name, text, fault) in [
        ("es.json", r#"{"intro.titel": "x"}"#, r#""intro.titel" is not the key of a message"#),
        ("es.json", r#"{"referral.by": "{nombre}"}"#, "placeholder {nombre}, and can have {name}"),
        ("es.json", r#"{"referral.by": "@{name"}"#, "a { that is not closed"),
        ("es.json", r#"{"pay.to": {"other": "x"}}"#, "cannot have plural forms"),
        ("es.json", r#"{"finality.left": {"one": "x"}}"#, r#"needs the form "other""#),
        ("es.json", r#"{"finality.left": {"several": "x"}}"#, r#"has the form "several""#),
        ("es.json", r#"{"pay.to": "a", "pay.to": "b"}"#, r#""pay.to" is there twice"#),
        ("es.json", "{\n\"pay.to\": 5}", "plural forms in braces at line 2"),
        ("es.json", "{\n\"pay.to\": \"a\",\n}", "not valid JSON: trailing comma at line 3"),
        ("spanish.json", "{}", "spanish.json: its name must be a language's code"),
        ("es.json.txt", "{}", "no file whose name ends in .json"),
    ] {
        let folder = folder(&[(name, text)]);
        let faults = faults("LANGUAGES_DIR", folder.path().to_str().unwrap());
        assert!(faults.contains(fault), "{faults}");
    }
}

#[test]
fn the_last_pages_links_must_be_secure_addresses() {
    for bad in
        ["http://blurt.blog", "Mine=javascript:alert(1)", "https://a.example https://b.example"]
    {
        assert!(faults("LAST_PAGE_SITES", bad).contains("LAST_PAGE_SITES"), "{bad}");
    }
    for good in ["none", " Mine = https://a.example/?x=1 , https://b.example/?y=2,"] {
        assert!(!faults("LAST_PAGE_SITES", good).contains("LAST_PAGE_SITES"), "{good}");
    }
}
