//! An e-mail in its two forms. It is rendered when it is sent, with the brand of that moment.

use askama::Template;

use super::Email;
use crate::brand::Brand;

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

impl Email {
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
}
