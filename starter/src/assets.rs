//! The files in `assets/`, which are compressed and built into the binary. Each needs a line here.

use gangway_kernel::web::console::accent_rule;
use gangway_kernel::web::{Asset, Cache, Gate, IntoResponse, Parts, Route, State, asset};

use crate::app::Site;

pub static STYLE: Asset = asset!("assets/site.css");
static LOGO: Asset = asset!("assets/logo.svg");

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let routes = [
        Route::asset(&STYLE),
        Route::asset_at("/logo.svg", &LOGO).preloaded(),
        Route::get("/brand.css", Gate::Open, brand_style).cache(Cache::Revalidate).unlimited(),
    ];
    parts.routes(site.clone(), routes)
}

/// Pages may hold no inline style, so the colour from `customer.json` comes as a file.
async fn brand_style(State(site): State<Site>) -> impl IntoResponse {
    ([("content-type", "text/css; charset=utf-8")], accent_rule(site.brand()))
}
