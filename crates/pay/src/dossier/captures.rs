//! The rules of captures. PayPal counts attempts, so each approval by the buyer gets only one.

use gangway_core::Timestamp;
use jiff::SignedDuration;

use super::Dossier;
use crate::CheckoutState::Open;
use crate::{Decline, Provider};

/// Longer than the buyer's way back from PayPal, and shorter than another visit there.
const WAY_BACK: SignedDuration = SignedDuration::from_secs(10);

impl Dossier {
    /// Whether its money moves only when we capture it.
    pub(crate) fn awaits_capture(&self) -> bool {
        self.checkout.provider == Provider::PayPal && self.checkout.state == Open
    }

    /// Notes that a capture begins, if one may. While it could be in flight, nothing closes.
    pub(crate) fn begin_capture(&mut self, now: Timestamp) -> Option<()> {
        let may_begin =
            self.awaits_capture() && !self.is_over(now) && self.checkout.decline.is_none();
        may_begin.then(|| self.capturing_at = Some(now))
    }

    /// Notes that the capture which followed `earlier_declines` was refused, unless that is known.
    pub(crate) fn decline(
        &mut self,
        earlier_declines: u32,
        decline: Decline,
        now: Timestamp,
    ) -> Option<()> {
        (self.awaits_capture() && self.declines == earlier_declines).then(|| {
            self.declines += 1;
            self.declined_at = Some(now);
            self.checkout.decline = Some(decline);
        })
    }

    /// Notes that the buyer is back from the provider, which allows another capture.
    ///
    /// A webhook often overtakes the buyer. So a first return that closely follows a decline belongs
    /// to the approval that was declined, and allows nothing.
    pub(crate) fn note_return(&mut self, now: Timestamp) {
        let is_first = !std::mem::replace(&mut self.has_returned, true);
        let was_overtaken = self.declined_at.is_some_and(|at| now.duration_since(at) < WAY_BACK);
        if !(is_first && was_overtaken) {
            self.checkout.decline = None;
        }
    }
}
