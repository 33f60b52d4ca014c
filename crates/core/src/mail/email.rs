//! What an e-mail says. Every text stays text: the layout escapes it.

use askama::Template;
use serde::{Deserialize, Serialize};

use super::attachment::Attachment;
use super::{Address, Link};
use crate::Id;
use crate::brand::Brand;
use crate::outbox::{Intent, InvalidIntent};
use crate::text::one_line;

const MAX_SUBJECT_CHARS: usize = 200;
const MAX_STEPS: usize = 10;
const MAX_FIELDS: usize = 50;

/// An e-mail to one person. Its parts appear in the order of these methods, and only if given.
#[derive(Clone, Serialize, Deserialize)]
#[must_use]
pub struct Email {
    pub(super) to: Recipient,
    pub(super) reply_to: Option<Address>,
    pub(super) subject: String,
    pub(super) preheader: Option<String>,
    pub(super) paragraphs: Vec<String>,
    pub(super) highlight: Option<String>,
    pub(super) steps: Vec<String>,
    pub(super) fields: Vec<(String, String)>,
    pub(super) action: Option<(String, Link)>,
    pub(super) signature: Option<String>,
    pub(super) html: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) attachments: Vec<Attachment>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Recipient {
    Address(Address),
    User { user: Id },
}

impl Email {
    /// Its channel in the outbox.
    pub const CHANNEL: &str = "email";

    /// `subject` is also the heading. It becomes one line, of up to 200 characters.
    pub fn new(to: Address, subject: impl AsRef<str>) -> Self {
        Self::blank(Recipient::Address(to), subject.as_ref())
    }

    /// As [`new`](Self::new), to one of the site's users. Their address is looked up when the mail
    /// is sent, so it follows a change of address. Nothing is sent once their account is closed or
    /// erased. Prefer this for mail that is given [a time](Intent::at).
    pub fn to_user(user: Id, subject: impl AsRef<str>) -> Self {
        Self::blank(Recipient::User { user }, subject.as_ref())
    }

    fn blank(to: Recipient, subject: &str) -> Self {
        Self {
            to,
            reply_to: None,
            subject: one_line(subject),
            preheader: None,
            paragraphs: Vec::new(),
            highlight: None,
            steps: Vec::new(),
            fields: Vec::new(),
            action: None,
            signature: None,
            html: None,
            attachments: Vec::new(),
        }
    }

    /// Where an answer goes, such as to whoever filled in a form.
    pub fn reply_to(self, address: Address) -> Self {
        Self { reply_to: Some(address), ..self }
    }

    /// The preview that an inbox shows beside the subject.
    pub fn preheader(self, text: impl Into<String>) -> Self {
        Self { preheader: Some(text.into()), ..self }
    }

    /// Adds a paragraph. Its line breaks are kept.
    pub fn paragraph(mut self, text: impl Into<String>) -> Self {
        self.paragraphs.push(text.into());
        self
    }

    /// Something to copy, such as a code, in large type.
    pub fn highlight(self, text: impl Into<String>) -> Self {
        Self { highlight: Some(text.into()), ..self }
    }

    /// Adds one of up to 10 numbered steps.
    pub fn step(mut self, text: impl Into<String>) -> Self {
        self.steps.push(text.into());
        self
    }

    /// Adds one of up to 50 labelled values.
    pub fn field(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.fields.push((label.into(), value.into()));
        self
    }

    /// The button.
    pub fn action(self, label: impl Into<String>, link: Link) -> Self {
        Self { action: Some((label.into(), link)), ..self }
    }

    /// The closing lines.
    pub fn signature(self, text: impl Into<String>) -> Self {
        Self { signature: Some(text.into()), ..self }
    }

    /// Attaches one of up to 10 files, which may hold 5 MiB in all. `name` has up to 255 bytes; its
    /// quotes, slashes and control characters become `_`. `content_type` is a media type, such as
    /// `application/pdf`. A file may not be empty.
    pub fn attach(mut self, name: &str, content_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.attachments.push(Attachment::new(name, content_type, bytes.as_ref()));
        self
    }

    /// A layout of the app's own, in place of the branded one. The other parts still make the
    /// plain-text version.
    pub fn layout(self, template: &impl askama::Template) -> askama::Result<Self> {
        Ok(Self { html: Some(template.render()?), ..self })
    }

    /// What its reader will see.
    pub fn render(&self, brand: &Brand) -> Rendered {
        let contact = brand.contact().and_then(|it| it.email.as_ref().or(it.phone.as_ref()));
        let name = brand.legal_name.as_ref().unwrap_or(&brand.name);
        let footer = [Some(name), brand.domain.as_ref(), contact];
        let footer = footer.into_iter().flatten().cloned().collect::<Vec<_>>().join(" · ");
        let layout = Layout { email: self, brand, footer: &footer };
        let html = self.html.clone().unwrap_or_else(|| layout.to_string());
        Rendered { html, text: self.plain_text(&footer) }
    }

    fn plain_text(&self, footer: &str) -> String {
        let steps = self.steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}"));
        let blocks = (self.paragraphs.iter().chain(&self.highlight).cloned())
            .chain(steps)
            .chain(self.fields.iter().map(|(label, value)| format!("{label}: {value}")))
            .chain(self.action.iter().map(|(label, link)| format!("{label}:\n{link}")))
            .chain(self.signature.clone())
            .chain([format!("-- \n{footer}\n")]);
        blocks.collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let is_empty = self.paragraphs.is_empty()
            && self.steps.is_empty()
            && self.fields.is_empty()
            && self.highlight.is_none()
            && self.action.is_none();
        let mut labels = (self.fields.iter().map(|(label, _)| label))
            .chain(self.action.iter().map(|(label, _)| label));
        let why = if !(1..=MAX_SUBJECT_CHARS).contains(&self.subject.chars().count()) {
            format!("needs a subject of 1 to {MAX_SUBJECT_CHARS} characters")
        } else if is_empty {
            "has nothing to say".to_owned()
        } else if labels.any(|label| label.trim().is_empty()) {
            "has a field or a button with no label".to_owned()
        } else if self.steps.len() > MAX_STEPS || self.fields.len() > MAX_FIELDS {
            format!("may have {MAX_STEPS} steps and {MAX_FIELDS} fields")
        } else if let Err(why) = Attachment::check_all(&self.attachments) {
            why
        } else {
            return Ok(());
        };
        Err(format!("the e-mail {why}"))
    }
}

impl Intent {
    /// An intent to send `email`.
    ///
    /// # Errors
    ///
    /// If it has no content, has an empty label or a faulty attachment, or is over a limit.
    pub fn email(email: &Email) -> Result<Self, InvalidIntent> {
        email.check().map_err(|why| InvalidIntent::new(&why))?;
        let attached = email.attachments.iter().map(Attachment::stored_size).sum();
        let intent = Self::with_room_for(attached, Email::CHANNEL, email)?;
        Ok(match &email.to {
            Recipient::Address(address) => intent.to(address.folded()),
            Recipient::User { user } => intent.to(user),
        })
    }
}

/// An e-mail's bodies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rendered {
    /// A whole document, which loads nothing.
    pub html: String,
    /// The same as plain text.
    pub text: String,
}

#[derive(Template)]
#[template(path = "email.html")]
struct Layout<'a> {
    email: &'a Email,
    brand: &'a Brand,
    footer: &'a str,
}
