//! The newcomers. They call the order service as the pages do, and pay from a wallet or on a
//! provider's page.

mod checkout;
mod remedies;

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_graphene::{AccountName, Asset, ChainTime, Network};
use gangway_join::{
    Attribution, Client, Keys, OrderError, ProvisioningStatus, Rail, Status, Token, View,
};

use crate::action_log::{ActionLog, CaseId, Order, Quote, Sender, coins};
use crate::behaviour::{Action, Behaviour, Memo};
use crate::counters::Heading;
use crate::judge::{Judge, Rule, Verdict};
use crate::rng::{Part, Rng};
use crate::service::{Failure, Service};
use crate::world::World;

const WALLET: &str = "alice";
const STRANGER: &str = "bob";
const TRIES: u32 = 8;

pub(crate) struct People {
    world: Arc<World>,
    rng: Rng,
    all: Vec<Person>,
    /// When each of those who are still to come will, the last first.
    arrivals: Vec<ChainTime>,
    agenda: BTreeMap<ChainTime, Vec<(CaseId, Action)>>,
}

struct Person {
    behaviour: Behaviour,
    /// Only a run with spammers tells its clients apart.
    client: Option<Client>,
    token: Option<Token>,
    failures: u32,
}

impl People {
    pub(crate) fn new(world: Arc<World>) -> Self {
        let (scenario, rng) = (&world.scenario, Rng::new(world.scenario.seed, Part::People));
        let arrival = |_| world.after(rng.within(0..=scenario.fault_seconds * 9 / 10));
        let mut arrivals: Vec<_> = (0..scenario.newcomers).map(arrival).collect();
        arrivals.sort_by(|a, b| b.cmp(a));
        Self { world, rng, all: Vec::new(), arrivals, agenda: BTreeMap::new() }
    }

    pub(crate) fn are_done(&self) -> bool {
        let mut actions = self.agenda.values().flatten();
        self.arrivals.is_empty() && actions.all(|(_, action)| matches!(action, Action::Look))
    }

    /// Does all that is due.
    pub(crate) async fn act(
        &mut self,
        service: &mut Service,
        action_log: &mut ActionLog,
        judge: &mut Judge,
    ) -> Verdict {
        let now = self.world.now();
        while self.arrivals.pop_if(|at| *at <= now).is_some() {
            self.arrive(action_log);
        }
        while let Some(due) = self.agenda.first_entry().filter(|it| *it.key() <= now) {
            for (case, action) in due.remove() {
                let outcome = match action {
                    Action::Open => self.open(case, service, action_log).await?,
                    Action::Choose(rail) => self.choose(case, rail, service, action_log).await?,
                    Action::Pay(rail @ Rail::Chain(_), amount, memo) => {
                        self.pay(case, (rail, WALLET), coins(amount), memo, action_log);
                        Ok(())
                    }
                    Action::Pay(rail, ..)
                    | Action::PaySlowly(rail)
                    | Action::BeDeclined(rail)
                    | Action::Dispute(rail) => {
                        self.visit(case, rail, action, action_log).await;
                        Ok(())
                    }
                    Action::Return(rail) => self.come_back(case, rail, service, action_log).await?,
                    Action::Dust(rail, memo) => {
                        let network = rail.network().unwrap_or(Network::Blurt);
                        let dust = Asset { units: 1, symbol: network.coin() };
                        self.pay(case, (Rail::Chain(network), STRANGER), dust, memo, action_log);
                        Ok(())
                    }
                    Action::Abandon => self.abandon(case, service).await?,
                    Action::Look => self.look(case, service, action_log, judge).await?,
                    Action::Rename => self.rename(case, service, action_log).await?,
                };
                outcome.or_else(|failure| self.bear(case, action, failure))?;
            }
        }
        Ok(())
    }

    fn plan(&mut self, case: CaseId, seconds: u32, action: Action) {
        self.agenda.entry(self.world.after(seconds)).or_default().push((case, action));
    }

    fn token(&self, case: CaseId) -> Token {
        self.all[case.place()].token.clone().expect("they have opened an order")
    }

