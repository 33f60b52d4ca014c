//! Charts, as SVG. Widths are percentages and nothing is scaled, so their text is as large on a
//! phone as on a desktop.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;

use super::grouped;

/// A column chart. Each column shows a total, with a part of it in a stronger colour. The same
/// numbers follow in a collapsed table.
#[derive(Clone, Debug, Template)]
#[template(path = "console/columns.html")]
#[must_use]
pub struct Columns {
    whole: &'static str,
    part: &'static str,
    columns: Vec<(String, u64, u64)>,
}

impl Columns {
    /// No columns yet. The two names are for the legend.
    pub fn new(whole: &'static str, part: &'static str) -> Self {
        Self { whole, part, columns: Vec::new() }
    }

    /// Adds a column on the right.
    pub fn column(mut self, label: impl Display, whole: u64, part: u64) -> Self {
        self.columns.push((label.to_string(), whole, part));
        self
    }

    fn top(&self) -> u64 {
        round_up(self.columns.iter().map(|(_, whole, _)| *whole).max().unwrap_or(0))
    }

    /// The percentage of the width at which `columns` of them end.
    fn across(&self, columns: f64) -> String {
        format!("{:.2}%", 100.0 * columns / self.columns.len() as f64)
    }

    /// The first, middle and last labels: as many as fit on a phone.
    fn axis(&self) -> Vec<&str> {
        let last = self.columns.len().saturating_sub(1);
        let mut places = vec![0, last / 2, last];
        places.dedup();
        places.into_iter().filter_map(|at| Some(self.columns.get(at)?.0.as_str())).collect()
    }
}

/// Rows of bars, each as long as its share of the largest: a funnel, or a ranking.
#[derive(Clone, Debug, Default, Template)]
#[template(path = "console/bars.html")]
#[must_use]
pub struct Bars {
    bars: Vec<(String, u64, String)>,
}

impl Bars {
    /// No bars yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a bar at the bottom. `note` stands beside its value, and may be empty.
    pub fn bar(mut self, label: impl Display, value: u64, note: impl Display) -> Self {
        self.bars.push((label.to_string(), value, note.to_string()));
        self
    }

    fn top(&self) -> u64 {
        self.bars.iter().map(|(_, value, _)| *value).max().unwrap_or(0)
    }
}

impl HtmlSafe for Columns {}
impl HtmlSafe for Bars {}

fn share(value: &u64, top: &u64) -> String {
    format!("{:.2}%", 100.0 * *value as f64 / (*top).max(1) as f64)
}

/// The least round number that is no less than `value`, and whose half is round too.
fn round_up(value: u64) -> u64 {
    let powers = (0..19).map(|exponent| 10_u64.pow(exponent));
    let mut round = powers.flat_map(|power| [2, 4, 6, 8, 10].map(|step| step * power));
    round.find(|&top| top >= value).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_ends_on_a_round_number() {
        assert_eq!(
            [0, 2, 3, 10, 11, 601, u64::MAX].map(round_up),
            [2, 2, 4, 10, 20, 800, u64::MAX]
        );
    }

    #[test]
    fn a_column_is_as_tall_as_its_share_of_the_scale() {
        let chart = Columns::new("Orders", "Paid").column("<Mon>", 3, 1).column("Tue", 0, 0);
        let svg = chart.to_string();
        assert!(svg.contains(r#"height="75.00%""#) && svg.contains(r#"height="25.00%""#), "{svg}");
        assert!(!svg.contains("<Mon>") && !svg.contains("NaN"), "{svg}");
        assert!(!Bars::new().bar("None", 0, "").to_string().contains("NaN"));
    }
}
