//! The site's page in the console, at `/admin`.

use askama::Template;
use gangway_kernel::core::db::FromRow;
use gangway_kernel::core::{Id, Timestamp, sql};
use gangway_kernel::web::console::{self, Frame, Icon, Screen, Section};
use gangway_kernel::web::{Error, Parts, Permission, Role, State};

use crate::app::Site;

const VIEW_SALES: Permission = Permission::new("site.sales", Role::Staff);

pub fn mount(site: &Site, parts: Parts) -> Parts {
    let section = Section::new("Site")
        .link("Sales", Icon::Coins, "/admin/sales", VIEW_SALES)
        .routes(site.clone(), [console::get("/admin/sales", VIEW_SALES, show)]);
    parts.console(section)
}

/// Each field is read from the column of its name.
#[derive(FromRow)]
struct PaidOrder {
    paid_at: Timestamp,
    buyer: Id,
    product: String,
    price: String,
}

#[derive(Template)]
#[template(path = "console/sales.html")]
struct View<'a> {
    frame: &'a Frame,
    sales: Vec<PaidOrder>,
}

async fn show(State(site): State<Site>, frame: Frame) -> Result<Screen, Error> {
    let query = sql!(
        "SELECT paid_at, buyer, product, price FROM site_orders
         WHERE paid_at IS NOT NULL ORDER BY paid_at DESC LIMIT 100"
    );
    let sales = site.context.db.read().await?.all(query).await?;
    Ok(frame.page("Sales", &View { frame: &frame, sales }).about("The last 100 paid orders."))
}
