//! Reads our own apps' HTML, so it needs only to find tags and their attributes.

use std::ops::Range;

/// A start tag or an end tag.
pub struct Tag<'a> {
    /// An end tag's starts with `/`.
    name: &'a str,
    attributes: Vec<Attribute<'a>>,
    pub(super) span: Range<usize>,
    /// What lies between it and the next tag.
    pub text: Range<usize>,
}

struct Attribute<'a> {
    name: &'a str,
    value: &'a str,
    source: &'a str,
}

impl<'a> Tag<'a> {
    /// Reads the tag whose `<` is at `start`. `None` if it never ends.
    fn read(html: &'a str, start: usize) -> Option<Self> {
        let ends_word = |c: char| c.is_whitespace() || c == '>';
        let (name, mut rest) = html[start + 1..].split_at(html[start + 1..].find(ends_word)?);
        let mut attributes = Vec::new();
        loop {
            let source = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '/');
            if let Some(after) = source.strip_prefix('>') {
                let end = html.len() - after.len();
                let mut tag = Self { name, attributes, span: start..end, text: end..end };
                let is_raw = ["script", "style", "textarea", "title"].iter().any(|it| tag.is(it));
                let next = if is_raw { after.find(&format!("</{name}")) } else { after.find('<') };
                tag.text.end += next.unwrap_or(after.len());
                return Some(tag);
            }
            let (name, after) = source.split_at(source.find(|c| ends_word(c) || c == '=')?);
            let value;
            (value, rest) = match after.trim_start().strip_prefix('=').map(str::trim_start) {
                Some(text) if text.starts_with(['"', '\'']) => text[1..].split_once(&text[..1])?,
                Some(text) => text.split_at(text.find(ends_word)?),
                None => ("", after),
            };
            attributes.push(Attribute {
                name,
                value,
                source: &source[..source.len() - rest.len()],
            });
        }
    }

    /// Whether it has this name, such as `form` or `/form`.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<String> {
        let found = self.attributes.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        found.map(|attribute| unescaped(attribute.value))
    }

    /// Empty unless it is an `<input>`.
    pub fn input_type(&self) -> String {
        let of_input = || self.get("type").map_or("text".into(), |it| it.to_ascii_lowercase());
        self.is("input").then(of_input).unwrap_or_default()
    }

    /// Rewrites it without the attribute `name`, or with `name` and then `suffix` as its last one.
    pub(super) fn with(&self, name: &str, suffix: Option<&str>) -> (Range<usize>, String) {
        let others = self.attributes.iter().filter(|it| !it.name.eq_ignore_ascii_case(name));
        let others: String = others.flat_map(|attribute| [" ", attribute.source]).collect();
        let own = suffix.map(|suffix| format!(" {name}{suffix}")).unwrap_or_default();
        (self.span.clone(), format!("<{}{others}{own}>", self.name))
    }
}

/// Every tag outside comments, scripts and styles, in order.
pub fn tags(html: &str) -> Vec<Tag<'_>> {
    let (mut tags, mut from) = (Vec::new(), 0);
    while let Some(start) = html[from..].find('<').map(|offset| from + offset) {
        let rest = &html[start + 1..];
        if rest.starts_with("!--") {
            from = rest.find("-->").map_or(html.len(), |offset| start + 1 + offset);
        } else if rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/') {
            let Some(tag) = Tag::read(html, start) else { break };
            from = tag.text.end;
            tags.push(tag);
        } else {
            from = start + 1;
        }
    }
    tags
}

/// Decodes the character references that templates write: numbers, and the most common names.
pub fn unescaped(text: &str) -> String {
    const NAMES: [(&str, char); 6] =
        [("amp", '&'), ("apos", '\''), ("gt", '>'), ("lt", '<'), ("nbsp", '\u{a0}'), ("quot", '"')];
    let decode = |name: &str| match name.strip_prefix('#') {
        Some(number) => char::from_u32(match number.strip_prefix(['x', 'X']) {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => number.parse().ok()?,
        }),
        None => Some(NAMES.iter().find(|(known, _)| *known == name)?.1),
    };
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece.split_once(';').and_then(|(name, rest)| Some((decode(name)?, rest)));
        let (first, rest) = decoded.unwrap_or(('&', piece));
        plain.push(first);
        plain.push_str(rest);
    }
    plain
}
