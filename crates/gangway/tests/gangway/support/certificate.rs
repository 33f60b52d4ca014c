//! A self-signed certificate, made with OpenSSL.

use std::path::PathBuf;

use tempfile::TempDir;
use tokio::process::Command;

use super::outcome;

pub(crate) struct Certificate {
    pub(crate) file: PathBuf,
    pub(crate) key: PathBuf,
    _folder: TempDir,
}

impl Certificate {
    /// One that is valid for the name `localhost`, and not for its addresses.
    pub(crate) async fn for_localhost() -> Self {
        let folder = TempDir::new().unwrap();
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
                       -subj /CN=localhost -addext subjectAltName=DNS:localhost \
                       -addext basicConstraints=CA:FALSE -keyout key.pem -out certificate.pem";
        outcome(Command::new("openssl").args(certify.split(' ')).current_dir(&folder))
            .await
            .unwrap();
        let [file, key] = ["certificate.pem", "key.pem"].map(|name| folder.path().join(name));
        Self { file, key, _folder: folder }
    }

    /// The variable that makes it the only one of the system's roots.
    pub(crate) fn as_system_root(&self) -> [(&str, &PathBuf); 1] {
        [("SSL_CERT_FILE", &self.file)]
    }
}
