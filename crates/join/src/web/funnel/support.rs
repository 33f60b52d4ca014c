//! How the pages show the operator's support contact.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Support {
    Link { label: String, href: String },
    Text(String),
    Unnamed,
}

impl Support {
    /// Links a web or mail address. Anything else, such as a chat handle, stays text.
    pub(super) fn new(contact: Option<&str>) -> Self {
        let Some(contact) = contact else { return Self::Unnamed };
        let link = |label: &str, href| Self::Link { label: label.to_owned(), href };
        let mailbox = contact.strip_prefix("mailto:").unwrap_or(contact);
        if contact.contains(char::is_whitespace) {
            Self::Text(contact.to_owned())
        } else if let Some(address) = contact.strip_prefix("https://") {
            link(address, contact.to_owned())
        } else if is_mailbox(mailbox) {
            link(mailbox, format!("mailto:{mailbox}"))
        } else {
            Self::Text(contact.to_owned())
        }
    }
}

fn is_mailbox(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_and_mail_addresses_become_links() {
        let href = |contact| match Support::new(Some(contact)) {
            Support::Link { href, .. } => Some(href),
            _ => None,
        };
        assert_eq!(href("https://example.org/help").unwrap(), "https://example.org/help");
        assert_eq!(href("help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("mailto:help@example.org").unwrap(), "mailto:help@example.org");
        assert_eq!(href("@join.blurt"), None);
        assert_eq!(href("write to help@example.org"), None);
        assert_eq!(href("javascript:alert(1)"), None);
    }
}
