//! What the payment providers do unasked: they send webhooks, end what is pending, and fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_core::sql;
use gangway_graphene::ChainTime;
use gangway_join::{JoinState, Rail, Unit};
use gangway_pay::Money;
use gangway_standins::Webhook;

use super::Fault;
use crate::action_log::ActionLog;
use crate::counters::Heading;
use crate::history::History;
use crate::judge::{Rule, Verdict};
use crate::rng::{Part, Rng};
use crate::service::{Failure, Service};
use crate::world::World;

/// How often a provider sends a webhook that gets an error.
const TRIES: u32 = 5;

pub(crate) struct Providers {
    world: Arc<World>,
    rng: Rng,
    /// The webhooks that are on their way, by when they arrive.
    deliveries: BTreeMap<ChainTime, Vec<Delivery>>,
    /// When each provider that is down, or refuses the seller, works again.
    troubles: BTreeMap<Rail, ChainTime>,
}

struct Delivery {
    rail: Rail,
    webhook: Webhook,
    tries: u32,
}

impl Providers {
    pub(crate) fn new(world: Arc<World>) -> Self {
        if world.scenario.odds_of(Fault::FailedRefund).is_some() {
            world.providers.stripe.delay_refunds();
            world.providers.paypal.delay_refunds();
        }
        let rng = Rng::new(world.scenario.seed, Part::Providers);
        Self { world, rng, deliveries: BTreeMap::new(), troubles: BTreeMap::new() }
    }

    pub(crate) fn are_done(&self) -> bool {
        self.deliveries.is_empty()
    }

    pub(crate) async fn act(
        &mut self,
        service: &mut Service,
        action_log: &mut ActionLog,
        history: &History,
    ) -> Verdict {
        if !self.world.scenario.has_providers() {
            return Ok(());
        }
        self.fail_and_recover();
        if self.rng.one_in(6) {
            self.end_what_is_pending(service).await?;
        }
        if self.world.occurs(&self.rng, Fault::OutsideRefund) {
            self.refund_in_dashboard(action_log, history).await;
        }
        if self.world.occurs(&self.rng, Fault::ForgedWebhook) {
            self.forge(service, action_log).await?;
        }
        self.send_webhooks();
        self.deliver_webhooks(service, action_log).await
    }

    fn fail_and_recover(&mut self) {
        let (world, rng) = (&*self.world, &self.rng);
        let is_over = |_: &_, until: &mut _| world.have_faults_stopped() || *until <= world.now();
        for (rail, _) in self.troubles.extract_if(.., is_over) {
            world.provider(rail).set_down(false);
            world.provider(rail).accept_payments();
        }
        let mut faults = [Fault::ProviderOutage, Fault::SellerRefused].into_iter();
        let Some(fault) = faults.find(|&it| world.occurs(rng, it)) else { return };
        let (rail, seconds) = (rng.pick(world.scenario.hosted), rng.within(3..=300));
        match fault {
            Fault::ProviderOutage => world.provider(rail).set_down(true),
            _ => world.provider(rail).refuse_payments("PAYEE_ACCOUNT_RESTRICTED", "Restricted."),
        }
        self.troubles.insert(rail, world.after(seconds));
        world.suffer(fault, format_args!("{rail} {} ({seconds} s)", fault.name()));
    }

    /// Slow payments and refunds end, and buyers claim the Lightning refunds that their pages show.
    async fn end_what_is_pending(&self, service: &Service) -> Verdict {
        for &rail in self.world.scenario.hosted {
            let provider = self.world.provider(rail);
            for page in provider.pending_payments() {
                match self.rng.within(1..=8) {
                    1 => provider.decline(&page).await,
                    2..=4 => provider.settle(&page).await,
                    _ => {}
                }
            }
            for page in provider.pending_refunds() {
                let fails = self.world.strikes(&self.rng, Fault::FailedRefund);
                provider.end_refunds(&page, !fails).await;
            }
        }
        let links = sql!("SELECT claim_url FROM join_refunds WHERE claim_url IS NOT NULL");
        for link in service.list::<String>(links).await? {
            self.world.providers.btcpay.claim_refund(&link, true);
        }
        Ok(())
    }

