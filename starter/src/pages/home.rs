//! The page at `/`.

use askama::Template;
use gangway_kernel::web::{Gate, Page, Parts, Route, State};

use crate::app::Site;

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let summary = site.brand().tagline.clone().unwrap_or_default();
    parts.routes(site.clone(), [Route::get("/", Gate::Open, show).page().public("Home", summary)])
}

#[derive(Template)]
#[template(path = "home.html")]
struct View {
    site: Site,
}

async fn show(State(site): State<Site>) -> Page<View> {
    Page(View { site })
}

#[cfg(test)]
mod tests {
    use gangway_kernel::project::TestSite;

    #[tokio::test]
    async fn it_leads_to_signing_up() {
        let site = TestSite::start(crate::kernel()).await;

        let page = site.visitor().get("/").await;

        assert_eq!(page.status, 200);
        assert!(page.text.contains(r#"href="/register""#));
    }

    #[tokio::test]
    async fn it_describes_itself_to_search_engines() {
        let site = TestSite::start(crate::kernel()).await;

        let page = site.visitor().get("/").await;

        assert!(page.text.contains(&format!(r#"<link rel="canonical" href="{}">"#, page.url)));
        assert!(page.text.contains("application/ld+json"));
    }
}
