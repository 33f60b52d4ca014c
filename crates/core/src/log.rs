//! Turns `tracing` events into one line each: `<ISO time> <LEVEL> <message> key=value …`, or JSON.
//!
//! Whatever a message or a value holds, it cannot start a new line, steer a terminal or grow a
//! record without bound. Debug and info go to standard output, the rest to standard error.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::Clock;
use crate::config::Config;
use crate::trace::Trace;

const MAX_MESSAGE_CHARS: usize = 4_000;
const MAX_VALUE_CHARS: usize = 500;
const MAX_FIELDS: usize = 24;

/// Libraries whose routine records are too many, and may quote the data that they carry.
const QUIET_TARGETS: [&str; 7] = ["axum", "h2", "hyper", "reqwest", "rustls", "sqlx", "tower"];

crate::settings! {
    pub const KEYS;
    /// debug, info, warn or error.
    pub LOG_LEVEL: Level = "info", with |text| match &*text.to_ascii_lowercase() {
        "debug" => Ok(Level::DEBUG),
        "info" => Ok(Level::INFO),
        "warn" => Ok(Level::WARN),
        "error" => Ok(Level::ERROR),
        _ => Err("must be debug, info, warn or error"),
    };
    /// text or json.
    pub LOG_FORMAT: bool = "text", with |text| match &*text.to_ascii_lowercase() {
        "text" => Ok(false),
        "json" => Ok(true),
        _ => Err("must be text or json"),
    };
}

/// What to log, and in which format.
#[derive(Clone, Debug)]
pub struct Logging {
    level: Level,
    json: bool,
    clock: Clock,
}

impl Logging {
    /// Reads `LOG_LEVEL` and `LOG_FORMAT`. A bad value leaves the default, so that its own fault
    /// can still be logged.
    pub fn read(config: &mut Config, clock: Clock) -> Self {
        Self { level: LOG_LEVEL.read(config), json: LOG_FORMAT.read(config), clock }
    }

    /// Logs to the standard streams for the rest of the process. The first call wins.
    pub fn install(&self) {
        let _ = tracing::subscriber::set_global_default(self.subscriber(print));
    }

    /// As [`install`](Self::install), but logs only warnings and errors. It is for a command that
    /// prints its result to standard output.
    pub fn install_quietly(&self) {
        Self { level: self.level.min(Level::WARN), ..self.clone() }.install();
    }

    /// Whether records are JSON. If so, nothing else should be printed among them.
    pub fn is_json(&self) -> bool {
        self.json
    }

    /// A subscriber that hands each finished line, without its line break, to `sink`.
    pub(crate) fn subscriber<F>(&self, sink: F) -> impl Subscriber + Send + Sync + use<F>
    where
        F: Fn(Level, &str) + Send + Sync + 'static,
    {
        let quiet = QUIET_TARGETS.map(|target| (target, self.level.min(Level::WARN)));
        tracing_subscriber::registry()
            .with(Lines { logging: self.clone(), sink })
            .with(Targets::new().with_default(self.level).with_targets(quiet))
    }

    /// Writes the `FATAL` record with which a process exits, whether or not logging is installed.
    pub fn fatal(&self, code: &str, message: &str) {
        let message = clip(message, MAX_MESSAGE_CHARS);
        let record = Record { message, fields: vec![("code", code.into())] };
        print(Level::ERROR, &self.line("FATAL", record));
    }

    fn line(&self, level: &str, Record { message, fields }: Record) -> String {
        let time = format!("{:.3}", self.clock.now());
        if self.json {
            let mut object = Map::new();
            let header = [("time", time), ("level", level.to_owned()), ("message", message)];
            for (key, value) in header.into_iter().map(|(k, v)| (k, v.into())).chain(fields) {
                object.entry(key).or_insert(value);
            }
            return defuse(&Value::Object(object).to_string());
        }
        let mut line = format!("{time} {level} {message}");
        for (key, value) in fields {
            let _ = match value {
                Value::String(text) if is_bare(&text) => write!(line, " {key}={text}"),
                json => write!(line, " {key}={json}"),
            };
        }
        defuse(&line)
    }
}

/// A closed pipe must not stop the service, so a failed write is dropped.
fn print(level: Level, line: &str) {
    let _ = match level {
        Level::WARN | Level::ERROR => writeln!(io::stderr().lock(), "{line}"),
        _ => writeln!(io::stdout().lock(), "{line}"),
    };
}

fn is_bare(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_graphic() && !b"\"=\\".contains(&b))
}

/// Escapes, as JSON would, whatever can break a line or reorder it on screen.
fn defuse(line: &str) -> String {
    let mut safe = String::with_capacity(line.len());
    for c in line.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

struct Lines<F> {
    logging: Logging,
    sink: F,
}

impl<S: Subscriber, F: Fn(Level, &str) + 'static> Layer<S> for Lines<F> {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut record = Record::default();
        event.record(&mut record);
        record.fields.extend(Trace::current().map(|trace| ("trace_id", trace.id().into())));
        let level = *event.metadata().level();
        (self.sink)(level, &self.logging.line(level.as_str(), record));
    }
}

#[derive(Default)]
struct Record {
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Record {
    fn push(&mut self, field: &Field, value: impl Into<Value>) {
        if self.fields.len() < MAX_FIELDS {
            self.fields.push((field.name(), value.into()));
        }
    }
}

impl Visit for Record {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = clip(value, MAX_MESSAGE_CHARS),
            _ => self.push(field, clip(value, MAX_VALUE_CHARS)),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.push(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.push(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.push(field, value);
    }
}
