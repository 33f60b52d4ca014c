//! The newcomers. They use the desk as the funnel does, and pay from a wallet.

use std::collections::BTreeMap;
use std::sync::Arc;

use gangway_graphene::{AccountName, Asset, ChainTime};
use gangway_join::{Keys, ProvisioningStatus, Rail, Token, Unit, View};

use crate::conduct::{Conduct, Deed, Memo};
use crate::diary::{CaseId, Diary, Order, Quote, Sender};
use crate::dice::{Dice, Part};
use crate::judge::{Judge, Verdict};
use crate::service::{Failure, Service};
use crate::tally::Heading;
use crate::world::World;

const WALLET: &str = "alice";
const TRIES: u32 = 8;

pub(crate) struct People {
    world: Arc<World>,
    dice: Dice,
    all: Vec<Person>,
    /// When each of those who are still to come will, the last first.
    arrivals: Vec<ChainTime>,
    agenda: BTreeMap<ChainTime, Vec<(CaseId, Deed)>>,
}

struct Person {
    conduct: Conduct,
    token: Option<Token>,
    failures: u32,
}

impl People {
    pub(crate) fn new(world: Arc<World>) -> Self {
        let (scenario, dice) = (&world.scenario, Dice::new(world.scenario.seed, Part::People));
        let arrival = |_| world.after(dice.within(0..=scenario.storm_seconds * 9 / 10));
        let mut arrivals: Vec<_> = (0..scenario.newcomers).map(arrival).collect();
        arrivals.sort_by(|a, b| b.cmp(a));
        Self { world, dice, all: Vec::new(), arrivals, agenda: BTreeMap::new() }
    }

    pub(crate) fn are_done(&self) -> bool {
        let mut deeds = self.agenda.values().flatten();
        self.arrivals.is_empty() && deeds.all(|(_, deed)| matches!(deed, Deed::Look))
    }

    /// Does all that is due.
    pub(crate) async fn act(
        &mut self,
        service: &mut Service,
        diary: &mut Diary,
        judge: &mut Judge,
    ) -> Verdict {
        let now = self.world.now();
        while self.arrivals.pop_if(|at| *at <= now).is_some() {
            self.arrive(diary);
        }
        while let Some(due) = self.agenda.first_entry().filter(|it| *it.key() <= now) {
            for (case, deed) in due.remove() {
                let outcome = match deed {
                    Deed::Open => self.open(case, service, diary).await?,
                    Deed::Choose(rail) => self.choose(case, rail, service, diary).await?,
                    Deed::Pay(rail, amount, memo) => {
                        self.pay(case, rail, amount, memo, diary);
                        Ok(())
                    }
                    Deed::Abandon => self.abandon(case, service).await?,
                    Deed::Look => self.look(case, service, diary, judge).await?,
                    Deed::Rename => self.rename(case, service, diary).await?,
                };
                outcome.unwrap_or_else(|failure| self.bear(case, deed, failure));
            }
        }
        Ok(())
    }

    fn plan(&mut self, case: CaseId, seconds: u32, deed: Deed) {
        self.agenda.entry(self.world.after(seconds)).or_default().push((case, deed));
    }

    fn token(&self, case: CaseId) -> Token {
        self.all[case.place()].token.clone().expect("they have opened an order")
    }

    fn bear(&mut self, case: CaseId, deed: Deed, failure: Failure) {
        let person = &mut self.all[case.place()];
        match failure {
            Failure::Refused(why) => self.world.note(Some(case), format_args!("is told: {why}")),
            _ if person.failures < TRIES => {
                person.failures += 1;
                let seconds = self.dice.within(5..=20) * person.failures;
                self.plan(case, seconds, deed);
            }
            _ => self.world.note(Some(case), "gives up"),
        }
    }

    fn arrive(&mut self, diary: &mut Diary) {
        let has_second_chain = self.world.scenario.rails.len() > 1;
        let (conduct, habit) = match self.dice.pick(&Conduct::ALL) {
            (odd, _) if odd.needs_a_second_chain() && !has_second_chain => Conduct::ALL[0],
            _ if self.dice.one_in(4) => Conduct::ALL[0],
            odd => odd,
        };
        let rival = diary.ids().filter(|_| conduct == Conduct::Races).collect::<Vec<_>>();
        let name = match self.dice.any(&rival) {
            Some(&rival) => diary[rival].name.clone(),
            None => format!("new-{}", self.all.len()),
        };
        let case = diary.begin(name);
        self.all.push(Person { conduct, token: None, failures: 0 });
        self.world.count(Heading::People, habit);
        self.world.note(Some(case), format_args!("wants @{}, and will {habit}", diary[case].name));
        self.plan(case, 0, Deed::Open);
    }

