//! Makes and revokes invitations.

use gangway_core::ledger::Event;
use gangway_graphene::{AccountName, Asset};
use jiff::SignedDuration;
use qrcode::QrCode;
use qrcode::render::svg;

use super::{Admin, Result, parse, refuse};
use crate::domain::{Attribution, Campaign, Grant, Invitation, InvitationCode, Reference};
use crate::service::gifts;
use crate::store;

const MAX_BATCH: u32 = 1_000;
const MAX_USES: u32 = 10_000;
const MAX_DAYS: u32 = 3_650;

const DEFAULT_CAMPAIGN: &str = "invitation";

/// What an operator asks for. The default is one invitation with one use, which lasts 30 days.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct InvitationTerms {
    /// How many codes to make
    #[arg(long, default_value_t = Self::default().count)]
    pub count: u32,
    /// How many accounts each code pays for
    #[arg(long, default_value_t = Self::default().uses)]
    pub uses: u32,
    /// For how many days they can be used, or 0 for ever
    #[arg(long, default_value_t = Self::default().days)]
    pub days: u32,
    /// What each account starts with [default: BLURT_STARTING_BALANCE]
    #[arg(long, value_name = "BLURT", value_parser = crate::settings::blurt)]
    pub balance: Option<Asset>,
    /// The account that is recorded as the referrer [default: the provisioning account]
    #[arg(long, value_name = "ACCOUNT", value_parser = parse::account)]
    pub referrer: Option<AccountName>,
    /// The referral's campaign [default: invitation]
    #[arg(long)]
    pub campaign: Option<Campaign>,
    /// What they are for, for operators only
    #[arg(long)]
    pub note: Option<String>,
}

impl Default for InvitationTerms {
    fn default() -> Self {
        Self {
            count: 1,
            uses: 1,
            days: 30,
            balance: None,
            referrer: None,
            campaign: None,
            note: None,
        }
    }
}

/// A new invitation. Its code cannot be shown again.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IssuedInvitation {
    pub id: Reference,
    pub code: InvitationCode,
    pub link: String,
}

impl IssuedInvitation {
    /// The link as a QR code, in SVG. It is empty if the link is too long for one.
    pub(crate) fn qr_code(&self) -> String {
        QrCode::new(&self.link)
            .map(|code| code.render::<svg::Color<'_>>().build())
            .unwrap_or_default()
    }
}

impl Admin {
    /// Makes a batch of invitations. They reserve no funds: each use is checked against the funds
    /// as they then stand.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if a number is out of range, or the
    /// referrer has no account.
    pub async fn invite(&self, terms: InvitationTerms) -> Result<Vec<IssuedInvitation>> {
        let InvitationTerms { count, uses, days, balance, referrer, campaign, note } = terms;
        if !(1..=MAX_BATCH).contains(&count) {
            refuse!("One batch has 1 to {MAX_BATCH} codes.");
        }
        if !(1..=MAX_USES).contains(&uses) {
            refuse!("A code has 1 to {MAX_USES} uses.");
        }
        if days > MAX_DAYS {
            refuse!("A code lasts at most {MAX_DAYS} days. Give 0 for one that never expires.");
        }
        let note = parse::reason(&note.unwrap_or_default())?;
        let (join, settings) = (&self.join, &self.join.settings);
        if let Some(referrer) = &referrer
            && join.pool.balances(referrer).await?.is_none()
        {
            refuse!("Blurt has no account named @{referrer}.");
        }
        let attribution = Attribution {
            referrer: referrer.unwrap_or_else(|| settings.provisioner.clone()),
            campaign: campaign.or_else(|| DEFAULT_CAMPAIGN.parse().ok()),
        };
        let balance = balance.unwrap_or(settings.starting_balance);

        let (mut change, mut issued) = (join.change(None).await?, Vec::new());
        let lifetime = SignedDuration::from_hours(24 * i64::from(days));
        for _ in 0..count {
            let (id, code) =
                (Reference::generate(&join.random), InvitationCode::generate(&join.random));
            let invitation = Invitation {
                id,
                grant: Grant::StartingBalance(balance),
                uses,
                used: 0,
                attribution: attribution.clone(),
                note: note.clone(),
                created_at: change.now,
                expires_at: (days > 0).then_some(change.now + lifetime),
                is_revoked: false,
            };
            store::invitations::put(&mut change.tx, &invitation, Some(&code)).await?;
            let event = Event::new("join.invitation.made", id).with("by", &*self.operator);
            change.record(event.with("uses", uses).with("amount", balance.to_string())).await?;
            issued.push(IssuedInvitation { id, link: code.link(&settings.origin), code });
        }
        change.commit().await?;
        Ok(issued)
    }

    /// Voids the invitation that `name` means: its id, its code or its link. Accounts that it has
    /// paid for are not affected. A gift's payment then waits for a refund.
    ///
    /// # Errors
    ///
    /// [`AdminError::Refused`](super::AdminError::Refused) if there is none, or it is revoked
    /// already.
    pub async fn revoke_invitation(&self, name: &str) -> Result<()> {
        let mut change = self.join.change(None).await?;
        let invitation = match (parse::reference(name), name.parse()) {
            (Ok(id), _) => store::invitations::by_id(&mut change.tx, id).await?,
            (_, Ok(code)) => store::invitations::by_code(&mut change.tx, &code).await?,
            _ => None,
        };
        let Some(invitation) = invitation else { refuse!("No invitation has that id or code.") };
        if !store::invitations::revoke(&mut change.tx, invitation.id, change.now).await? {
            refuse!("The invitation is revoked already.");
        }
        if invitation.is_gift() {
            gifts::revoke(&mut change, invitation.id).await?;
        }
        let by = &*self.operator;
        change.journal(invitation.id, "join.invitation.revoked", |it| it.with("by", by)).await?;
        Ok(change.commit().await?)
    }
}
