//! The pages inside a site's own layout.

use askama::Template;
use gangway_accounts::Accounts;
use gangway_core::async_trait;
use gangway_core::config::{Config, Env};
use gangway_core::testing::TestDatabase;
use gangway_kernel::Kernel;
use gangway_web::{App, Context, Fatal, Inset, Parts};

use crate::site::Site;

struct Bakery;

#[derive(Template)]
#[template(
    ext = "html",
    source = "<title>{{ page.title }}</title>{{ gangway_web::DerivedHead }}{{ page.head }}\
              <header>Fresh bread</header><main>{{ page.content }}</main>"
)]
struct Framed {
    page: Inset,
}

#[async_trait]
impl App for Bakery {
    const NAME: &'static str = "bakery";
    type Settings = ();

    fn configure(&self, _: &mut Config) -> Option<()> {
        Some(())
    }

    async fn start(&self, (): (), _: Context) -> Result<Parts, Fatal> {
        Ok(Parts::new().layout(|page| Framed { page }))
    }
}

async fn bakery(key: &str, value: &str) -> Site {
    let (kernel, env) = (Kernel::new().app(Bakery), |env: Env| env.with(key, value));
    Site::start_beside(kernel, TestDatabase::sqlite(), Accounts::new(), env).await
}

#[tokio::test]
async fn the_pages_sit_in_the_layout_and_stay_closed() {
    let site = bakery("CSP_SCRIPT_SOURCES", "https://cdn.example.com").await;
    let mut bo = site.customer("bo@example.com").await;
    assert!(bo.get("/notes").await.header("content-security-policy")[0].contains("cdn.example"));

    let refused = bo.submit("/sign-in", &[("login", "<b>"), ("password", "wrong")]).await;
    assert!(refused.body.starts_with("<title>Sign in</title>") && !refused.body.contains("<b>"));
    let style = refused.body.split(r#"stylesheet" href=""#).nth(1).unwrap().split('"').next();
    assert_eq!(bo.get(style.unwrap()).await.status, 200);
    for page in [refused, bo.get("/register").await, bo.get("/account").await] {
        assert!(page.body.contains("<header>Fresh bread</header><main><div"), "{}", page.body);
        assert!(page.body.contains("<form") && page.body.contains(r#"content="noindex"#));
        assert!(!page.header("content-security-policy")[0].contains("cdn.example"));
    }
}

#[tokio::test]
async fn a_host_without_the_website_gets_pages_that_stand_alone() {
    let site = bakery("ADMIN_ORIGIN", "https://admin.example.test").await;
    site.add_tenant("acme").await;
    let mut visitor = site.browser();
    assert!(visitor.get("/sign-in").await.body.contains("Fresh bread"));
    for host in ["acme.example.test", "admin.example.test"] {
        visitor.host = host.into();
        let page = visitor.get("/sign-in").await.body;
        assert!(page.starts_with("<!doctype") && !page.contains("Fresh bread"), "{host}");
    }
}
