//! Which Firestore database to open, and how it is reached.

use std::fmt;
use std::path::PathBuf;

use gangway_core::config::{Config, Env, Key};
use gangway_core::{settings, urls};

settings! {
    const KEYS;
    /// The host and port of Google's emulator, which is then used in place of Firestore.
    FIRESTORE_EMULATOR_HOST: String;
    /// A service account's key file, for Firestore. On Google Cloud none is needed.
    GOOGLE_APPLICATION_CREDENTIALS: PathBuf;
}

const DEFAULT_DATABASE: &str = "(default)";
const MAX_NAME_BYTES: usize = 63;

/// `firestore://PROJECT` or `firestore://PROJECT/DATABASE`. It holds no secret.
#[derive(Clone, Debug)]
pub struct FirestoreUrl {
    project: String,
    database: String,
    pub(crate) route: Route,
}

/// The emulator is a separate variant, so that no credentials are ever looked up for it.
#[derive(Clone, Debug)]
pub(crate) enum Route {
    Emulator { origin: String },
    Google { key_file: Option<PathBuf> },
}

impl FirestoreUrl {
    /// The settings that [`parse`](Self::parse) reads.
    pub const KEYS: &[Key] = KEYS;

    /// The error reads as the rest of a sentence that starts with the setting's name.
    pub fn parse(text: &str, env: &Env) -> Result<Self, String> {
        let path = text.strip_prefix("firestore://").unwrap_or_default().trim_end_matches('/');
        let (project, database) = path.split_once('/').unwrap_or((path, DEFAULT_DATABASE));
        if !is_name(project) || !(is_name(database) || database == DEFAULT_DATABASE) {
            return Err(format!(
                "must be firestore://PROJECT or firestore://PROJECT/DATABASE, each an id of up to \
                 {MAX_NAME_BYTES} lowercase letters, digits and hyphens that starts with a letter"
            ));
        }
        let config = &mut Config::new(env.clone());
        let route = match FIRESTORE_EMULATOR_HOST.read(config) {
            Some(host) => Route::Emulator { origin: origin_of(&host)? },
            // Google keeps these names for emulators.
            None if project.starts_with("demo-") => {
                return Err(format!("names a demo project, which needs {FIRESTORE_EMULATOR_HOST}"));
            }
            None => Route::Google { key_file: GOOGLE_APPLICATION_CREDENTIALS.read(config) },
        };
        Ok(Self { project: project.to_owned(), database: database.to_owned(), route })
    }

    /// Whether it leads to the emulator, which keeps its data in memory.
    pub fn is_emulated(&self) -> bool {
        matches!(self.route, Route::Emulator { .. })
    }

    /// The URL in its canonical form.
    pub fn place(&self) -> String {
        format!("firestore://{}/{}", self.project, self.database)
    }

    /// Whether both lead to the same documents.
    pub fn is_same_database(&self, other: &Self) -> bool {
        self.place() == other.place() && self.is_emulated() == other.is_emulated()
    }

    /// What the name of each of its documents starts with.
    pub(crate) fn root(&self) -> String {
        format!("projects/{}/databases/{}/documents", self.project, self.database)
    }
}

impl fmt::Display for FirestoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let emulated = if self.is_emulated() { " in the emulator" } else { "" };
        write!(f, "{}{emulated}", self.place())
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fn origin_of(host: &str) -> Result<String, String> {
    let origin = format!("http://{host}");
    let is_bare = !host.contains(['/', '@', '?', '#']) && urls::parse_origin(&origin).is_ok();
    let refusal = || format!("needs {FIRESTORE_EMULATOR_HOST} to be like 127.0.0.1:8080");
    is_bare.then_some(origin).ok_or_else(refusal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, emulator: &str) -> Result<String, String> {
        let env = Env::new().with(FIRESTORE_EMULATOR_HOST.key.name, emulator);
        FirestoreUrl::parse(text, &env).map(|url| url.to_string())
    }

    #[test]
    fn a_url_has_one_spelling_or_is_refused_by_its_cause() {
        for text in ["firestore://shop", "firestore://shop/", "firestore://shop/(default)"] {
            assert_eq!(parse(text, "").unwrap(), "firestore://shop/(default)");
        }
        let emulated = parse("firestore://demo-1/eu-2", "[::1]:8080").unwrap();
        assert_eq!(emulated, "firestore://demo-1/eu-2 in the emulator");

        for path in
            ["", "Shop", "123", "shop/a/b", "shop/..", "shop?x", "me:pw@shop", &"a".repeat(64)]
        {
            let refusal = parse(&format!("firestore://{path}"), "").unwrap_err();
            assert!(refusal.starts_with("must be firestore://PROJECT"), "{path}");
        }
        assert!(
            parse("firestore://demo-1", "")
                .unwrap_err()
                .ends_with(FIRESTORE_EMULATOR_HOST.key.name)
        );
        for host in ["http://localhost:8080", "localhost:port", "me@localhost"] {
            assert!(parse("firestore://shop", host).unwrap_err().ends_with("like 127.0.0.1:8080"));
        }
    }
}
