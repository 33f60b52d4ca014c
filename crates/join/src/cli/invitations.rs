//! `gangway invitations`.

use std::fs::{self, OpenOptions};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use gangway_web::Output;
use serde_json::json;

use crate::service::admin::invitations::{InvitationTerms, IssuedInvitation};
use crate::service::admin::{Admin, wording};
use crate::service::json;
use crate::store::invitations;
use crate::store::listing::ListCursor;

pub(crate) const SUBCOMMANDS: &[&str] = &["new", "list", "revoke"];

/// Make, list and revoke the codes that give an account for nothing
#[derive(clap::Parser)]
pub(crate) enum Action {
    /// Make codes, and print each one's id and link. They cannot be shown again
    New {
        #[command(flatten)]
        terms: InvitationTerms,
        /// Also write each link's QR code into this folder, as ID.svg
        #[arg(long, value_name = "FOLDER")]
        qr: Option<PathBuf>,
        #[command(flatten)]
        output: Output,
    },
    /// List the invitations and gifts, newest first
    List {
        /// The most to list
        #[arg(long, default_value_t = 100)]
        limit: u32,
        #[command(flatten)]
        output: Output,
    },
    /// Void a code. Accounts that it has paid for are not affected
    Revoke {
        /// Its id, its code or its link
        invitation: String,
    },
}

pub(crate) async fn run(action: Action, admin: Admin) -> anyhow::Result<()> {
    match action {
        Action::New { terms, qr, output } => {
            if let Some(folder) = &qr {
                fs::create_dir_all(folder).with_context(|| format!("--qr {}", folder.display()))?;
            }
            let issued = admin.invite(terms).await?;
            // All are printed first, so that a file which cannot be written loses no code.
            for IssuedInvitation { id, code, link } in &issued {
                output.text(format!("{id}  {link}"))?;
                output.json(&json!({"id": id, "code": code.to_string(), "link": link}))?;
            }
            if let Some(folder) = &qr {
                issued.iter().try_for_each(|it| write_qr_code(folder, it))?;
            }
        }
        Action::List { limit, output } => {
            let (mut tx, now) = (admin.join.db.read().await?, admin.join.clock.now());
            let all = invitations::list(&mut tx, &ListCursor::default(), limit).await?;
            for it in &all {
                let line = format!(
                    "{}  {}  {:7}  {:>11}  {:>16}  @{:16}  {}",
                    it.created_at.strftime("%F %R"),
                    it.id,
                    wording::invitation_state(it.fault(now)),
                    format!("{} of {}", it.used, it.uses),
                    it.amount().to_string(),
                    it.attribution.referrer.as_str(),
                    if it.is_gift() { "(a gift)" } else { &it.note },
                );
                output.text(line.trim_end())?;
                output.json(&json::invitation(it, now))?;
            }
            match all.len() {
                0 => eprintln!("There is no invitation."),
                count if count == limit as usize => {
                    eprintln!("There may be more. Raise --limit to see them.")
                }
                _ => {}
            }
        }
        Action::Revoke { invitation } => {
            admin.revoke_invitation(&invitation).await?;
            println!("Revoked.");
        }
    }
    Ok(())
}

/// The picture holds the code, so only its owner may read it.
fn write_qr_code(folder: &Path, invitation: &IssuedInvitation) -> anyhow::Result<()> {
    let path = folder.join(format!("{}.svg", invitation.id));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create_new(true).open(&path);
    file.and_then(|mut file| file.write_all(invitation.qr_code().as_bytes()))
        .with_context(|| format!("{} cannot be written", path.display()))
}
