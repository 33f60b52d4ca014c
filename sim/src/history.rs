//! What the devnets' final blocks hold, read from the chains themselves and through no node, and
//! what the providers' own books say. What may happen only once is judged as it is read.

mod hosted;

use std::collections::{BTreeMap, BTreeSet};

use gangway_graphene::operations::{AccountCreate, CustomJson, Transfer};
use gangway_graphene::{Asset, Authority, ChainTime, Operation, SignedTransaction, TransactionId};
use gangway_join::{Amount, Rail, StatementLine, Unit};
use serde_json::{Value, json};

use crate::action_log::{ActionLog, CaseId, NO_ONE, Sender};
use crate::counters::Heading;
use crate::judge::sponsored::{self, Given};
use crate::judge::{Rule, Verdict};
use crate::market::traders::OP_PREFIX;
use crate::scenario::PROVISIONER;
use crate::world::World;

pub(crate) const WITHDRAWAL_MEMO: &str = "withdrawal";
pub(crate) const REFUND_MEMO: &str = "Refund of payment ";

/// The blocks at or past the deadline in which a transfer still counts.
const MARGIN: usize = 3;

/// More than the chain ever charges for a refund, in units.
const MAX_REFUND_FEE: i64 = 500;

#[derive(Default)]
pub(crate) struct History {
    /// By their [ids](Payment::id).
    pub payments: BTreeMap<String, Payment>,
    pub accounts: BTreeMap<CaseId, Account>,
    pub refunded: BTreeSet<String>,
    /// The names that anyone has registered.
    pub names: BTreeSet<String>,
    /// The block of each transaction on Blurt.
    pub blocks: BTreeMap<TransactionId, u32>,
    /// How many ops the traders have had made final.
    pub market_ops: u32,
    given: Given,
    paid_by: BTreeMap<CaseId, Vec<String>>,
    referred: BTreeSet<String>,
    /// The time of each final block, from the first.
    times: BTreeMap<Rail, Vec<ChainTime>>,
}

pub(crate) struct Payment {
    /// On a chain, the id that Join's manual gives it. Else its rail and the provider's id for it,
    /// since Join's own does not outlast a restore.
    pub id: String,
    pub rail: Rail,
    /// Zero at a provider.
    pub block: u32,
    pub amount: Amount,
    pub sender: Sender,
    pub is_in_time: bool,
    /// Whether it was disputed, or refunded in the provider's dashboard. Join may hear of that
    /// late.
    pub is_reversed: bool,
    /// When its provider last made a refund of it.
    pub refund_made_at: Option<ChainTime>,
}

impl Payment {
    /// The id of the payment that a buyer's page shows as `line`.
    pub(crate) fn id_of(line: &StatementLine) -> String {
        match line.transaction_id.as_ref().filter(|_| line.rail.provider().is_some()) {
            Some(at_provider) => format!("{}:{at_provider}", line.rail),
            None => line.id.clone(),
        }
    }

    pub(crate) fn is_in(&self, rail: Rail, unit: Unit) -> bool {
        (self.rail, self.amount.unit) == (rail, unit)
    }

    /// Whether a restore may have lost its checkout, so that Join cannot find it again.
    pub(crate) fn is_lost(&self, action_log: &ActionLog) -> bool {
        self.rail.provider().is_some() && action_log[self.sender.case].quotes[&self.rail].is_rewound
    }

    /// Whether it is as small as the manual says that dust is.
    pub(crate) fn is_dust(&self) -> bool {
        match self.rail {
            Rail::BLURT => self.amount.units < 1_000,
            Rail::Chain(_) => self.amount.units < 10,
            Rail::Provider(_) => false,
        }
    }
}

/// An account that Join made, or is trying to.
pub(crate) struct Account {
    pub name: String,
    /// The creation fee and the starting balance, in units.
    pub cost: i64,
}

impl History {
    /// Oldest first on each chain.
    pub(crate) fn payments_of(&self, case: CaseId) -> impl Iterator<Item = &Payment> + Clone {
        self.paid_by.get(&case).into_iter().flatten().map(|id| &self.payments[id])
    }

