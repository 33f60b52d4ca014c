//! Puts the sign-in and account pages inside `templates/layout.html`.

use askama::Template;
use gangway_kernel::web::{Inset, Parts};

use crate::app::Site;

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let site = site.clone();
    parts.layout(move |page| Framed { site: site.clone(), page })
}

#[derive(Template)]
#[template(path = "framed.html")]
struct Framed {
    site: Site,
    page: Inset,
}

#[cfg(test)]
mod tests {
    use gangway_kernel::project::TestSite;

    #[tokio::test]
    async fn the_sign_in_page_wears_the_layout() {
        let site = TestSite::start(crate::kernel()).await;

        let page = site.visitor().get("/sign-in").await;

        assert!(page.text.contains(crate::assets::STYLE.url()));
        assert!(page.text.contains(r#"name="password""#));
    }
}
