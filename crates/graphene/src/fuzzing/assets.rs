//! An amount is read exactly or not at all, and whatever is read can be printed and read again.

use crate::{Asset, Dialect, Network, ServedAsset, Symbol, ToJson};

/// Takes the bytes as an amount's text, as a bare number, and as a node's JSON.
pub fn assets(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(asset) = text.parse::<Asset>() {
        let (number, symbol) = text.split_once(' ').unwrap();
        assert_eq!(symbol, asset.symbol.as_str());
        assert_eq!(number.replacen('.', "", 1).parse(), Ok(asset.units));
        survives_printing(asset);
    }
    for symbol in [Symbol::Blurt, Symbol::Vests] {
        let read = Asset::from_decimal(&text, symbol).ok();
        assert_eq!(read.map(|asset| asset.units), units_by_hand(&text, symbol));
    }
    if let Ok(served) = serde_json::from_slice::<ServedAsset>(bytes) {
        for network in Network::ALL {
            let Ok(asset) = served.on(network) else { continue };
            let tokens = [Some(network.coin()), network.dollar(), Some(Symbol::Vests)];
            assert!(tokens.contains(&Some(asset.symbol)), "{asset} on {network}");
            survives_printing(asset);
        }
    }
}

fn survives_printing(asset: Asset) {
    assert_eq!(asset.to_string().parse(), Ok(asset));
    for dialect in [Dialect::Condenser, Dialect::Typed] {
        let served: ServedAsset = serde_json::from_slice(&asset.to_json(dialect)).unwrap();
        assert!(Network::ALL.into_iter().any(|network| served.on(network) == Ok(asset)));
    }
}

/// The reference: digit by digit, in checked arithmetic.
fn units_by_hand(number: &str, symbol: Symbol) -> Option<i64> {
    let (mut units, mut decimals) = (0_i64, None::<u32>);
    for (at, character) in number.char_indices() {
        if character == '.' && decimals.is_none() && at > 0 {
            decimals = Some(0);
        } else {
            units = units.checked_mul(10)?.checked_add(character.to_digit(10)?.into())?;
            decimals = decimals.map(|count| count + 1);
        }
    }
    let missing = u32::from(symbol.precision()).checked_sub(decimals.unwrap_or(0))?;
    units.checked_mul(10_i64.pow(missing)).filter(|_| !number.is_empty() && decimals != Some(0))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn asset() -> impl Strategy<Value = Asset> {
        let units = prop_oneof![any::<i64>(), -9_999..9_999_i64, select(&[i64::MIN, i64::MAX])];
        let symbol = select(&[Symbol::Blurt, Symbol::Vests, Symbol::Hbd]);
        (units, symbol).prop_map(|(units, symbol)| Asset { units, symbol })
    }

    proptest! {
        #[test]
        fn every_amount_survives_printing(asset in asset()) {
            survives_printing(asset);
        }

        #[test]
        fn text_is_read_exactly_or_not_at_all(
            text in r"[-+]?[0-9]{0,20}(\.[0-9]{0,7})?( BLURT| VESTS| SBD|  ?[A-Za-z]{0,5})?",
        ) {
            assets(text.as_bytes());
        }

        #[test]
        fn a_node_s_amount_is_one_of_its_own_chain(
            json in r#"\["-?[0-9]{1,20}",[36],"@@0000000(13|21|37|99)"\]"#,
        ) {
            assets(json.as_bytes());
        }

        #[test]
        fn sums_and_differences_are_exact_or_absent(left in asset(), right in asset()) {
            let (a, b) = (i128::from(left.units), i128::from(right.units));
            let exact = |units: i128| {
                let units = units.try_into().ok().filter(|_| left.symbol == right.symbol)?;
                Some(Asset { units, ..left })
            };
            prop_assert_eq!(left.checked_add(right), exact(a + b));
            prop_assert_eq!(left.checked_sub(right), exact(a - b));
        }
    }

    #[test]
    fn the_most_negative_amount_is_read_back() {
        assets(br#"["-9223372036854775808",3,"@@000000021"]"#);
    }
}
