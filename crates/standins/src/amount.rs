//! Amounts, as hundred-millionths of a currency's main unit.

pub(crate) const ONE: i64 = 100_000_000;

/// Reads a number such as `12.50`, with at most `decimals` decimals.
pub(crate) fn parse(text: &str, decimals: usize) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let amount: u64 = format!("{whole}{fraction:0<8}").parse().ok()?;
    amount.try_into().ok().filter(|_| !whole.is_empty() && fraction.len() <= decimals)
}

/// Formats `amount` with `decimals` decimals, or more if it needs them.
pub(crate) fn show(amount: i64, decimals: usize) -> String {
    let fraction = format!("{:08}", amount % ONE);
    let text = format!("{}.{:0<decimals$}", amount / ONE, fraction.trim_end_matches('0'));
    text.trim_end_matches('.').to_owned()
}
