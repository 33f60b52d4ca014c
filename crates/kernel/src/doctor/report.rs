//! What `doctor` prints.

use gangway_web::{Check, Verdict};
use serde_json::{Value, json};

use crate::table;

const FINDING_WIDTH: usize = 64;

pub(super) fn text(checks: &[Check]) -> String {
    let mut rows = vec![["Result", "Check", "Finding"].map(String::from)];
    for Check { subject, finding, verdict, .. } in checks {
        let (result, remedy) = result_and_remedy(verdict);
        let mut lines = table::wrap(finding, FINDING_WIDTH).into_iter();
        rows.push([result.to_owned(), subject.clone(), lines.next().unwrap_or_default()]);
        let remedy = remedy.map(|remedy| table::wrap(&format!("Remedy: {remedy}"), FINDING_WIDTH));
        let lines = lines.chain(remedy.into_iter().flatten());
        rows.extend(lines.map(|line| [String::new(), String::new(), line]));
    }
    table::plain(&rows)
}

pub(super) fn json(checks: &[Check]) -> Value {
    let row = |Check { subject, finding, verdict, .. }: &Check| {
        let (result, remedy) = result_and_remedy(verdict);
        let result = result.to_lowercase();
        json!({"check": subject, "result": result, "finding": finding, "remedy": remedy})
    };
    checks.iter().map(row).collect()
}

fn result_and_remedy(verdict: &Verdict) -> (&'static str, Option<&str>) {
    match verdict {
        Verdict::Pass => ("ok", None),
        Verdict::Skipped => ("skipped", None),
        Verdict::Warning { remedy } => ("warning", Some(remedy)),
        Verdict::Failure { remedy } => ("FAILED", Some(remedy)),
    }
}
