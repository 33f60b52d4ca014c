//! Prints results as they come, as Markdown.

use std::fmt::{self, Display};
use std::fs;
use std::time::Duration;

use anyhow::Result;

use crate::options::options;

/// A bound on a figure, with the figure's unit.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64, &'static str),
    AtMost(f64, &'static str),
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound, unit) => write!(f, "≥ {}{unit}", rounded(*bound)),
            Self::AtMost(bound, unit) => write!(f, "≤ {}{unit}", rounded(*bound)),
        }
    }
}

/// What ten times the work may cost, over what the work did.
const TENFOLD: Target = Target::AtMost(10.0, "×");

pub(crate) fn machine() -> Result<()> {
    let processor = fs::read_to_string("/proc/cpuinfo")?;
    let model =
        processor.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (cores, load) =
        (std::thread::available_parallelism()?, fs::read_to_string("/proc/loadavg")?);
    let load = load.split(' ').next().unwrap_or_default();
    println!(
        "{cores} cores of {}, at a load of {load}.",
        model.unwrap_or(("", "no known model")).1
    );
    if options().trial {
        println!("This is a trial with little data, so its figures mean nothing.");
    }
    if cfg!(debug_assertions) {
        println!(
            "The benchmark itself is a debug build. Its stand-in nodes are slower, and so are the \
             baselines of the catch-up and of indexing orders."
        );
    }
    Ok(())
}

/// Opens a table of [`row`]s.
pub(crate) fn table(title: &str) {
    head(title, &["Work", "Gangway", "Baseline", "Result", "Target"]);
}

pub(crate) fn row(
    work: &str,
    ours: impl Display,
    baseline: impl Display,
    result: f64,
    target: Target,
) {
    let (unit, is_met) = match target {
        Target::AtLeast(bound, unit) => (unit, result >= bound),
        Target::AtMost(bound, unit) => (unit, result <= bound),
    };
    let (result, verdict) = (rounded(result), if is_met { "" } else { ", **missed**" });
    println!("| {work} | {ours} | {baseline} | {result}{unit} | {target}{verdict} |");
}

/// A row whose target cannot be judged, because its baseline is not installed.
pub(crate) fn row_without_baseline(work: &str, ours: impl Display, target: Target) {
    println!("| {work} | {ours} | Not installed | | {target}, **not judged** |");
}

/// What one run took.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) time: Duration,
    pub(crate) megabytes: f64,
}

/// Compares a run with one of ten times its size, if there was such a run.
pub(crate) fn growth(work: &str, costs: &[Cost]) {
    let &[small, large] = costs else { return };
    let [before, after] = [small, large].map(|it| it.time.as_secs_f64());
    let seconds = |seconds| format!("{} s", rounded(seconds));
    row(
        &format!("{work}, tenfold: time"),
        seconds(after),
        seconds(before),
        after / before,
        TENFOLD,
    );
    let [before, after] = [small, large].map(|it| it.megabytes);
    let size = |megabytes| format!("{megabytes:.0} MB");
    row(
        &format!("{work}, tenfold: peak memory"),
        size(after),
        size(before),
        after / before,
        TENFOLD,
    );
}

/// A table of times in milliseconds, with a column for each of `runs`.
pub(crate) fn times(title: &str, labels: &[&str], runs: &[(String, Vec<Duration>)]) {
    let names = runs.iter().map(|(name, _)| name.as_str());
    head(title, &Vec::from_iter(["Median, in ms"].into_iter().chain(names)));
    for (index, label) in labels.iter().enumerate() {
        let cells = runs.iter().map(|(_, times)| rounded(millis(times[index])));
        println!("| {label} | {} |", Vec::from_iter(cells).join(" | "));
    }
}

pub(crate) fn head(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub(crate) fn micros(time: Duration) -> String {
    format!("{} µs", rounded(time.as_secs_f64() * 1e6))
}

pub(crate) fn rate(count: u32, time: Duration) -> f64 {
    f64::from(count) / time.as_secs_f64()
}

pub(crate) fn per_second(rate: f64) -> String {
    format!("{}/s", grouped(rate))
}

/// A whole number, with commas.
pub(crate) fn grouped(number: impl Into<f64>) -> String {
    let digits = format!("{:.0}", number.into());
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub(crate) fn rounded(number: f64) -> String {
    match number {
        ..10.0 if number.fract() != 0.0 => format!("{number:.2}"),
        ..100.0 if number.fract() != 0.0 => format!("{number:.1}"),
        _ => grouped(number),
    }
}

pub(crate) fn median<T: PartialOrd + Copy>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).expect("a measurement is a number"));
    values[values.len() / 2]
}