    fn bear(&mut self, case: CaseId, action: Action, failure: Failure) -> Verdict {
        let person = &mut self.all[case.place()];
        match failure {
            Failure::Refused(why) => {
                self.world.note(Some(case), format_args!("is told: {why}"));
                let is_over_quota = why == OrderError::OverQuota.to_string();
                let is_fair = !is_over_quota || person.behaviour == Behaviour::Spams;
                Rule::FairShare.require(is_fair, case, "it is their first order")?;
            }
            _ if person.failures < TRIES => {
                person.failures += 1;
                let seconds = self.rng.within(5..=20) * person.failures;
                self.plan(case, seconds, action);
            }
            _ => self.world.note(Some(case), "gives up"),
        }
        Ok(())
    }

    fn arrive(&mut self, action_log: &mut ActionLog) {
        let scenario = &self.world.scenario;
        let choices: &[_] = match scenario.has_providers() && self.rng.one_in(4) {
            true => &Behaviour::AT_A_PROVIDER,
            false => &Behaviour::USUAL,
        };
        let (behaviour, description) = match self.rng.pick(choices) {
            _ if scenario.has_spammers() && self.rng.one_in(2) => Behaviour::SPAM,
            (odd, _) if odd.rails(scenario).is_empty() => Behaviour::USUAL[0],
            _ if self.rng.one_in(4) => Behaviour::USUAL[0],
            odd => odd,
        };
        let rival = action_log.ids().filter(|_| behaviour == Behaviour::Races).collect::<Vec<_>>();
        let name = match self.rng.any(&rival) {
            Some(&rival) => action_log[rival].name.clone(),
            None => format!("new-{}", self.all.len()),
        };
        let case = action_log.begin(name);
        let is_spam = behaviour == Behaviour::Spams;
        action_log[case].is_spam = is_spam;
        let address =
            if is_spam { format!("spammer {}", case.place() % 3) } else { case.to_string() };
        let client = scenario.has_spammers().then(|| Client::named(address));
        self.all.push(Person { behaviour, client, token: None, failures: 0 });
        self.world.count(Heading::People, description);
        self.world.note(
            Some(case),
            format_args!("wants @{}, and will {description}", action_log[case].name),
        );
        self.plan(case, 0, Action::Open);
    }

    async fn open(
        &mut self,
        case: CaseId,
        service: &mut Service,
        action_log: &mut ActionLog,
    ) -> Outcome {
        let (name, keys) = credentials(case, action_log);
        let referral = case.referral().map(|(referrer, campaign)| Attribution {
            referrer: referrer.parse().expect("a valid name"),
            campaign: campaign.map(|it| it.to_owned().try_into().expect("a valid campaign")),
        });
        let client = self.all[case.place()].client;
        let opened = service.request("a visitor", async |join| {
            let orders = client.map_or(join.orders(), |it| join.orders().serving(it));
            orders.open_order(&name, keys, referral, None).await
        });
        Ok(opened.await?.map(|admission| {
            let View { reference, expires_at: deadline, .. } = admission.view;
            action_log[case].order = Some(Order { reference, deadline });
            self.world.note(Some(case), format_args!("opens the order {reference}"));
            let person = &mut self.all[case.place()];
            person.token = Some(admission.token);
            let rail = self.rng.pick(&person.behaviour.rails(&self.world.scenario));
            self.plan(case, self.rng.within(0..=10), Action::Choose(rail));
        }))
    }

    async fn choose(
        &mut self,
        case: CaseId,
        rail: Rail,
        service: &mut Service,
        action_log: &mut ActionLog,
    ) -> Outcome {
        let token = self.token(case);
        let chosen =
            service.request("a visitor", async |it| it.orders().choose_rail(&token, rail).await);
        Ok(chosen.await?.map(|view| {
            let Some(told) = view.payment.filter(|it| it.rail == rail) else { return };
            if rail.provider().is_some() {
                let Some(page) = told.checkout_url else { return };
                action_log.buyers.insert(page.clone(), case);
                action_log[case].pages.insert(rail, page);
            }
            let quote = Quote {
                amount: told.amount,
                markup: told.lines.subtotal.map_or(0, |it| told.amount.units - it.units),
                is_rewound: false,
                worth: told.fee.units + told.starting_balance.units,
                told_at: self.world.now(),
            };
            let quotes = &mut action_log[case].quotes;
            quotes.insert(rail, quote);
            let left =
                ChainTime::floor(view.expires_at).unix().saturating_sub(quote.told_at.unix());
            self.world.note(
                Some(case),
                format_args!("is told to pay {} by {rail} within {left} s", quote.amount),
            );

            let others = self.world.scenario.rails().into_iter().filter(|it| *it != rail);
            let other = others.cycle().nth(case.place()).filter(|_| quotes.len() == 1);
            let actions =
                self.all[case.place()].behaviour.plan(&self.rng, (rail, quote), other, left);
            let first_look = actions.first().map_or(0, |(seconds, _)| *seconds.min(&600))
                + self.rng.within(1..=120);
            let look = (quotes.len() == 1).then_some((first_look, Action::Look));
            actions
                .into_iter()
                .chain(look)
                .for_each(|(seconds, action)| self.plan(case, seconds, action));
        }))
    }

