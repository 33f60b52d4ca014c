//! The page at `/shop`, where someone who is signed in buys the membership.

use askama::Template;
use gangway_kernel::pay::Provider;
use gangway_kernel::web::{CsrfToken, Error, Form, Gate, Page, Parts, Person, Principal};
use gangway_kernel::web::{Response, Route, State};
use serde::Deserialize;

use crate::app::Site;
use crate::orders::MEMBERSHIP;

const PATH: &str = "/shop";

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let routes = [Route::get(PATH, Gate::SignedIn, show), Route::post(PATH, Gate::SignedIn, buy)];
    parts.routes(site.clone(), routes.map(Route::page))
}

#[derive(Template)]
#[template(path = "shop.html")]
struct View {
    site: Site,
    user: Person,
    csrf_token: CsrfToken,
    providers: Vec<Provider>,
    is_owned: bool,
}

async fn show(
    State(site): State<Site>,
    user: Person,
    csrf_token: CsrfToken,
) -> Result<Page<View>, Error> {
    let is_owned = MEMBERSHIP.is_owned_by(&site, user.id).await?;
    let providers = site.pay.providers().collect();
    Ok(Page(View { site, user, csrf_token, providers, is_owned }))
}

#[derive(Deserialize)]
struct Choice {
    provider: Provider,
}

async fn buy(
    State(site): State<Site>,
    user: Principal,
    Form(Choice { provider }): Form<Choice>,
) -> Result<Response, Error> {
    let item = MEMBERSHIP.item()?.once().provider(provider).time_to_pay(site.time_to_pay);
    site.pay.sell(user.id, item.back_to(PATH)).await
}

#[cfg(test)]
mod tests {
    use gangway_kernel::project::TestSite;

    #[tokio::test]
    async fn only_someone_who_has_paid_becomes_a_member() {
        let site = TestSite::start(crate::kernel()).await;
        assert_eq!(site.visitor().get("/shop").await.url.path(), "/sign-in");
        let mut bo = site.sign_up("bo@example.com").await;
        let mut cy = site.sign_up("cy@example.com").await;

        let checkout = bo.submit("/shop", &[("provider", "stripe")]).await;
        assert!(!bo.get("/shop").await.text.contains("You are a member"));
        let page = bo.pay(&checkout).await;

        assert!(page.text.contains("You are a member"));
        assert!(!cy.get("/shop").await.text.contains("You are a member"));
        assert!(site.mail_about("bo@example.com", "Receipt").await.html.contains("12.00 USD"));
    }
}
