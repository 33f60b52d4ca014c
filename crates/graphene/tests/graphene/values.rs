//! Reading and writing the protocol's values.

use gangway_graphene::*;

#[test]
fn amounts_are_exact_or_refused() {
    for text in ["0.000 BLURT", "-0.001 BLURT", "9223372036854775.807 BLURT", "1.000001 VESTS"] {
        assert_eq!(text.parse::<Asset>().unwrap().to_string(), text);
    }
    for (text, error) in [
        ("1.00 BLURT", AssetError::Precision(3)),
        ("1.000", AssetError::Symbol),
        ("1.000 DOGE", AssetError::Symbol),
        ("+1.000 BLURT", AssetError::Number),
        ("9223372036854775.808 BLURT", AssetError::Overflow),
    ] {
        assert_eq!(text.parse::<Asset>(), Err(error), "{text}");
    }
}

#[test]
fn bare_numbers_are_never_rounded() {
    let read = |text| Asset::from_decimal(text, Symbol::Blurt);
    assert_eq!(read("200"), Ok(Asset::blurt(200_000)));
    assert_eq!(read("0.5"), Ok(Asset::blurt(500)));
    assert_eq!(read("0.0005"), Err(AssetError::Precision(3)));
    for text in ["", "1,5", "1e3", "-1", ".5", "5."] {
        assert_eq!(read(text), Err(AssetError::Number), "{text}");
    }
}

#[test]
fn arithmetic_refuses_overflow_and_mixed_symbols() {
    let hive = Asset { units: 1, symbol: Symbol::Hive };
    assert_eq!(Asset::blurt(1).checked_add(hive), None);
    assert_eq!(Asset::blurt(i64::MAX).checked_add(Asset::blurt(1)), None);
    assert_eq!(Asset::blurt(3).checked_sub(Asset::blurt(1)), Some(Asset::blurt(2)));
}

#[test]
fn a_refused_name_says_why() {
    for (name, error) in [
        ("ab", NameError::TooShort),
        ("abcdefghijklmnopq", NameError::TooLong),
        ("Abc", NameError::BadCharacter),
        ("abc.de", NameError::PartTooShort),
        ("1abc", NameError::BadStart),
        ("abc-", NameError::BadEnd),
    ] {
        assert_eq!(name.parse::<AccountName>(), Err(error), "{name}");
    }
}

#[test]
fn a_mistyped_key_is_refused() {
    let key = PrivateKey::from_seed("test");
    let public = key.public_key().to_string();
    let mistype = |text: &str| {
        format!("{}{}", &text[..text.len() - 1], if text.ends_with('2') { 3 } else { 2 })
    };
    assert_eq!(public.replace("BLT", "STM").parse::<PublicKey>(), Err(KeyError::Prefix));
    assert_eq!(mistype(&public).parse::<PublicKey>(), Err(KeyError::Checksum));
    assert_eq!(public.repeat(1_000).parse::<PublicKey>(), Err(KeyError::Shape));
    assert_eq!(mistype(&key.to_wif()).parse::<PrivateKey>().unwrap_err(), KeyError::Checksum);
    assert!(!format!("{key:?}").contains(&key.to_wif()));
}

#[test]
fn the_null_key_parses_but_is_no_point() {
    let null: PublicKey = "BLT1111111111111111111111111111111114T1Anm".parse().unwrap();
    assert_eq!(null, PublicKey::default());
    assert!(!null.is_on_curve());
}

#[test]
fn times_take_only_the_nodes_form() {
    assert_eq!("1970-01-01T00:01:00".parse(), Ok(ChainTime::from_unix(60)));
    assert_eq!("1969-12-31T23:59:59".parse(), Ok(ChainTime::from_unix(u32::MAX)));
    for text in
        ["2026-01-01T00:00:00Z", "2026-01-01T00:00:00.000", "2026-01-01", "9999-01-01T00:00:00"]
    {
        assert_eq!(text.parse::<ChainTime>(), Err(TimeError), "{text}");
    }
}
