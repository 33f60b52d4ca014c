//! Everything that is made to go wrong.
//!
//! The [`Interrupter`] causes faults inside Join's work, at a call or a write. The [`Environment`]
//! changes between blocks. The [`FaultyTransport`] carries Join's calls through both. The
//! [`Providers`] do what payment providers do unasked.

mod environment;
mod interrupter;
mod providers;
mod transport;

pub(crate) use self::environment::Environment;
pub(crate) use self::interrupter::{Interrupter, Interruption, is_injected};
pub(crate) use self::providers::Providers;
pub(crate) use self::transport::FaultyTransport;

macro_rules! faults {
    ($($kind:ident = $name:literal, one in $odds:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Fault { $($kind),* }

        impl Fault {
            pub(crate) const ALL: &[Self] = &[$(Self::$kind),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$kind => $name),* }
            }

            /// The odds in a run of medium severity.
            pub(crate) fn usual_odds(self) -> u32 {
                match self { $(Self::$kind => $odds),* }
            }
        }
    };
}

faults! {
    // At each call.
    CrashBeforeCall = "crash before a call", one in 3_000;
    CrashAfterCall = "crash after a call", one in 3_000;
    Pause = "pause in the middle of a step", one in 400;
    NullReply = "node returns null", one in 60;
    Timeout = "node times out", one in 60;
    // At each write.
    CrashBeforeCommit = "crash before a commit", one in 400;
    CrashAfterCommit = "crash after a commit", one in 400;
    FailedStatement = "statement fails", one in 500;
    FailedCommit = "commit fails", one in 150;
    UnconfirmedCommit = "commit succeeds and reports failure", one in 150;
    // At each pause.
    Takeover = "takeover from a paused owner", one in 5;
    // At each block.
    Downtime = "downtime", one in 150;
    Restore = "restore from an older backup", one in 250;
    Fork = "fork", one in 15;
    Halt = "chain halts", one in 500;
    Lag = "node lags", one in 40;
    Stall = "node stalls", one in 100;
    Outage = "node fails", one in 50;
    Invention = "node invents a payment or an op", one in 40;
    Omission = "node omits a transaction", one in 40;
    FalseFinality = "node overstates finality", one in 60;
    FeeChange = "fees change", one in 80;
    ClockJump = "clock jumps", one in 200;
    Squatter = "stranger takes a name", one in 25;
    // At each block. These last for a while.
    LostBroadcast = "broadcast lost", one in 100;
    LateBroadcast = "broadcast late", one in 70;
    DoubledBroadcast = "broadcast doubled", one in 70;
    UnansweredBroadcast = "broadcast unanswered", one in 70;
    // At each block of downtime.
    OfflineFork = "fork while down", one in 6;
    // At each call to a provider.
    ProviderTimeout = "provider times out", one in 25;
    LostReply = "provider acts, and its reply is lost", one in 20;
    // At each webhook.
    LostWebhook = "webhook lost", one in 4;
    LateWebhook = "webhook late", one in 5;
    DoubledWebhook = "webhook doubled", one in 5;
    // At each refund that a provider has delayed.
    FailedRefund = "provider's refund fails", one in 4;
    // At each block.
    ForgedWebhook = "webhook forged", one in 10;
    ProviderOutage = "provider is down", one in 60;
    SellerRefused = "provider refuses the seller", one in 300;
    OutsideRefund = "refund in the provider's dashboard", one in 40;
    // At each call to a node, which has handled it.
    HangUp = "node hangs up before or in its reply", one in 60;
    // At each fee that is paid in Bitcoin, and again for its confirmation.
    LateExplorer = "explorers are late", one in 2;
    // At each call to an explorer.
    ExplorerTimeout = "explorer times out", one in 4;
    LyingExplorer = "explorer lies", one in 4;
}

impl Fault {
    /// Whether only a run with providers can have it.
    pub(crate) fn is_of_providers(self) -> bool {
        (Self::ProviderTimeout..=Self::OutsideRefund).contains(&self)
    }
}
