//! The default e-mails, and adding one to the outbox.

use std::time::Duration;

use gangway_core::mail::{Email, Link};
use gangway_core::outbox::Intent;
use gangway_web::Error;

use super::hosts::TenantSite;
use super::refusal;
use super::request::RequestContext;
use super::state::AccountsState;
use super::ticket::{Holder, Mailed, Scope};
use crate::model::account::{Account, CODE_LIFETIME};
use crate::model::user::{Status, User};
use crate::store::ChangeSet;
use crate::theme::Letter;

const NOT_YOU: &str = "If you did not ask for this, you can ignore it.";
const ALARM: &str = "If this was not you, reset your password now. That also signs everyone out, \
                     and removes each passkey that you do not choose to keep.";

/// A link or a code is not sent in its last minute, since it would have expired when it is read.
const TIME_TO_ARRIVE: Duration = Duration::from_mins(1);

impl Letter {
    /// How long its link or code lasts, if it has one.
    fn lifetime(&self) -> Option<Duration> {
        match self {
            Self::VerifyEmail(_) => Some(Scope::VERIFY_EMAIL.lifetime),
            Self::SignInLink(_) => Some(Scope::SIGN_IN_LINK.lifetime),
            Self::ResetPassword(_) => Some(Scope::RESET_PASSWORD.lifetime),
            Self::DeletionCode(_) => Some(CODE_LIFETIME),
            _ => None,
        }
    }

    /// What the console calls it while it is undelivered.
    fn kind(&self) -> &'static str {
        match self {
            Self::VerifyEmail(_) => "Address confirmation",
            Self::AlreadyRegistered => "Repeated registration",
            Self::SignInLink(_) => "Sign-in link",
            Self::ResetPassword(_) => "Password reset",
            Self::DeletionCode(_) => "Closing code",
            Self::NewDevice { .. } => "New sign-in",
            Self::SecurityChange(_) => "Security change",
            Self::StatusChanged(_) => "Status change",
            Self::RoleChanged(_) => "Role change",
        }
    }

    fn usual(self, user: &User, site: &TenantSite) -> Result<Email, Error> {
        let email = |subject: String| Email::new(user.email.address(), subject);
        let (name, reset) = (&site.name, link(site, "/forgot-password")?);
        Ok(match self {
            Self::VerifyEmail(link) => email(format!("Confirm your address for {name}"))
                .paragraph(
                    "Follow this link within 24 hours, and enter the password that you chose.",
                )
                .action("Confirm my address", link)
                .signature(NOT_YOU),
            Self::AlreadyRegistered => email(format!("You already have an account at {name}"))
                .paragraph("Someone has tried to register with this address. Nothing has changed.")
                .action("Reset my password", reset)
                .signature(NOT_YOU),
            Self::SignInLink(link) => email(format!("Sign in to {name}"))
                .paragraph("This link works once, within 15 minutes.")
                .action("Sign in", link)
                .signature(NOT_YOU),
            Self::ResetPassword(link) => email(format!("Reset your password for {name}"))
                .paragraph("This link works once, within an hour.")
                .action("Choose a new password", link)
                .signature(NOT_YOU),
            Self::DeletionCode(code) => email(format!("Close your account at {name}"))
                .paragraph("Enter this code within 10 minutes to close your account.")
                .highlight(code)
                .signature(ALARM),
            Self::NewDevice { agent, network, at } => email(format!("A new sign-in to {name}"))
                .paragraph("Your account was used from a browser that we had not seen before.")
                .paragraph(ALARM)
                .field("Browser", agent)
                .field("Network", network)
                .field("Time", at.strftime("%Y-%m-%d %H:%M UTC").to_string())
                .action("Reset my password", reset),
            Self::SecurityChange(what) => email(format!("A change to your account at {name}"))
                .paragraph(what)
                .paragraph(ALARM)
                .action("Reset my password", reset),
            // Closing erases nothing, so the mail must not say "deleted".
            Self::StatusChanged(Status::Deleted) => email(format!(
                "Your account at {name} is closed"
            ))
            .paragraph("You can no longer sign in to it. To have your data erased, write to us."),
            Self::StatusChanged(status) => email(format!("Your account at {name} is {status}"))
                .paragraph(match status {
                    Status::Active => "You can sign in again.",
                    _ => "You can no longer sign in to it.",
                }),
            Self::RoleChanged(role) => email(format!("Your role at {name} has changed"))
                .paragraph(format!("It is now {}.", role.as_str().replace('_', " "))),
        })
    }
}

fn link(site: &TenantSite, path: &str) -> Result<Link, Error> {
    format!("{}{path}", site.origin).parse().map_err(Error::internal)
}

impl AccountsState {
    /// The page at `path`, with a ticket for `account`.
    pub(crate) fn link(
        &self,
        site: &TenantSite,
        path: &str,
        scope: Scope,
        account: &Account,
        next: Option<&str>,
    ) -> Result<Link, Error> {
        let token = scope.issue(self, &site.tenant, Mailed::new(Holder::of(account), next));
        link(site, &format!("{path}?token={token}"))
    }
}

impl RequestContext {
    /// [`AccountsState::link`], on this request's site.
    pub(crate) fn link(&self, path: &str, scope: Scope, account: &Account) -> Result<Link, Error> {
        self.state.link(&self.site, path, scope, account, self.next.as_deref())
    }

    /// Adds `letter` to the outbox in `changes`. Does nothing if no mail provider is configured.
    pub(crate) fn mail(
        &self,
        user: &User,
        letter: Letter,
        changes: &mut ChangeSet,
    ) -> Result<(), Error> {
        if self.state.offers.email {
            let email =
                self.state.theme.email(user, &letter, letter.clone().usual(user, &self.site)?);
            let intent = Intent::email(&email).map_err(Error::internal)?;
            let intent = intent.about(user.id).kind(letter.kind());
            changes.intents.push(match letter.lifetime() {
                Some(lifetime) => intent.expires_in(lifetime.saturating_sub(TIME_TO_ARRIVE)),
                None => intent,
            });
        }
        Ok(())
    }

    /// Refuses the request if no mail provider is configured.
    pub(crate) fn require_mail(&self) -> Result<(), Error> {
        let why = "This site sends no e-mail. Please ask whoever runs it for help.";
        self.state.offers.email.then_some(()).ok_or_else(|| refusal::conflict("email_off", why))
    }
}
