//! Settings read the same however the file was saved, and faults are named without their values.

use gangway_core::config::{Config, Env};
use gangway_core::db::DatabaseUrl;

const FILE: &str = "# settings\n\nexport A=1\n  B = two words  # why\nC=\"x # y\" # why\n\
                    D='$HOME\\n\"'\nE=a#b=c\nF=\nG= # unset\n";

#[test]
fn an_env_file_reads_the_same_in_every_encoding() {
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    for bytes in
        [FILE.into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    {
        let bytes: Vec<u8> = bytes;
        let env = Env::parse(&bytes).unwrap();
        let values = ["A", "B", "C", "D", "E"].map(|key| env.get(key).unwrap());
        assert_eq!(values, ["1", "two words", "x # y", "$HOME\\n\"", "a#b=c"]);
        assert_eq!((env.get("F"), env.get("G")), (None, None));
    }
}

#[test]
fn every_bad_line_is_named_and_none_is_quoted() {
    let faults = Env::parse(b"A=1\nhunter2\nA=2\nB=\"hunter2\nC='a'hunter2\n=x").unwrap_err();
    assert_eq!(
        faults.to_string(),
        "env file line 2: must look like KEY=value; A: is set twice, on lines 1 and 3; \
         B: has no closing quote; C: has text after its closing quote; \
         env file line 6: must look like KEY=value"
    );
    assert!(Env::parse(b"A=\xff").unwrap_err().to_string().contains("UTF-8"));
}

#[test]
fn a_missing_or_huge_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "#".repeat(256 * 1024 + 1)).unwrap();
    let fault = |path| Env::load(Some(path)).unwrap_err().to_string();
    assert!(fault(file.path()).ends_with("it is over 256 KiB"));
    assert!(fault(&file.path().with_extension("gone")).starts_with("--env-file: cannot read"));
}

#[test]
fn all_faults_are_reported_at_once() {
    let env =
        [("N", "11"), ("ON", "maybe"), ("LIST", "1, x,3"), ("SHORT", "abc"), ("WIF", "hunter2")];
    let mut config = Config::new(env.into_iter().collect());
    config.required::<u8>("GONE");
    config.required::<u8>("GONE");
    config.within("N", 1..=10, 5);
    config.flag("ON", true);
    config.list::<u8>("LIST", "");
    config.secret("SHORT", 32);
    config.secret_with("WIF", |text| Err::<(), _>(format!("{text} is no key")));
    assert_eq!(
        config.finish(Some(())).unwrap_err().to_string(),
        "GONE: is required; N: must be a number from 1 to 10; ON: must be true or false; \
         LIST: item 2: invalid digit found in string; SHORT: must be at least 32 characters long; \
         WIF: is not valid"
    );
}

#[test]
fn defaults_fill_only_what_is_unset() {
    let mut config = Config::new(Env::new().with("N", 7).with("ON", "OFF").with("EMPTY", ""));
    let read = (
        config.or("N", 1),
        config.or("EMPTY", 2),
        config.flag("ON", true),
        config.list("L", "4,5"),
    );
    assert_eq!(config.finish(Some(read)), Ok((7, 2, false, vec![4, 5])));
}

#[test]
fn secrets_never_print() {
    let env = Env::new().with("KEY", "hunter2").with("DATABASE_URL", "postgres://u:hunter2@h/d");
    let mut config = Config::new(env);
    let (key, url) = (config.secret("KEY", 1).unwrap(), DatabaseUrl::read(&mut config).unwrap());
    assert_eq!(key.expose(), "hunter2");
    assert!(!format!("{config:?} {key:?} {url:?}").contains("hunter2"));
}

#[test]
fn the_database_is_named_once_and_absolutely() {
    let cases: [(&[_], _); 11] = [
        (&[], "DATABASE_URL: is required"),
        (
            &[("ORDER_STORE_FILE", "orders.db")],
            "ORDER_STORE_FILE: must name a file by its absolute",
        ),
        (
            &[("DATABASE_URL", "sqlite://:memory:")],
            "DATABASE_URL: must name a file by its absolute",
        ),
        (&[("DATABASE_URL", "sqlite:///a.db?mode=rwc")], "DATABASE_URL: takes no options"),
        (&[("DATABASE_URL", "sqlite:///a.db\n")], "DATABASE_URL: has a line break"),
        (&[("DATABASE_URL", "sqlite:///a.db\nPORT=1")], "DATABASE_URL: has a line break"),
        (&[("DATABASE_URL", "sqlite:///a.db\u{200b}")], "DATABASE_URL: has a line break"),
        (&[("DATABASE_URL", "sqlite:///a.db\"")], "DATABASE_URL: ends in a space or a quote"),
        (&[("ORDER_STORE_FILE", "/a.db ")], "ORDER_STORE_FILE: ends in a space or a quote"),
        (&[("DATABASE_URL", "mysql://h/d")], "DATABASE_URL: must start with"),
        (&[("DATABASE_URL", "sqlite:///a"), ("ORDER_STORE_FILE", "/b")], "DATABASE_URL: cannot be"),
    ];
    for (env, expected) in cases {
        let mut config = Config::new(env.iter().copied().collect());
        let url = DatabaseUrl::read(&mut config);
        let fault = config.finish(url).unwrap_err().to_string();
        assert!(fault.starts_with(expected), "{fault}");
    }
}

#[test]
fn a_database_is_recognized_however_it_is_spelt() {
    let folder = tempfile::tempdir().unwrap();
    let same = |one: &str, other: &str| {
        let urls = [one, other].map(|url| url.replace("DIR", folder.path().to_str().unwrap()));
        let [one, other] = urls.map(|url| url.parse::<DatabaseUrl>().unwrap());
        one.is_same_database(&other)
    };
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    assert!(same("sqlite://DIR/a.db", "sqlite://DIR/./sub/../a.db"));
    assert!(same("postgres://me:x@LOCALHOST/shop", "postgresql://you@127.0.0.1:5432/shop"));
    assert!(!same("sqlite://DIR/a.db", "sqlite://DIR/sub/a.db"));
    assert!(!same("postgres://me@localhost/shop", "postgres://me@localhost/shop_dev"));
}
