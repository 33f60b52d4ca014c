//! What buyers do at a provider.

use std::sync::Arc;

use gangway_join::{JoinState, Rail, Unit};
use gangway_pay::Money;

use super::{Outcome, People};
use crate::action_log::{ActionLog, CaseId};
use crate::behaviour::Action;
use crate::service::Service;

impl People {
    /// Does `action` on the provider's page, if that is still possible.
    pub(super) async fn visit(
        &mut self,
        case: CaseId,
        rail: Rail,
        action: Action,
        action_log: &ActionLog,
    ) {
        let (provider, page) = (self.world.provider(rail), &action_log[case].pages[&rail]);
        let is_open = provider.is_open(page);
        let what = match action {
            // An invoice takes money after it has expired, too.
            Action::Pay(_, amount, _)
                if let Unit::Fiat(currency) = amount.unit
                    && (is_open || rail == Rail::LIGHTNING) =>
            {
                provider.pay_amount(page, &Money::new(amount.units, currency).decimal()).await;
                format!("pays {amount}")
            }
            Action::PaySlowly(_) if is_open => {
                provider.pay_slowly(page).await;
                "pays slowly".to_owned()
            }
            Action::BeDeclined(_) if is_open => {
                provider.pay_refused(page, "INSTRUMENT_DECLINED").await;
                "approves a payment that will be declined".to_owned()
            }
            Action::Dispute(_) if provider.is_paid(page) => {
                provider.dispute(page).await;
                return self.world.note(Some(case), format_args!("disputes the payment by {rail}"));
            }
            _ => return self.world.note(Some(case), format_args!("can do nothing by {rail}")),
        };
        self.world.note(Some(case), format_args!("{what} by {rail}"));
        // The others close the tab.
        if !self.rng.one_in(3) {
            self.plan(case, self.rng.within(0..=20), Action::Return(rail));
        }
    }

    /// Follows the provider's redirect, whose last but one segment names the checkout.
    pub(super) async fn come_back(
        &self,
        case: CaseId,
        rail: Rail,
        service: &mut Service,
        action_log: &ActionLog,
    ) -> Outcome {
        let url = self.world.provider(rail).return_url(&action_log[case].pages[&rail]);
        let checkout = url.rsplit('/').nth(1).and_then(|it| it.parse().ok()).expect("an id");
        let refresh = async |join: &Arc<JoinState>| join.cashier().refresh(checkout).await;
        // They are sent on to their order, whatever comes of it.
        _ = service.request("a returning buyer", refresh).await?;
        Ok(Ok(()))
    }
}
