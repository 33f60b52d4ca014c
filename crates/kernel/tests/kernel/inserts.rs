//! An insert that relies on the order of a table's columns can silently swap two of them.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// The tables that `source` inserts into without naming their columns.
fn tables_filled_by_position(source: &str) -> Vec<&str> {
    let inserts = source.split("INSERT INTO ").skip(1);
    // A macro may put the table's name between two literals, and give it an alias.
    let inserts = inserts
        .map(|rest| rest.strip_prefix('"').and(rest.split_once(" AS ")).map_or(rest, |it| it.1));
    let inserts = inserts.filter_map(|rest| rest.split_once(char::is_whitespace));
    inserts
        .filter(|(_, rest)| !rest.trim_start().starts_with('('))
        .map(|(table, _)| table)
        .collect()
}

#[test]
fn every_insert_names_its_columns() {
    let sample = "INSERT INTO a VALUES (1); INSERT INTO b\n (n) VALUES (1)";
    assert_eq!(tables_filled_by_position(sample), ["a"]);

    let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    for file in crates.flat_map(|it| WalkDir::new(it.unwrap().path().join("src"))) {
        let path = file.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            assert_eq!(tables_filled_by_position(&source), [""; 0], "in {}", path.display());
        }
    }
}
