//! W3C trace context: the one id that ties a request to its log records, and to the calls that led
//! to it and follow from it.

use std::fmt;

use const_hex::Buffer;

use crate::Random;

/// The longest `tracestate` that the standard asks every service to pass on.
const MAX_STATE_BYTES: usize = 512;

tokio::task_local! {
    static CURRENT: Trace;
}

/// This service's span in a trace. It prints as a `traceparent` header.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// Shared by every span. A caller may have chosen it, so it proves nothing.
    pub trace_id: u128,
    /// This span.
    pub span_id: u64,
    /// The caller's span.
    pub parent_id: Option<u64>,
    /// Whether the trace is being recorded.
    pub is_sampled: bool,
    /// The caller's `tracestate`, to be passed on.
    pub state: Option<String>,
}

impl Trace {
    /// The first span of a new trace.
    pub fn start(random: &Random) -> Self {
        Self {
            trace_id: u128::from_be_bytes(random.bytes()).max(1),
            span_id: u64::from_be_bytes(random.bytes()).max(1),
            parent_id: None,
            is_sampled: false,
            state: None,
        }
    }

    /// A span under the caller's. `None` if `traceparent` is malformed.
    pub fn follow(traceparent: &str, tracestate: Option<&str>, random: &Random) -> Option<Self> {
        let mut fields = traceparent.splitn(5, '-');
        let mut hex = |digits| {
            let is_hex = |text: &&str| text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
            let text = fields.next().filter(|text| text.len() == digits).filter(is_hex)?;
            u128::from_str_radix(text, 16).ok()
        };
        let (version, trace_id, parent_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // Only a later version may add fields.
        let is_overlong = version == 0 && fields.next().is_some();
        if version == 0xff || is_overlong || trace_id == 0 || parent_id == 0 {
            return None;
        }
        Some(Self {
            trace_id,
            parent_id: parent_id.try_into().ok(),
            is_sampled: flags & 1 == 1,
            state: tracestate.filter(|state| state.len() <= MAX_STATE_BYTES).map(str::to_owned),
            ..Self::start(random)
        })
    }

    /// The trace of the request that this task is serving.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    /// Makes this the current trace while `work` runs. What it logs carries the `trace_id`.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// The trace's id as logs and collectors show it.
    pub fn id(&self) -> String {
        const_hex::encode(self.trace_id.to_be_bytes())
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every response has this text, and padded numbers take several times as long to format.
        let (mut trace, mut span) = (Buffer::<16>::new(), Buffer::<8>::new());
        let trace = trace.format(&self.trace_id.to_be_bytes());
        let span = span.format(&self.span_id.to_be_bytes());
        let flags = if self.is_sampled { "-01" } else { "-00" };
        ["00-", trace, "-", span, flags].iter().try_for_each(|part| f.write_str(part))
    }
}
