//! The languages that the funnel comes with, and the setting that adds to them.

use std::path::PathBuf;

use gangway_web::languages::Sources;

gangway_core::settings! {
    pub(crate) const KEYS;
    /// A folder of files such as es.json or pt-BR.json, which change the funnel's wording or add a
    /// language.
    LANGUAGES_DIR: PathBuf;
}

pub(super) const SOURCES: Sources<'static> = Sources {
    built_in: &[
        ("en", include_str!("../../../templates/funnel/messages.json")),
        ("de", include_str!("../../../templates/funnel/languages/de.json")),
        ("es", include_str!("../../../templates/funnel/languages/es.json")),
        ("fr", include_str!("../../../templates/funnel/languages/fr.json")),
        ("pl", include_str!("../../../templates/funnel/languages/pl.json")),
    ],
    of_site: &[],
    folder: LANGUAGES_DIR,
    always_filled: &["provisioner"],
};
