//! What each page and e-mail shows, and how an app puts its own in place of the usual ones.

mod words;

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use gangway_core::brand::Brand;
use gangway_core::mail::{Email, Link};
use gangway_core::{Id, Timestamp};
use gangway_web::languages::{MissingMessage, Tag};
use gangway_web::{Asset, Inset, Role};
use qrcode::QrCode;
use qrcode::render::svg;
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) use self::words::{ENGLISH_FILE, Words, english};
use crate::model::account::Passkey;
use crate::model::identity::Identity;
use crate::model::user::{Status, User};

pub(crate) static STYLE: Asset = gangway_web::asset!("assets/account.css");
pub(crate) static INSET_STYLE: Asset = gangway_web::asset!("assets/inset.css");
pub(crate) static SCRIPT: Asset = gangway_web::asset!("assets/passkeys.js");

/// Overrides for [`Accounts::theme`](crate::Accounts::theme). The rest keeps its default.
pub trait Theme: Send + Sync + 'static {
    /// The HTML for `screen`, or `None` for the usual page. Its forms must post the same fields to
    /// the same paths, with `csrf_token`.
    fn page(&self, _screen: &Screen) -> Option<askama::Result<String>> {
        None
    }

    /// The e-mail that tells `user` of `letter`.
    fn email(&self, _user: &User, _letter: &Letter, usual: Email) -> Email {
        usual
    }
}

/// Overrides nothing.
impl Theme for () {}

/// The reason for an e-mail.
#[derive(Clone)]
#[non_exhaustive]
pub enum Letter {
    /// They have registered, and this link confirms their address.
    VerifyEmail(Link),
    /// Someone has tried to register their address again.
    AlreadyRegistered,
    /// They have asked for this link, which signs them in.
    SignInLink(Link),
    /// They have asked for this link, where they can choose a password.
    ResetPassword(Link),
    /// They have asked to move to this address, and this link confirms it. The user that comes with
    /// this letter has the new address already.
    NewEmail(Link),
    /// Someone has asked to move another account to their address.
    EmailTaken,
    /// Their account has left this address. The user that comes with this letter still has it.
    EmailChanged,
    /// They have asked to close their account, and this code confirms it.
    DeletionCode(String),
    /// They have signed in on a browser that they had not used before.
    NewDevice {
        /// Such as "Firefox on Linux".
        agent: String,
        /// The /24 or /56 that it came from.
        network: String,
        /// When they signed in.
        at: Timestamp,
    },
    /// A way of signing in has changed. The text says which, in one sentence.
    SecurityChange(&'static str),
    /// Their account has this status now.
    StatusChanged(Status),
    /// They have this role now.
    RoleChanged(Role),
}

/// One page. As a template it is a whole document, without the site's layout.
#[derive(Template)]
#[template(path = "alone.html")]
#[non_exhaustive]
pub struct Screen {
    /// Which page, with what is particular to it.
    pub view: View,
    /// The brand's name, or the tenant's.
    pub site_name: String,
    /// The deployment's look, or for another tenant, its name alone.
    pub brand: Arc<Brand>,
    /// Which features the settings have turned on.
    pub offers: Offers,
    /// For the field `csrf_token` of each form.
    pub csrf_token: String,
    /// `?next=…` or nothing, to put after the path of each link and form that leads to a sign-in.
    pub next: String,
    /// Why the last form was refused.
    pub error: Option<String>,
    /// What the last form did, in English. See [`translate`](Self::translate).
    pub notice: Option<&'static str>,
    /// On [`View::ResetPassword`], the passkeys that the user can keep.
    pub passkeys: Vec<PasskeyView>,
    /// On [`View::ResetPassword`], the linked accounts that the user can keep in the same way.
    pub identities: Vec<IdentityView>,
    /// The name of the OpenID Connect provider, if there is one. A link to `/sign-in/oidc` with
    /// [`next`](Self::next) leads there. A form cannot, since the content policy stops it.
    pub provider: Option<String>,
    pub(crate) base_style: String,
    pub(crate) words: Words,
    /// Each language on offer.
    pub(crate) languages: Vec<Words>,
}

/// What a [`Screen`] has inside `<main>`.
#[derive(Template)]
#[template(path = "screen.html")]
struct Content<'a>(&'a Screen);