    async fn open(&mut self, case: CaseId, service: &mut Service, diary: &mut Diary) -> Outcome {
        let (name, keys) = credentials(case, diary);
        let opened =
            service.request("a visitor", async |it| it.open_order(&name, keys, None, None).await);
        Ok(opened.await?.map(|admission| {
            let View { reference, expires_at: deadline, .. } = admission.view;
            diary[case].order = Some(Order { reference, deadline });
            self.world.note(Some(case), format_args!("opens the order {reference}"));
            let (person, rails) = (&mut self.all[case.place()], &self.world.scenario.rails);
            person.token = Some(admission.token);
            let rail = match person.conduct {
                Conduct::WrongAsset => rails[1],
                _ => self.dice.pick(rails),
            };
            self.plan(case, self.dice.within(0..=10), Deed::Choose(rail));
        }))
    }

    async fn choose(
        &mut self,
        case: CaseId,
        rail: Rail,
        service: &mut Service,
        diary: &mut Diary,
    ) -> Outcome {
        let token = self.token(case);
        let chosen = service.request("a visitor", async |it| it.choose_rail(&token, rail).await);
        Ok(chosen.await?.map(|view| {
            let Some(told) = view.payment.filter(|it| it.rail == rail) else { return };
            let Unit::Coin(symbol) = told.amount.unit else { return };
            let quote = Quote {
                amount: Asset { units: told.amount.units, symbol },
                worth: told.fee.units + told.starting_balance.units,
                told_at: self.world.now(),
            };
            let quotes = &mut diary[case].quotes;
            quotes.insert(rail, quote);
            let left =
                ChainTime::floor(view.expires_at).unix().saturating_sub(quote.told_at.unix());
            self.world
                .note(Some(case), format_args!("is told to pay {} within {left} s", quote.amount));

            let other =
                self.world.scenario.rails.iter().copied().find(|it| !quotes.contains_key(it));
            let deeds = self.all[case.place()].conduct.plan(&self.dice, (rail, quote), other, left);
            let first_look =
                deeds.first().map_or(left, |(seconds, _)| seconds + self.dice.within(1..=120));
            let look = (quotes.len() == 1).then_some((first_look, Deed::Look));
            deeds
                .into_iter()
                .chain(look)
                .for_each(|(seconds, deed)| self.plan(case, seconds, deed));
        }))
    }

    fn pay(&self, case: CaseId, rail: Rail, amount: Asset, memo: Memo, diary: &mut Diary) {
        let reference = diary[case].order.expect("they were told how to pay").reference.to_string();
        let text = match memo {
            Memo::Exact => reference,
            Memo::Sloppy => format!(" {}\n", reference.to_uppercase()),
            Memo::Missing => format!("for {case}"),
        };
        let collector = self.world.scenario.collector_on(rail);
        let sent = self.world.chain(rail).transfer(WALLET, collector, amount, &text);
        let names_order = !matches!(memo, Memo::Missing);
        diary.senders.insert(sent.expect("the wallet is rich"), Sender { case, names_order });
        self.world.note(Some(case), format_args!("sends {amount} with the memo {text:?}"));
    }

    async fn abandon(&self, case: CaseId, service: &mut Service) -> Outcome {
        let token = self.token(case);
        let left = service.request("a visitor", async |it| it.abandon(&token).await).await?;
        Ok(left.map(|_| self.world.note(Some(case), "abandons the order")))
    }

    async fn look(
        &mut self,
        case: CaseId,
        service: &mut Service,
        diary: &Diary,
        judge: &mut Judge,
    ) -> Outcome {
        let token = self.token(case);
        let seconds =
            match service.request("a visitor", async |it| it.current(&token).await).await? {
                Ok(None) => return Ok(Ok(())),
                Ok(Some(view)) => {
                    judge.behold(case, &view, diary)?;
                    if view.can_rename && self.dice.one_in(2) {
                        self.plan(case, self.dice.within(0..=120), Deed::Rename);
                    }
                    match view.provisioning.map(|it| it.status) {
                        Some(
                            ProvisioningStatus::CreatingAccount | ProvisioningStatus::Finalizing,
                        ) => 90,
                        Some(ProvisioningStatus::Complete) => 3_600,
                        _ => 600,
                    }
                }
                Err(_) => 120,
            };
        self.plan(case, self.dice.within(1..=seconds), Deed::Look);
        Ok(Ok(()))
    }

    async fn rename(&self, case: CaseId, service: &mut Service, diary: &mut Diary) -> Outcome {
        diary[case].name = format!("re-{}-{}", case.place(), self.dice.within(0..=999));
        let (token, (name, keys)) = (self.token(case), credentials(case, diary));
        self.world.note(Some(case), format_args!("asks for @{name} instead"));
        let renamed = service.request("a visitor", async |it| it.rename(&token, &name, keys).await);
        Ok(renamed.await?.map(drop))
    }
}

/// How a deed went, unless it showed a rule to be broken.
type Outcome = Verdict<Result<(), Failure>>;

/// The name that they want, and the keys that their browser makes for it.
fn credentials(case: CaseId, diary: &mut Diary) -> (AccountName, Keys) {
    let name = diary[case].name.clone();
    let keys = case.keys(&name);
    diary.owner_keys.insert(keys[0], case);
    (name.parse().expect("a valid name"), Keys::new(keys).expect("real keys"))
}
