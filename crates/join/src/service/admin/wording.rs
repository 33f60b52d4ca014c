//! The texts that both the console and the command line show.

use gangway_graphene::Asset;

use crate::domain::{
    Adjustment, Books, BooksStatus, InvitationFault, Payment, PaymentMatch, Refund, RefundState,
    Stage, TransferKind, operations,
};

const WILL_BE_CREATED: &str = "account will be created, unless it is already on chain";

pub(crate) fn accepted(worth: Asset) -> String {
    format!("Accepted as {worth}. The {WILL_BE_CREATED}.")
}

pub(crate) fn attached(pays_the_order: bool) -> String {
    match pays_the_order {
        true => format!("Attached. It pays the order, and the {WILL_BE_CREATED}."),
        false => "Attached. It does not pay the order by itself: accept it, or refund it if it \
                  bought nothing."
            .to_owned(),
    }
}

/// How to send a refund by hand, so that Join finds it.
pub(crate) fn send_by_hand(payment: &Payment) -> String {
    let (amount, memo) = (payment.amount, operations::refund_memo(&payment.id, None));
    let collector = payment.recipient().unwrap_or_default();
    format!(
        "Send {amount} from @{collector} with the memo “{memo}”. Join then finds the refund by itself."
    )
}

pub(crate) fn refund_state(refund: &Refund) -> &'static str {
    let is_by_hand = crate::service::by_hand::is_used_on(refund.rail);
    match refund.state {
        RefundState::Pending if refund.claim_url.is_some() => "Not claimed yet",
        RefundState::Pending if is_by_hand && refund.transaction_id.is_none() => "Not sent yet",
        RefundState::Pending => "On its way",
        RefundState::Done => "Sent",
        RefundState::Failed => "Failed",
    }
}

pub(crate) fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::AwaitingPayment => "Awaiting payment",
        Stage::PaymentObserved => "Payment seen",
        Stage::Expired => "Expired",
        Stage::PaymentHeld => "Payment held",
        Stage::ManualReview => "Manual review",
        Stage::Creating => "Creating account",
        Stage::WaitingForFunds => "Waiting for funds",
        Stage::NeedsIntervention => "Needs intervention",
        Stage::Complete => "Complete",
        Stage::Refunded => "Refunded",
        Stage::UnusedGift => "Unused gift",
        Stage::NotCreated => "Not created",
    }
}

/// A review's reason or a transaction's outcome, as a sentence.
pub(crate) fn trouble(word: &str) -> &str {
    match word {
        "underpaid" => "Less than the quote was paid in time.",
        "overpaid" => "More was paid than BLURT_MAX_OVERPAYMENT allows.",
        "wrong_asset" => "It was paid in another asset than the quote's.",
        "displaced" => "It was unpaid, and a newer order needed its reservation.",
        "replaced" => "Its buyer went on with another order.",
        "fee_unpayable" => "The creation fee rose above the whole payment.",
        "attempts_exhausted" => "Every transaction that was signed for it expired.",
        "name_taken" => "Someone else took the name first.",
        "referral_window_missed" => "The hour in which a referral counts had passed.",
        "already_spent" => {
            "The chain shows that the payment or the budget may have been used before a restore."
        }
        "not_required" => {
            "There was no account, no referral for it, too little in it for the fee, or it was made before a restore."
        }
        other => other,
    }
}

pub(crate) fn why_held(payment: &Payment) -> &'static str {
    match payment.standing {
        _ if payment.is_disputed() => "Disputed",
        _ if payment.taken_back > 0 => "Partly refunded",
        PaymentMatch::Gift => standing(PaymentMatch::Gift),
        _ if payment.is_counted => "Account not made",
        _ if payment.is_dust() => "Dust",
        other => standing(other),
    }
}