impl Deref for Content<'_> {
    type Target = Screen;

    fn deref(&self) -> &Screen {
        self.0
    }
}

/// The pages. A `token` goes back in a hidden field of that name; other text is what was typed.
#[derive(Clone)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described above")]
pub enum View {
    /// Posts `login` and `password` to `/sign-in`.
    SignIn { login: String },
    /// Posts `token` and `code` to `/sign-in/code`.
    SecondFactor { token: String },
    /// Posts `email` to `/sign-in/email`.
    AskForLink,
    /// Posts `token` to `/sign-in/link`. A link alone does nothing, since mail scanners follow it.
    FollowLink { token: String },
    /// Posts `email`, `name` and `password` to `/register`.
    Register { email: String, name: String },
    /// Posts `token` and `password` to `/verify-email`.
    VerifyEmail { token: String },
    /// Posts `email` to `/forgot-password`.
    AskForReset,
    /// Posts `token` and `password` to `/reset-password`, with `keep` set to the id of each of
    /// [`Screen::passkeys`] that is to stay. The others are removed.
    ResetPassword { token: String },
    /// Says that a link may be on its way.
    CheckMail { email: String },
    /// Posts `password` or `code` to `/account/confirm`.
    StepUp(Box<Overview>),
    /// Says that a sign-in link has removed the password of an unconfirmed registration. Posts
    /// `new_password` to `/account/new-password`.
    NewPassword,
    /// Everything about one's own account.
    Account(Box<Overview>),
    /// Posts `token` and `code` to `/account/totp/confirm`.
    NewTotp(TotpOffer),
    /// Shows the recovery codes, which are never shown again.
    RecoveryCodes(Vec<String>),
    /// Posts `token` to `/account/email/confirm`, which moves the account to `email`.
    NewEmail { token: String, email: String },
    /// Posts `code` and `current_password` to `/account/close`.
    Close(Box<Overview>),
}

/// An account, as its owner sees it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Overview {
    /// Who they are.
    pub user: User,
    /// Whether they have a password.
    pub has_password: bool,
    /// How many recovery codes are left, if an authenticator app is set up.
    pub recovery_codes_left: Option<usize>,
    /// Their passkeys.
    pub passkeys: Vec<PasskeyView>,
    /// Their linked accounts. A post to `/account/identities/{id}/unlink` removes one.
    pub identities: Vec<IdentityView>,
    /// The `href` of a link that adds one, if there is a [provider](Screen::provider).
    pub link_identity: String,
    /// Where they are signed in.
    pub sessions: Vec<SessionView>,
    /// Where their console is, if they may open it.
    pub console: Option<String>,
}

/// A passkey, as its owner sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct PasskeyView {
    /// Its id here, which is not the credential's.
    #[schema(value_type = String)]
    pub id: Id,
    /// What its owner calls it.
    pub label: String,
    /// When it was added.
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    /// When it last signed in.
    #[schema(value_type = Option<String>)]
    pub used_at: Option<Timestamp>,
}

impl From<&Passkey> for PasskeyView {
    fn from(&Passkey { id, ref label, created_at, used_at, .. }: &Passkey) -> Self {
        Self { id, label: label.clone(), created_at, used_at }
    }
}

/// A linked account at an OpenID Connect provider, as its owner sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct IdentityView {
    /// Its id here, which is not the provider's.
    #[schema(value_type = String)]
    pub id: Id,
    /// The provider's name, with the address that it had verified, if any.
    pub label: String,
    /// When it was linked.
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    /// When it last signed in.
    #[schema(value_type = Option<String>)]
    pub used_at: Option<Timestamp>,
}

impl From<&Identity> for IdentityView {
    fn from(&Identity { id, ref provider, ref email, created_at, used_at, .. }: &Identity) -> Self {
        let label =
            email.as_ref().map_or_else(|| provider.clone(), |it| format!("{provider} ({it})"));
        Self { id, label, created_at, used_at }
    }
}