    fn pay(
        &self,
        case: CaseId,
        (rail, from): (Rail, &str),
        amount: Asset,
        memo: Memo,
        action_log: &mut ActionLog,
    ) {
        let reference =
            action_log[case].order.expect("they were told how to pay").reference.to_string();
        let text = match memo {
            Memo::Exact => reference,
            Memo::Sloppy => format!(" {}\n", reference.to_uppercase()),
            Memo::Missing => format!("for {case}"),
        };
        let collector = self.world.scenario.collector_on(rail);
        let sent = self.world.chain(rail).transfer(from, collector, amount, &text);
        let names_order = !matches!(memo, Memo::Missing);
        action_log.senders.insert(sent.expect("the wallet is rich"), Sender { case, names_order });
        self.world.note(Some(case), format_args!("@{from} sends {amount} with the memo {text:?}"));
    }

    async fn abandon(&self, case: CaseId, service: &mut Service) -> Outcome {
        let token = self.token(case);
        let left =
            service.request("a visitor", async |it| it.orders().abandon(&token).await).await?;
        Ok(left.map(|_| self.world.note(Some(case), "abandons the order")))
    }

    async fn look(
        &mut self,
        case: CaseId,
        service: &mut Service,
        action_log: &mut ActionLog,
        judge: &mut Judge,
    ) -> Outcome {
        let token = self.token(case);
        let seconds =
            match service.request("a visitor", async |it| it.orders().current(&token).await).await?
            {
                Ok(None) => return Ok(Ok(())),
                Ok(Some(view)) => {
                    judge.behold(case, &view, &self.world, action_log)?;
                    self.settle_own_case(case, &view, service, action_log).await?;
                    if view.can_rename && self.rng.one_in(2) {
                        self.plan(case, self.rng.within(0..=120), Action::Rename);
                    }
                    match view.provisioning.map(|it| it.status) {
                        Some(
                            ProvisioningStatus::CreatingAccount | ProvisioningStatus::Finalizing,
                        ) => 90,
                        Some(ProvisioningStatus::Complete) => 3_600,
                        _ if view.status == Status::Expired && !view.finalizing => 3_600,
                        _ => 600,
                    }
                }
                Err(_) => 120,
            };
        self.plan(case, self.rng.within(1..=seconds), Action::Look);
        Ok(Ok(()))
    }

    /// Has everyone look at their order once more, after all work has ended.
    pub(crate) async fn look_at_the_end(
        &self,
        service: &mut Service,
        action_log: &ActionLog,
        judge: &Judge,
    ) -> Verdict {
        for (case, person) in action_log.ids().zip(&self.all) {
            let Some(token) = &person.token else { continue };
            let look = service.request("a visitor", async |it| it.orders().current(token).await);
            let view = look.await?.ok().flatten();
            judge.behold_at_the_end(case, view.as_ref(), action_log)?;
        }
        Ok(())
    }

    async fn rename(
        &self,
        case: CaseId,
        service: &mut Service,
        action_log: &mut ActionLog,
    ) -> Outcome {
        action_log[case].name = format!("re-{}-{}", case.place(), self.rng.within(0..=999));
        let (token, (name, keys)) = (self.token(case), credentials(case, action_log));
        self.world.note(Some(case), format_args!("asks for @{name} instead"));
        let renamed =
            service.request("a visitor", async |it| it.orders().rename(&token, &name, keys).await);
        Ok(renamed.await?.map(drop))
    }
}

/// The result of an action, unless it showed that a rule was broken.
type Outcome = Verdict<Result<(), Failure>>;

/// The name that they want, and the keys that their browser makes for it.
fn credentials(case: CaseId, action_log: &mut ActionLog) -> (AccountName, Keys) {
    let name = action_log[case].name.clone();
    let keys = case.keys(&name);
    action_log.owner_keys.insert(keys[0], case);
    (name.parse().expect("a valid name"), Keys::new(keys).expect("real keys"))
}