pub(crate) fn standing(standing: PaymentMatch) -> &'static str {
    match standing {
        PaymentMatch::Suspect => "Not as ordered",
        PaymentMatch::Part => "Part of the quote",
        PaymentMatch::Completing => "Account not made",
        PaymentMatch::Gift => "Unused gift",
        PaymentMatch::Overpaid => "Overpaid",
        PaymentMatch::WrongAsset => "Wrong asset",
        PaymentMatch::Late => "Late",
        PaymentMatch::Again => "Paid again",
        PaymentMatch::Uninvited => "Not asked for",
        PaymentMatch::Unmatched => "No matching order",
        PaymentMatch::NoRoom => "Paid after its order was displaced",
        PaymentMatch::Dust => "Dust",
    }
}

pub(crate) fn invitation_state(fault: Option<InvitationFault>) -> &'static str {
    match fault {
        None => "Valid",
        Some(InvitationFault::UsedUp) => "Used up",
        Some(InvitationFault::Expired) => "Expired",
        Some(InvitationFault::Revoked | InvitationFault::Unknown) => "Revoked",
    }
}

pub(crate) fn transfer_kind(kind: TransferKind) -> &'static str {
    match kind {
        TransferKind::Sent => "Transfer",
        TransferKind::Savings => "To savings",
        TransferKind::Recurrent => "Recurrent",
    }
}

/// What the checks of the books came to.
pub(crate) fn verdict(books: &Books) -> String {
    match (books.status, books.through_block) {
        (BooksStatus::Different, _) => "The books do not balance.".to_owned(),
        (BooksStatus::Incomplete, _) => "The books cannot be closed yet.".to_owned(),
        (_, Some(block)) => format!("The books are balanced through block {block}."),
        (_, None) => "The books are not compared with the chain. That takes a reading of the \
                      balance at each end of the period, and there is only one."
            .to_owned(),
    }
}

pub(crate) fn booked(Adjustment { amount, block, time, .. }: &Adjustment) -> String {
    format!("Booked {amount} at block {block}, on {}.", time.strftime("%-d %B %Y"))
}

/// The BLURT side of the books, as titled lists.
pub(crate) fn sums(books: &Books) -> Vec<(&'static str, Vec<(String, Asset)>)> {
    let flows = &books.flows;
    let list = |lines: &[(&str, Asset)], sign: i64, total: Asset| {
        let booked = books.adjustments.iter().filter(|it| it.amount.units.signum() == sign);
        let booked = booked
            .map(|it| (format!("Booked: {}", it.reason), Asset::blurt(it.amount.units.abs())));
        let lines = lines.iter().map(|&(label, amount)| (label.to_owned(), amount));
        lines.chain(booked).chain([("Total".to_owned(), total)]).collect()
    };
    let came_in = [("Payments", flows.payments()), ("Top-ups", flows.top_ups)];
    let mut went_out = vec![
        ("Creation fees", flows.creation_fees),
        ("Network fees", flows.network_fees),
        ("Starting balances", flows.funding),
        ("Refunds", flows.refunds),
        ("Sent by hand", flows.other),
    ];
    went_out.extend((flows.rewards.units > 0).then_some(("Rewards", flows.rewards)));
    let gifts = books.unused_gifts;
    let sponsored = [
        ("Given by invitations".to_owned(), flows.invitations),
        ("Given by the relay's sign-ups".to_owned(), flows.sign_ups),
        (format!("Reserved now for unused gifts ({})", gifts.count), gifts.worth),
    ];
    let sponsored: Vec<_> = sponsored.into_iter().filter(|(_, it)| it.units > 0).collect();
    let balance = books.balance.filter(|_| books.through_block.is_some()).map(|it| {
        vec![
            (format!("At block {}", it.opening_block), it.opening),
            ("+ Came in".to_owned(), it.came_in),
            ("- Went out".to_owned(), it.went_out),
            ("= By the books".to_owned(), it.expected),
            (format!("On chain at block {}", it.closing_block), it.on_chain),
        ]
    });
    let lists = [
        ("BLURT that came in", list(&came_in, 1, flows.came_in())),
        ("BLURT that went out", list(&went_out, -1, flows.went_out())),
    ];
    let sponsored = (!sponsored.is_empty()).then_some(("Sponsored accounts", sponsored));
    lists
        .into_iter()
        .chain(sponsored)
        .chain(balance.map(|rows| ("The provisioning account", rows)))
        .collect()
}