/// What an authenticator app needs. Nothing is stored until it has shown a code.
#[derive(Clone, Serialize, ToSchema)]
#[non_exhaustive]
pub struct TotpOffer {
    /// To send back with the first code.
    pub token: String,
    /// The secret in base 32, to type in.
    pub secret: String,
    /// The same as an `otpauth:` URI, for a QR code.
    pub uri: String,
}

/// A session, as its owner sees it.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct SessionView {
    /// Its id.
    #[schema(value_type = String)]
    pub id: Id,
    /// Such as "Firefox on Linux".
    pub agent: String,
    /// The /24 or /56 that it signed in from.
    pub network: String,
    /// When it was last renewed.
    #[schema(value_type = String)]
    pub seen_at: Timestamp,
    /// Whether it is the one that asks.
    pub is_current: bool,
}

/// What the settings make possible.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Offers {
    /// Anyone may register.
    pub registration: bool,
    /// Links, codes and alerts can be mailed.
    pub email: bool,
    /// Codes can be sent to a phone.
    pub sms: bool,
}

impl Screen {
    /// Its heading, in English.
    pub fn title(&self) -> &'static str {
        english(self.title_key()).unwrap_or_default()
    }

    /// Its heading, in the visitor's language.
    ///
    /// # Errors
    /// As [`say`](Self::say).
    pub fn heading(&self) -> Result<&str, MissingMessage> {
        self.say(self.title_key())
    }

    /// The visitor's language.
    pub fn language(&self) -> &Tag {
        self.words.tag()
    }

    /// The [message](crate::Accounts::words) `key`, in the visitor's language.
    ///
    /// # Errors
    /// If no message has this key.
    pub fn say(&self, key: &str) -> Result<&str, MissingMessage> {
        self.words.say(key)
    }

    /// A [`notice`](Self::notice), in the visitor's language.
    pub fn translate(&self, sentence: &str) -> String {
        self.words.translate(sentence)
    }

    /// This page, to go inside the site's layout.
    pub(crate) fn inset(&self) -> askama::Result<Inset> {
        let head = format!(
            r#"<link rel="stylesheet" href="{INSET_STYLE}"><script type="module" src="{SCRIPT}"></script>"#
        );
        let title = self.heading().map_err(askama::Error::custom)?.to_owned();
        Ok(Inset::new(title, self.language().clone(), head, self.content()?))
    }

    fn content(&self) -> askama::Result<String> {
        Content(self).render()
    }

    fn title_key(&self) -> &'static str {
        match self.view {
            View::SignIn { .. } | View::FollowLink { .. } => "title.sign_in",
            View::SecondFactor { .. } => "title.second_factor",
            View::AskForLink => "title.ask_for_link",
            View::Register { .. } => "title.register",
            View::VerifyEmail { .. } => "title.verify_email",
            View::AskForReset => "title.ask_for_reset",
            View::ResetPassword { .. } | View::NewPassword => "title.new_password",
            View::CheckMail { .. } => "title.check_mail",
            View::StepUp(_) => "title.step_up",
            View::Account(_) => "title.account",
            View::NewTotp(_) => "title.new_totp",
            View::RecoveryCodes(_) => "title.recovery_codes",
            View::NewEmail { .. } => "title.new_email",
            View::Close(_) => "title.close",
        }
    }

    /// The URL of the script that handles the elements marked `data-passkey`.
    pub fn script(&self) -> &'static str {
        SCRIPT.url()
    }

    fn style(&self) -> &'static str {
        STYLE.url()
    }

    fn fill(&self, key: &str, name: &str, value: impl Display) -> Result<String, MissingMessage> {
        self.words.fill(key, name, value)
    }

    fn minute(&self, at: &Timestamp) -> Result<String, MissingMessage> {
        Ok(format!("{}, {}", self.day(at)?, at.strftime("%H:%M UTC")))
    }

    fn day(&self, at: &Timestamp) -> Result<String, MissingMessage> {
        self.words.day(*at)
    }
}

impl TotpOffer {
    /// `uri` as a QR code, for the `src` of an image.
    pub fn qr_code(&self) -> String {
        let picture = QrCode::new(&self.uri).map(|code| code.render::<svg::Color<'_>>().build());
        format!("data:image/svg+xml;base64,{}", BASE64.encode(picture.unwrap_or_default()))
    }
}
