//! The memos of our own transfers. Each names its purpose, so no two transactions share an id, and
//! a scan can recognise a transfer that a restored backup has no record of. Their wording must
//! never change.

use super::outbox::Purpose;
use super::reference::Reference;

const FUNDING: &str = "Starting balance for order ";
const REFUND: &str = "Refund of payment ";

pub(crate) fn of_funding(order: Reference) -> String {
    format!("{FUNDING}{order}")
}

pub(crate) fn of_refund(payment: &str, order: Option<Reference>) -> String {
    match order {
        Some(order) => format!("{REFUND}{payment} for order {order}"),
        None => format!("{REFUND}{payment}"),
    }
}

/// The purpose and the subject of the outbox row that would have written `memo`.
pub(crate) fn read(memo: &str) -> Option<(Purpose, String)> {
    if let Some(order) = memo.strip_prefix(FUNDING) {
        return Some((Purpose::Provision, order.parse::<Reference>().ok()?.to_string()));
    }
    let payment = memo.strip_prefix(REFUND)?.split(' ').next()?;
    payment.bytes().all(|byte| byte.is_ascii_graphic()).then(|| (Purpose::Refund, payment.into()))
}
