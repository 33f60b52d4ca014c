//! Safeguards of the money path, each with a mistake that would remove it.

pub(super) struct Safeguard {
    pub name: &'static str,
    /// A file, a piece of it, and what to put there instead.
    pub edits: &'static [(&'static str, &'static str, &'static str)],
}

pub(super) const SAFEGUARDS: &[Safeguard] = &[
    // Payments are taken from reversible blocks too.
    Safeguard {
        name: "finality gate",
        edits: &[(
            "crates/join/src/workers/scan.rs",
            "inbox.take(&mut change, finalized, fees, true)",
            "inbox.take(&mut change, &[finalized, reversible].concat(), fees, true)",
        )],
    },
    // A transaction is replaced once the newest block, and not a final one, is past its expiration.
    Safeguard {
        name: "expiry proof",
        edits: &[(
            "crates/join/src/workers/scan.rs",
            "final_time: cursor.time,",
            "final_time: reversible.last().map_or(cursor.time, |it| it.time),",
        )],
    },
    // A payment that has bought an account is still held, and so can be refunded.
    Safeguard {
        name: "consume-once",
        edits: &[(
            "crates/join/src/service/payments.rs",
            "(Disposition::Consumed, true)",
            "(Disposition::Held, false)",
        )],
    },
    // A fork undoes only the inclusions that this process has seen for itself.
    Safeguard {
        name: "offline fork revert",
        edits: &[
            (
                "crates/join/src/domain/outbox.rs",
                "let seen = seen.or(self.inclusion.filter(|earlier| earlier.block > position.tip_block));",
                "SEEN.with_borrow_mut(|ids| ids.extend(seen.map(|it| it.id)));
                 let seen = seen.or(self.inclusion.filter(|earlier| earlier.block > position.tip_block
                     || !SEEN.with_borrow(|ids| ids.contains(&earlier.id))));",
            ),
            (
                "crates/join/src/domain/outbox.rs",
                "impl ChainTx {",
                "thread_local!(pub(crate) static SEEN: std::cell::RefCell<Vec<TransactionId>> = Default::default());
                 impl ChainTx {",
            ),
            (
                "crates/join/src/workers/engine.rs",
                "let join = join.clone();",
                "crate::domain::outbox::SEEN.take(); let join = join.clone();",
            ),
        ],
    },
    // The window closes one block late.
    Safeguard {
        name: "closure boundary",
        edits: &[(
            "crates/join/src/domain/obligation.rs",
            "crossing.number() - 1 + INCLUSION_MARGIN",
            "crossing.number() + INCLUSION_MARGIN",
        )],
    },
    // One node's word is enough.
    Safeguard {
        name: "quorum",
        edits: &[("crates/chain/src/settings.rs", "nodes.len().clamp(1, 2)", "1")],
    },
    // A webhook's signature need only be well formed.
    Safeguard {
        name: "webhook signature",
        edits: &[(
            "crates/pay/src/gateway.rs",
            "mac.verify_slice(&claim).is_ok()",
            "claim.len() == mac.finalize().into_bytes().len()",
        )],
    },
    // A restored backup books an invited account as the relay's, so its code keeps that use.
    Safeguard {
        name: "invitation's uses after a restore",
        edits: &[(
            "crates/join/src/service/restore.rs",
            "let order = Order { intent: Intent::Sponsored(Budget { sponsor, ceiling: 0 }), ..order };",
            "let sponsor = Sponsor::Relay(crate::domain::day_of(change.now));
             let order = Order { intent: Intent::Sponsored(Budget { sponsor, ceiling: 0 }), ..order };",
        )],
    },
    // A reward that a restored backup finds on the chain costs its budget nothing.
    Safeguard {
        name: "rewards' budget after a restore",
        edits: &[(
            "crates/join/src/service/rewards.rs",
            "Charge { day, cost, budget: cost }",
            "Charge { day, cost: 0, budget: cost }",
        )],
    },
    // Whoever has an order's cookie can send its payment back.
    Safeguard {
        name: "owner key for a buyer's refund",
        edits: &[(
            "crates/join/src/service/orders/remedies.rs",
            "order.keys.owner == signer",
            "signer.is_on_curve()",
        )],
    },
];
