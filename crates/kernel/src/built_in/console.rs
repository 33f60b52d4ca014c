//! What the kernel's own pages in the console share.

use gangway_core::Tenant;
use gangway_web::console::{Frame, Section, Tabs};
use gangway_web::{Context, Error};

use crate::storage::tenant_ledger::TenantLedger;

/// The query parameter that picks one of a viewer's [`VisibleLedgers`].
const OF: &str = "of";

pub(crate) fn section() -> Section {
    Section::new("System")
}

/// The ledgers or outboxes that a viewer may see: their own tenant's, and, for the default tenant,
/// those that apps keep to themselves.
pub(crate) struct VisibleLedgers(pub(crate) Vec<TenantLedger>);

impl VisibleLedgers {
    /// `in_use` gives the ledgers that have anything to show.
    pub(crate) async fn of(
        frame: &Frame,
        context: &Context,
        in_use: impl Future<Output = anyhow::Result<Vec<TenantLedger>>>,
    ) -> anyhow::Result<Self> {
        let own = &frame.viewer.tenant;
        let mut reach = vec![TenantLedger::shared(context, own.clone())];
        reach.extend(TenantLedger::in_document_store(context, own.clone()));
        if *own == Tenant::default() {
            reach.extend(in_use.await?.into_iter().filter(|ledger| ledger.tenant.is_of_app()));
        }
        Ok(Self(reach))
    }

    /// The ledger with this name, or the viewer's own if `name` is `None`.
    pub(crate) fn pick(&self, name: Option<&str>) -> Result<&TenantLedger, Error> {
        let is_named = |ledger: &&TenantLedger| name.is_none_or(|name| name == ledger.to_string());
        self.0.iter().find(is_named).ok_or_else(Error::not_found)
    }

    pub(crate) fn tabs(&self, frame: &Frame) -> Option<Tabs> {
        let names: Vec<_> = self.0.iter().map(TenantLedger::to_string).collect();
        let names: Vec<_> = names.iter().map(|name| (&**name, &**name)).collect();
        (names.len() > 1).then(|| frame.tabs(OF, &names))
    }
}

/// The page at `path`, showing `ledger`.
pub(crate) fn address(path: &str, ledger: &TenantLedger) -> String {
    format!("{path}?{OF}={ledger}")
}