    /// Someone at the seller's refunds a whole payment, and does not tell Join.
    async fn refund_in_dashboard(&self, action_log: &mut ActionLog, history: &History) {
        let Some(&case) = self.rng.any(&action_log.recent()) else { return };
        let payment = history
            .payments_of(case)
            .find(|it| matches!(it.rail, Rail::CARD | Rail::PAYPAL) && it.refund_made_at.is_none());
        let Some(payment) = payment else { return };
        let Unit::Fiat(currency) = payment.amount.unit else { return };
        let amount = Money::new(payment.amount.units, currency).decimal();
        let page = &action_log[case].pages[&payment.rail];
        self.world.provider(payment.rail).refund_at_provider(page, &amount).await;
        action_log[case].is_disturbed = true;
        self.world.count(Heading::Faults, Fault::OutsideRefund.name());
        self.world.note(Some(case), format_args!("{} is refunded in the dashboard", payment.id));
    }

    /// A stranger says that someone's checkout is paid, or disputed.
    async fn forge(&self, service: &mut Service, action_log: &ActionLog) -> Verdict {
        let Some(&case) = self.rng.any(&action_log.recent()) else { return Ok(()) };
        let Some((&rail, page)) = action_log[case].pages.first_key_value() else { return Ok(()) };
        let webhook = self.world.provider(rail).forge(page, self.rng.one_in(2));
        self.world.count(Heading::Faults, Fault::ForgedWebhook.name());
        self.world.note(Some(case), format_args!("a stranger sends {}", webhook.kind));
        let is_taken = post(service, rail, &webhook).await?.is_ok();
        Rule::Webhooks.require(!is_taken, case, "Join takes a forged webhook")
    }

    fn send_webhooks(&mut self) {
        for &rail in self.world.scenario.hosted {
            for webhook in self.world.provider(rail).take_webhooks() {
                let strikes = |fault| self.world.strikes(&self.rng, fault);
                let delays = match self.rng.pick(&[10, 60, 400, 1_200]) {
                    _ if strikes(Fault::LostWebhook) => vec![],
                    late if strikes(Fault::LateWebhook) => vec![late],
                    late if strikes(Fault::DoubledWebhook) => vec![0, self.rng.pick(&[0, late])],
                    _ => vec![0],
                };
                for seconds in delays {
                    self.send(Delivery { rail, webhook: webhook.clone(), tries: 0 }, seconds);
                }
            }
        }
    }

    fn send(&mut self, delivery: Delivery, seconds: u32) {
        self.deliveries.entry(self.world.after(seconds)).or_default().push(delivery);
    }

    async fn deliver_webhooks(
        &mut self,
        service: &mut Service,
        action_log: &mut ActionLog,
    ) -> Verdict {
        let later = self.deliveries.split_off(&self.world.after(1));
        for mut delivery in std::mem::replace(&mut self.deliveries, later).into_values().flatten() {
            let Delivery { rail, webhook, tries } = &mut delivery;
            self.world.provider(*rail).sign_again(webhook);
            *tries += 1;
            if post(service, *rail, webhook).await?.is_ok() {
                let Some(&case) = action_log.buyers.get(&webhook.checkout) else { continue };
                self.world.note(Some(case), format_args!("Join takes {}", webhook.kind));
                if webhook.kind.to_lowercase().contains("dispute") {
                    action_log.disputes_heard.insert(webhook.checkout.clone());
                }
            } else if *tries < TRIES {
                let seconds = 10 << *tries;
                self.send(delivery, seconds);
            }
        }
        Ok(())
    }
}

async fn post(
    service: &mut Service,
    rail: Rail,
    webhook: &Webhook,
) -> Verdict<Result<(), Failure>> {
    let (provider, Webhook { headers, body, .. }) =
        (rail.provider().expect("it is hosted"), webhook);
    let receive =
        async |join: &Arc<JoinState>| join.cashier().receive(provider, headers, body).await;
    service.request("a webhook", receive).await
}
