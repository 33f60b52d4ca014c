//! Everything that is made to go wrong.
//!
//! The [`Interrupter`] causes faults inside Join's work, at a call or a write. The [`Environment`]
//! changes between blocks. The [`FaultyTransport`] carries Join's calls through both.

mod environment;
mod interrupter;
mod transport;

pub(crate) use self::environment::Environment;
pub(crate) use self::interrupter::{Interrupter, Interruption, is_injected};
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
    Invention = "node invents a payment", one in 40;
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
}
