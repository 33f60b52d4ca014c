//! The default e-mails, and adding one to the outbox.

use std::time::Duration;

use gangway_core::mail::{Email, Link};
use gangway_core::outbox::Intent;
use gangway_web::Error;
use gangway_web::languages::MissingMessage;

use super::hosts::TenantSite;
use super::refusal;
use super::request::RequestContext;
use super::state::AccountsState;
use super::ticket::{Holder, Mailed, Scope};
use crate::model::account::{Account, CODE_LIFETIME};
use crate::model::user::{Status, User};
use crate::store::ChangeSet;
use crate::theme::{Letter, Words};

/// A link or a code is not sent in its last minute, since it would have expired when it is read.
const TIME_TO_ARRIVE: Duration = Duration::from_mins(1);

impl Letter {
    /// How long its link or code lasts, if it has one.
    fn lifetime(&self) -> Option<Duration> {
        match self {
            Self::VerifyEmail(_) => Some(Scope::VERIFY_EMAIL.lifetime),
            Self::SignInLink(_) => Some(Scope::SIGN_IN_LINK.lifetime),
            Self::ResetPassword(_) => Some(Scope::RESET_PASSWORD.lifetime),
            Self::NewEmail(_) => Some(Scope::NEW_EMAIL.lifetime),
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
            Self::NewEmail(_) => "New address confirmation",
            Self::EmailTaken => "Address in use",
            Self::EmailChanged => "Address change",
            Self::DeletionCode(_) => "Closing code",
            Self::NewDevice { .. } => "New sign-in",
            Self::SecurityChange(_) => "Security change",
            Self::StatusChanged(_) => "Status change",
            Self::RoleChanged(_) => "Role change",
        }
    }

    /// `reset` leads to the page that resets a password.
    fn usual(
        self,
        user: &User,
        site: &str,
        reset: Link,
        words: &Words,
    ) -> Result<Email, MissingMessage> {
        let say = |key: &str| words.say(&format!("mail.{key}"));
        let subject = |name: &str| words.fill(&format!("mail.{name}.subject"), "site", site);
        let email = |subject: String| Email::new(user.email.address(), subject);
        let letter = |name: &str| -> Result<_, MissingMessage> {
            Ok(email(subject(name)?).paragraph(say(&format!("{name}.text"))?))
        };
        let (not_you, alarm, reset_action) = (say("not_you")?, say("alarm")?, say("reset_action")?);
        let with_link = |name: &str, link| -> Result<_, MissingMessage> {
            Ok(letter(name)?.action(say(&format!("{name}.action"))?, link).signature(not_you))
        };
        Ok(match self {
            Self::VerifyEmail(link) => with_link("verify", link)?,
            Self::SignInLink(link) => with_link("sign_in", link)?,
            Self::ResetPassword(link) => with_link("reset", link)?,
            Self::NewEmail(link) => with_link("new_email", link)?,
            Self::AlreadyRegistered => {
                letter("registered")?.action(reset_action, reset).signature(not_you)
            }
            Self::EmailTaken => letter("email_taken")?.signature(not_you),
            Self::EmailChanged => letter("email_changed")?,
            Self::DeletionCode(code) => letter("closing")?.highlight(code).signature(alarm),
            Self::NewDevice { agent, network, at } => letter("new_device")?
                .paragraph(alarm)
                .field(say("new_device.browser")?, agent)
                .field(say("new_device.network")?, network)
                .field(say("new_device.time")?, at.strftime("%Y-%m-%d %H:%M UTC").to_string())
                .action(reset_action, reset),
            Self::SecurityChange(what) => email(subject("change")?)
                .paragraph(words.translate(what))
                .paragraph(alarm)
                .action(reset_action, reset),
            // Closing erases nothing, so the mail must not say "deleted".
            Self::StatusChanged(Status::Deleted) => letter("closed")?,
            Self::StatusChanged(status) => {
                let key =
                    if status == Status::Active { "status.active" } else { "status.inactive" };
                email(subject("status")?.replace("{status}", status.as_str())).paragraph(say(key)?)
            }
            Self::RoleChanged(role) => email(subject("role")?).paragraph(words.fill(
                "mail.role.text",
                "role",
                role.as_str().replace('_', " "),
            )?),
        })
    }
}

pub(crate) fn link(site: &TenantSite, path: &str) -> Result<Link, Error> {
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
            let usual = self.usual_email(user, letter.clone())?;
            let email = self.state.theme.email(user, &letter, usual);
            let intent = Intent::email(&email).map_err(Error::internal)?;
            let intent = intent.about(user.id).kind(letter.kind());
            changes.intents.push(match letter.lifetime() {
                Some(lifetime) => intent.expires_in(lifetime.saturating_sub(TIME_TO_ARRIVE)),
                None => intent,
            });
        }
        Ok(())
    }

    fn usual_email(&self, user: &User, letter: Letter) -> Result<Email, Error> {
        let words = match letter {
            // An admin's language says nothing of the user's.
            Letter::StatusChanged(_) | Letter::RoleChanged(_) => &self.state.languages[0],
            _ => &self.words,
        };
        // Someone who had forgotten their account is still on their way to a page.
        let is_on_the_way = matches!(letter, Letter::AlreadyRegistered)
            && self.next.as_ref().is_some_and(|next| next.len() <= Mailed::MAX_NEXT_BYTES);
        let next = if is_on_the_way { self.next_query() } else { String::new() };
        let reset = link(&self.site, &format!("/forgot-password{next}"))?;
        letter.usual(user, &self.site.name, reset, words).map_err(Error::internal)
    }

    /// Refuses the request if no mail provider is configured.
    pub(crate) fn require_mail(&self) -> Result<(), Error> {
        let why = "This site sends no e-mail. Please ask whoever runs it for help.";
        self.state.offers.email.then_some(()).ok_or_else(|| refusal::conflict("email_off", why))
    }
}
