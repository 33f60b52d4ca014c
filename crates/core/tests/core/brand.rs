//! `customer.json`: optional, and strict once it is there.

use std::fs;

use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Service};
use serde_json::{Value, json};

fn parse(mut fields: Value) -> Result<Brand, String> {
    fields.as_object_mut().unwrap().entry("name").or_insert("Pier".into());
    Brand::parse(&fields.to_string())
}

#[test]
fn the_file_beside_the_env_file_is_found_and_a_named_one_must_exist() {
    let folder = tempfile::tempdir().unwrap();
    let read = |lines: &str| {
        let path = folder.path().join("prod.env");
        fs::write(&path, format!("PUBLIC_ORIGIN=https://pier.example\n{lines}")).unwrap();
        let mut config = Config::new(Env::read_file(&path).unwrap());
        let brand = Brand::read(&mut config);
        config.finish(Some(brand.name)).map_err(|faults| faults.to_string())
    };
    assert_eq!(read("").unwrap(), "pier.example");
    fs::write(folder.path().join("customer.json"), "\u{feff}{\r\n\"name\": \" Pier \"}\r\n")
        .unwrap();
    assert_eq!(read("").unwrap(), "Pier");
    assert!(read("CUSTOMER_FILE=other.json").unwrap_err().starts_with("CUSTOMER_FILE: cannot use"));
}

#[test]
fn values_are_normalized() {
    let brand = parse(json!({
        "domain": "Pier.Example",
        "tagline": "",
        "contacts": [{"phone": "+1 (555) 0100"}, {"email": "help@pier.example", "primary": true}],
        "hours": [{"days": "Sat-Mon, wednesday", "opens": "9 am", "closes": "5:30 PM"}],
        "sites": [{"host": "ADMIN.pier.example", "service": "admin"}],
    }))
    .unwrap();
    assert_eq!((brand.domain.as_deref(), &brand.tagline), (Some("pier.example"), &None));
    assert_eq!(brand.contact().unwrap().email.as_deref(), Some("help@pier.example"));
    let hours = &brand.hours[0];
    assert_eq!(
        format!("{:?} {} {}", hours.days, hours.opens, hours.closes),
        "[Monday, Wednesday, Saturday, Sunday] 09:00:00 17:30:00"
    );
    assert_eq!(
        (&*brand.sites[0].host, brand.sites[0].service),
        ("admin.pier.example", Service::Admin)
    );
}

#[test]
fn each_mistake_is_refused_by_its_field() {
    let primary = json!({"phone": "112", "primary": true});
    let site = json!({"host": "a.example", "service": "api"});
    for (fields, expected) in [
        (json!({"name": " "}), "name: must not be empty"),
        (json!({"name": "Pier\r\nBcc: x@example.com"}), "name: must be one line"),
        (json!({"name": "P".repeat(201)}), "name: must be at most 200"),
        (json!({"tagLine": "x"}), "tagLine: unknown field"),
        (json!({"domain": "https://pier.example"}), "domain: must be a host name"),
        (json!({"time_zone": "Berlin"}), "time_zone: `Berlin` is not a time zone"),
        (json!({"currency": "€"}), "currency: must be a code"),
        (json!({"color": "red;}"}), "color: must look like"),
        (json!({"logo": "//cdn.example/logo.png"}), "logo: must be a path on this site"),
        (json!({"socials": [{"name": "x", "url": "javascript:1"}]}), "socials[0].url: must start"),
        (json!({"contacts": [{"email": "help"}]}), "contacts[0].email: must look like"),
        (json!({"contacts": [{"label": "Help"}]}), "contacts[0]: needs an email or a phone"),
        (json!({"contacts": [primary, primary]}), "contacts: only one can be primary"),
        (json!({"hours": [{"days": "Mo", "opens": "9:00", "closes": "17:00"}]}), "hours[0]: days"),
        (json!({"hours": [{"days": "Mon", "opens": "9", "closes": "5 pm"}]}), "hours[0]: opens"),
        (json!({"sites": [{"host": "a.example", "service": "blog"}]}), "sites[0].service: must be"),
        (json!({"sites": [site, site]}), "sites: a.example is bound to api twice"),
    ] {
        let error = parse(fields).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(Brand::parse(r#"{"name":"A"}{"name":"B"}"#).unwrap_err().contains("trailing"));
    assert!(Brand::parse(r#"{"name":"A","name":"B"}"#).unwrap_err().contains("duplicate field"));
}
