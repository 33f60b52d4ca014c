//! What the kernel's own pages in the console share.

use gangway_core::Tenant;
use gangway_core::db::Database;
use gangway_web::console::{Frame, Section, Tabs};
use gangway_web::{Context, Error};

/// The query parameter that picks one of a viewer's [`Reach`].
const OF: &str = "of";

pub(crate) fn section() -> Section {
    Section::new("System")
}

/// The ledgers or outboxes that a viewer may see: their own tenant's, and, for the default tenant,
/// those that apps keep to themselves.
pub(crate) struct Reach(pub(crate) Vec<Database>);

impl Reach {
    /// `tenants_in` lists the tenants that have anything in a database.
    pub(crate) async fn of<F: Future<Output = anyhow::Result<Vec<Tenant>>>>(
        frame: &Frame,
        context: &Context,
        tenants_in: impl Fn(Database) -> F,
    ) -> anyhow::Result<Self> {
        let mut reach = vec![context.db.for_tenant(frame.viewer.tenant.clone())];
        if frame.viewer.tenant == Tenant::default() {
            for (_, db) in context.databases() {
                let of_apps = tenants_in(db.clone()).await?.into_iter().filter(Tenant::is_of_app);
                reach.extend(of_apps.map(|tenant| db.for_tenant(tenant)));
            }
        }
        Ok(Self(reach))
    }

    /// The one with this name, or with none, the viewer's own.
    pub(crate) fn pick(&self, name: Option<&str>) -> Result<&Database, Error> {
        let is_named = |db: &&Database| name.is_none_or(|name| name == db.tenant().as_str());
        self.0.iter().find(is_named).ok_or_else(Error::not_found)
    }

    pub(crate) fn tabs(&self, frame: &Frame) -> Option<Tabs> {
        let names: Vec<_> =
            self.0.iter().map(|db| db.tenant().as_str()).map(|it| (it, it)).collect();
        (names.len() > 1).then(|| frame.tabs(OF, &names))
    }
}

/// The page at `path`, showing what is `tenant`'s.
pub(crate) fn address(path: &str, tenant: &Tenant) -> String {
    format!("{path}?{OF}={tenant}")
}
