//! The pages that take a newcomer from a name to an account.

use gangway_core::config::Config;
use gangway_graphene::AccountName;
use gangway_web::{Cookies, Error, Gate, Json, Parts, Query, Route, State};

use crate::http::{Arrival, Site};

pub(crate) struct Settings {
    support_contact: Option<String>,
}

impl Settings {
    pub(crate) fn read(config: &mut Config) -> Self {
        Self { support_contact: config.optional("SUPPORT_CONTACT") }
    }
}

pub(crate) fn mount(parts: Parts, site: Site, settings: Settings, scripts: Vec<String>) -> Parts {
    let state = (site, settings.support_contact, scripts);
    parts.routes(state, [Route::get("/", Gate::Open, home)])
}

/// What the pages are made from.
async fn home(
    State((site, support, scripts)): State<(Site, Option<String>, Vec<String>)>,
    Query(arrival): Query<Arrival>,
    cookies: Cookies,
) -> Result<Json<serde_json::Value>, Error> {
    site.note_arrival(&cookies, arrival).await?;
    let provisioner: &AccountName = &site.desk.context().settings.provisioner;
    Ok(Json(serde_json::json!({
        "order": site.current_order(&cookies).await?,
        "price": site.desk.last_quote().map(|quote| quote.amount),
        "provisioner": provisioner,
        "support": support,
        "scripts": scripts,
    })))
}
