//! What `doctor` says of a BTCPay Server and of our key there.

use gangway_web::Check;
use serde_json::Value;

use crate::gateway::{Fault, wire};

/// The first that reports an invoice's `paidAmount`.
const OLDEST_VERSION: [u32; 3] = [2, 1, 2];

/// Each permission that we need, followed by the wider ones that include it.
const NEEDED: [&[&str]; 3] = [
    &["cancreateinvoice", "canmodifyinvoices", "canmodifystoresettings"],
    &["canviewinvoices", "canmodifyinvoices", "canviewstoresettings", "canmodifystoresettings"],
    &[
        "cancreatenonapprovedpullpayments",
        "cancreatepullpayments",
        "canmanagepullpayments",
        "canmodifystoresettings",
    ],
];

pub(super) fn version(server: Result<Value, Fault>) -> Check {
    const SUBJECT: &str = "BTCPay version";
    const REMEDY: &str = "Run BTCPay Server 2.1.2 or later.";
    let version = server.and_then(|server| {
        let numbers = server["version"].as_str().unwrap_or_default().trim_start_matches('v');
        let numbers = numbers.split(['.', '-', '+']).map_while(|part| part.parse().ok());
        let version: Result<[u32; 3], _> = numbers.take(3).collect::<Vec<_>>().try_into();
        version.map_err(|_| wire::malformed("a version"))
    });
    match version {
        Err(fault) => Check::warn(SUBJECT, format!("It cannot be read: {fault}"), REMEDY),
        Ok(version @ [major, minor, patch]) if version < OLDEST_VERSION => {
            Check::fail(SUBJECT, format!("{major}.{minor}.{patch} is older than 2.1.2."), REMEDY)
        }
        Ok([major, minor, patch]) => Check::pass(SUBJECT, format!("{major}.{minor}.{patch}")),
    }
}

pub(super) fn permissions(key: Result<Value, Fault>, store: &str) -> Check {
    const SUBJECT: &str = "BTCPay permissions";
    const REMEDY: &str = "Set BTCPAY_API_KEY to a key that can create and view this store's \
                          invoices, and create its non-approved pull payments.";
    let key = match key {
        Ok(key) => key,
        Err(fault) => return Check::warn(SUBJECT, format!("They cannot be read: {fault}"), REMEDY),
    };
    // A permission holds for every store, unless it names one after a colon.
    let granted = wire::items(&key["permissions"]).filter_map(Value::as_str);
    let scope = format!(":{store}");
    let granted: Vec<_> = granted.map(|it| it.strip_suffix(&scope).unwrap_or(it)).collect();
    let in_full = |name: &str| format!("btcpay.store.{name}");
    let has = |name: &&str| granted.contains(&"unrestricted") || granted.contains(&&*in_full(name));
    let missing = NEEDED.iter().filter(|names| !names.iter().any(has));
    let missing: Vec<_> = missing.map(|names| in_full(names[0])).collect();
    if missing.is_empty() {
        Check::pass(SUBJECT, "The key can create and read invoices, and make refunds.")
    } else {
        Check::fail(SUBJECT, format!("The key lacks {}.", missing.join(" and ")), REMEDY)
    }
}