    pub(crate) fn last_final(&self, rail: Rail) -> u32 {
        self.times.get(&rail).map_or(0, Vec::len).try_into().expect("a block number")
    }

    pub(crate) fn final_time(&self) -> ChainTime {
        self.times[&Rail::BLURT].last().copied().unwrap_or_default()
    }

    /// Reads the blocks that have become final, and the providers' news. Returns the cases for
    /// which money has gone out.
    pub(crate) fn read_on(
        &mut self,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict<BTreeSet<CaseId>> {
        let mut paid_out = BTreeSet::new();
        for &rail in &world.scenario.chains {
            let chain = world.chain(rail);
            for number in self.last_final(rail) + 1..=chain.head().last_final {
                let block = chain.block(number).expect("a final block exists");
                self.times.entry(rail).or_default().push(block.header.timestamp);
                for (place, signed) in block.transactions.iter().enumerate() {
                    self.blocks.extend((rail == Rail::BLURT).then(|| (signed.id(), number)));
                    let id = format!("{rail}:{number}:{place}:0");
                    paid_out.extend(self.read(rail, id, signed, world, action_log)?);
                }
            }
        }
        for &rail in world.scenario.hosted {
            for statement in world.provider(rail).take_statements() {
                paid_out.insert(self.read_statement(rail, &statement, world, action_log)?);
            }
        }
        Ok(paid_out)
    }

    fn add(&mut self, payment: Payment) {
        self.paid_by.entry(payment.sender.case).or_default().push(payment.id.clone());
        self.payments.insert(payment.id.clone(), payment);
    }

    fn read(
        &mut self,
        rail: Rail,
        id: String,
        signed: &SignedTransaction,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict<Option<CaseId>> {
        if let Some(Operation::AccountCreate(create)) = signed.transaction.operations.first() {
            self.names.insert(create.new_account_name.to_string());
        }
        if let Some(purpose) = sponsored::purpose_of(signed) {
            world.note(None, format_args!("final: {purpose}"));
            world.count(Heading::Guests, "have a transaction made final");
            return self.given.add(&purpose, signed).map(|()| None);
        }
        match &signed.transaction.operations[..] {
            [Operation::CustomJson(op), ..]
                if op.id.as_bytes().starts_with(OP_PREFIX.as_bytes()) =>
            {
                self.market_ops += 1;
                Ok(None)
            }
            [Operation::AccountCreate(create), rest @ ..] if create.creator == PROVISIONER => {
                let (case, account) = Account::made_by(create, rest, action_log)?;
                let cost = Asset::blurt(account.cost);
                world.note(Some(case), format_args!("final: @{} is made for {cost}", account.name));
                let earlier = self.accounts.insert(case, account);
                Rule::AtMostOnce.require(earlier.is_none(), case, "the order has two accounts")?;
                Ok(Some(case))
            }
            [Operation::Transfer(transfer)] if transfer.memo.as_str() == Some(WITHDRAWAL_MEMO) => {
                Ok(None)
            }
            [Operation::Transfer(transfer)] if transfer.from == PROVISIONER => {
                self.read_refund(rail, transfer, world, action_log).map(Some)
            }
            [Operation::Transfer(Transfer { amount, .. })]
                if let Some(&sender) = action_log.senders.get(&signed.id()) =>
            {
                let deadline = action_log[sender.case].order.expect("they have paid").deadline;
                let times = self.times[&rail].iter().rev();
                let is_in_time =
                    times.take_while(|it| it.timestamp() >= deadline).count() <= MARGIN;
                let timing = if is_in_time { "in time" } else { "late" };
                world.note(Some(sender.case), format_args!("final: {id} of {amount}, {timing}"));
                self.add(Payment {
                    block: self.last_final(rail),
                    amount: (*amount).into(),
                    is_reversed: false,
                    refund_made_at: None,
                    id,
                    rail,
                    sender,
                    is_in_time,
                });
                Ok(None)
            }
            [Operation::CustomJson(referral)] => {
                let name = referral.required_posting_auths.first().expect("a signer").to_string();
                let Some((&case, _)) = self.accounts.iter().find(|(_, it)| it.name == name) else {
                    return Rule::NoStranger.broken(None, format_args!("@{name} is referred"));
                };
                world.note(Some(case), format_args!("final: the referral {}", referral.json));
                credits_the_referrer(case, referral, action_log)?;
                Rule::AtMostOnce.require(
                    self.referred.insert(name),
                    case,
                    "it is referred twice",
                )?;
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    /// Whatever else leaves the provisioning account must be a refund.
    fn read_refund(
        &mut self,
        rail: Rail,
        Transfer { to, amount, memo, .. }: &Transfer,
        world: &World,
        action_log: &ActionLog,
    ) -> Verdict<CaseId> {
        let memo = memo.to_string();
        let id = memo.strip_prefix(REFUND_MEMO).and_then(|rest| rest.split(' ').next());
        let Some(payment) = id.and_then(|id| self.payments.get(id)) else {
            return Rule::NoStranger.broken(None, format_args!("@{to} gets {amount} for {memo:?}"));
        };
        let (id, case) = (&payment.id, payment.sender.case);
        world.note(Some(case), format_args!("final: {amount} goes back to @{to} for {id}"));
        let is_ordered = action_log.refunds_ordered.contains(&(id.clone(), to.to_string()));
        Rule::NoStranger.require(is_ordered || rail != Rail::BLURT, case, "no one ordered that")?;
        let most_kept = if action_log.taken_back.contains(id) { MAX_REFUND_FEE } else { 0 };
        Rule::Covered.require(
            Amount::from(*amount).unit == payment.amount.unit
                && (0..=most_kept).contains(&(payment.amount.units - amount.units)),
            case,
            "the refund is not what was paid",
        )?;
        Rule::AtMostOnce.require(self.refunded.insert(id.clone()), case, "it is refunded twice")?;
        Ok(case)
    }
}

/// The default referrer stands in for one who does not exist, or whom a restore has lost.
fn credits_the_referrer(case: CaseId, referral: &CustomJson, action_log: &ActionLog) -> Verdict {
    let of = |(referrer, campaign)| json!({"referrer": referrer, "campaign": campaign});
    let due = case.referral().filter(|(referrer, _)| *referrer != NO_ONE);
    let credited: Value = serde_json::from_slice(referral.json.as_bytes()).unwrap_or_default();
    Rule::Referrer.require(
        credited == of(due.unwrap_or((PROVISIONER, Some("onboarding"))))
            || action_log[case].is_rewound && credited["referrer"] == PROVISIONER,
        case,
        format_args!("the referral is {credited}, and the link was {due:?}"),
    )
}

impl Account {
    /// Whose account a transaction of Join's makes, going by its keys.
    pub(crate) fn made_by(
        create: &AccountCreate,
        rest: &[Operation],
        action_log: &ActionLog,
    ) -> Verdict<(CaseId, Self)> {
        let name = &create.new_account_name;
        let Some(&case) =
            create.owner.key_auths.keys().find_map(|it| action_log.owner_keys.get(it))
        else {
            return Rule::NoStranger
                .broken(None, format_args!("no newcomer has the keys of @{name}"));
        };
        let [owner, active, posting, memo] = case.keys(&name.to_string());
        let is_theirs = create.owner == Authority::of_key(owner)
            && create.active == Authority::of_key(active)
            && create.posting == Authority::of_key(posting).with_delegate(PROVISIONER.into())
            && create.memo_key == memo;
        Rule::NoStranger.require(is_theirs, case, "the account has other keys than theirs")?;
        let funding = match rest {
            [] => 0,
            [Operation::Transfer(transfer)] if transfer.to == *name => transfer.amount.units,
            _ => return Rule::NoStranger.broken(case, "its funding goes elsewhere"),
        };
        Ok((case, Self { name: name.to_string(), cost: create.fee.units + funding }))
    }
}
