//! `settings!`, in each of its forms.

use std::net::IpAddr;

use gangway_core::config::{Config, Env, Secret, Source, parse_list};
use gangway_core::settings;

settings! {
    const KEYS;
    /// How many people fit
    /// in one class.
    SEATS: u32 [for_review] = 12, in 1..=100;
    /// A range with no default.
    OFFSET: i32, in -5..=5;
    /// A fraction.
    SHARE: f64 = 0.5, in 0.0..=1.0;
    /// A flag.
    OPEN: bool = true;
    /// A list.
    PORTS: Vec<u16> = "80,443";
    /// A type with `FromStr`.
    ADDRESS: IpAddr;
    /// A parser, which also reads the default.
    COLOUR: u32 = "ff", with |text| u32::from_str_radix(text, 16);
    /// A required secret.
    TOKEN: Secret [required, secret];
    /// A secret whose parser quotes it.
    PIN: u32 [secret], with quoting;
    /// A secret whose parser does not.
    COOKIE_KEY: Secret [generated], with |text| Secret::of_at_least(32, text);
    /// A secret that stored data depends on.
    PEPPER: u32 [generated_per_database], with quoting;
    /// A list of secrets, whose parser quotes the item at fault.
    OLD_PINS: Vec<Pin> [secret], with parse_list;
}

fn quoting(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("`{text}` is not a number"))
}

#[derive(Debug)]
struct Pin;

impl std::str::FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        quoting(text).map(|_| Self)
    }
}

fn config(pairs: &[(&str, &str)]) -> Config {
    Config::new(Env::from_iter(pairs.iter().copied()))
}

fn faults(config: Config) -> Vec<String> {
    let faults = config.finish(Some(())).err().unwrap_or_default();
    faults.iter().map(|(key, why)| format!("{key}: {why}")).collect()
}

#[test]
fn an_unset_or_empty_setting_gives_its_default_or_none() {
    let mut config = config(&[("SEATS", ""), ("ADDRESS", "")]);
    assert_eq!(SEATS.read(&mut config), 12);
    assert_eq!(SHARE.read(&mut config), 0.5);
    assert!(OPEN.read(&mut config));
    assert_eq!(PORTS.read(&mut config), [80, 443]);
    assert_eq!(COLOUR.read(&mut config), 255);
    assert_eq!(OFFSET.read(&mut config), None);
    assert_eq!(ADDRESS.read(&mut config), None);
    assert!(!SEATS.is_set(&config));
    assert_eq!(faults(config), [""; 0]);
}

#[test]
fn each_form_reads_its_value() {
    let mut config = config(&[
        ("SEATS", "100"),
        ("OFFSET", "-5"),
        ("SHARE", "1"),
        ("OPEN", "Off"),
        ("PORTS", " 1, 2,"),
        ("ADDRESS", "192.0.2.1"),
        ("COLOUR", "10"),
        ("TOKEN", "hunter2"),
    ]);
    assert_eq!(SEATS.read(&mut config), 100);
    assert_eq!(OFFSET.read(&mut config), Some(-5));
    assert_eq!(SHARE.read(&mut config), 1.0);
    assert!(!OPEN.read(&mut config));
    assert_eq!(PORTS.read(&mut config), [1, 2]);
    assert_eq!(ADDRESS.read(&mut config), Some([192, 0, 2, 1].into()));
    assert_eq!(COLOUR.read(&mut config), 16);
    assert_eq!(TOKEN.read(&mut config).unwrap().expose(), "hunter2");
    assert_eq!(faults(config), [""; 0]);
}

#[test]
fn all_faults_come_together_and_each_comes_once() {
    let mut config =
        config(&[("SEATS", "101"), ("SHARE", "NaN"), ("OPEN", "ajar"), ("PORTS", "x,1,70000")]);
    for _ in 0..2 {
        assert_eq!(SEATS.read(&mut config), 12);
        SHARE.read(&mut config);
        OPEN.read(&mut config);
        PORTS.read(&mut config);
        assert!(TOKEN.read(&mut config).is_none());
        assert_eq!(ADDRESS.require(&mut config), None);
        COLOUR.fault(&mut config, format_args!("cannot be set together with {SEATS}"));
    }
    let expected = [
        "SEATS: must be a number from 1 to 100",
        "SHARE: must be a number from 0 to 1",
        "OPEN: must be true or false",
        "PORTS: item 1: invalid digit found in string, and item 3: number too large to fit in target type",
        "TOKEN: is required",
        "ADDRESS: is required",
        "COLOUR: cannot be set together with SEATS",
    ];
    assert_eq!(faults(config), expected);
}

#[test]
fn a_secret_is_never_quoted() {
    let mut config = config(&[
        ("TOKEN", "hunter2"),
        ("PIN", "hunter2"),
        ("COOKIE_KEY", "hunter2"),
        ("PEPPER", "hunter2"),
        ("OLD_PINS", "1234, hunter2"),
    ]);
    let values = (
        TOKEN.read(&mut config),
        PIN.read(&mut config),
        COOKIE_KEY.read(&mut config),
        PEPPER.read(&mut config),
        OLD_PINS.read(&mut config),
    );
    let expected = [
        "PIN: is not valid",
        "COOKIE_KEY: must be at least 32 characters long",
        "PEPPER: is not valid",
        "OLD_PINS: is not valid",
    ];
    let printed = format!("{values:?} {config:?} {TOKEN}");
    assert_eq!(faults(config), expected);
    assert!(!printed.contains("hunter2"), "{printed}");
}

#[test]
fn the_list_describes_each_setting_in_order() {
    let names: Vec<_> = KEYS.iter().map(|key| key.name).collect();
    assert_eq!(
        names.join(" "),
        "SEATS OFFSET SHARE OPEN PORTS ADDRESS COLOUR TOKEN PIN COOKIE_KEY PEPPER OLD_PINS"
    );
    assert_eq!(SEATS.key.about, "How many people fit in one class.");
    assert_eq!(
        [SEATS.key.range, OFFSET.key.range, OPEN.key.range],
        [Some("1 to 100"), Some("-5 to 5"), None]
    );
    for (key, source, is_secret, needs_review) in [
        (SEATS.key, Source::Optional("12"), false, true),
        (PORTS.key, Source::Optional("80,443"), false, false),
        (ADDRESS.key, Source::Optional(""), false, false),
        (TOKEN.key, Source::Required, true, false),
        (COOKIE_KEY.key, Source::GeneratedPerFile, true, false),
        (PEPPER.key, Source::GeneratedPerDatabase, true, false),
    ] {
        assert_eq!(
            (key.source, key.is_secret, key.needs_review),
            (source, is_secret, needs_review),
            "{}",
            key.name
        );
    }
}
