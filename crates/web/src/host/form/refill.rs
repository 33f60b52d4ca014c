//! Puts what was typed back into a form on a rendered page. Everything that it writes is escaped.

use std::ops::Range;

use askama::filters::{Html, escape};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::host::html::{Tag, tags, unescaped};

/// The fields that a form sent, and the path that it sent them to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Typed {
    pub(super) action: String,
    pub(super) fields: Vec<(String, String)>,
}

type Edit = (Range<usize>, String);

impl Typed {
    /// `html` is the page at `path`. If it has no such form, it is returned as it is.
    pub(super) fn refill(&self, html: &str, path: &str) -> String {
        let tags = tags(html);
        let forms = tags.split(|tag| tag.is("/form"));
        let forms = forms.filter_map(|run| Some(&run[run.iter().position(|it| it.is("form"))?..]));
        let candidates = forms.filter(|form| self.is_sent_by(form, path));
        // Of several that are alike, this takes the first.
        let Some(form) = candidates.rev().max_by_key(|form| self.likeness(form)) else {
            return html.to_owned();
        };
        let edits = unfolded(&tags, &form[0]).into_iter().chain(self.edits(form, html));
        let (mut page, mut copied) = (String::new(), 0);
        for (span, text) in edits {
            page.extend([&html[copied..span.start], &text]);
            copied = span.end;
        }
        page + &html[copied..]
    }

    fn is_sent_by(&self, form: &[Tag<'_>], path: &str) -> bool {
        let here = Url::parse("http://localhost").and_then(|root| root.join(path));
        let own = form[0].get("action").unwrap_or_default();
        let mut actions = form.iter().filter_map(|tag| tag.get("formaction")).chain([own]);
        here.is_ok_and(|here| {
            actions.any(|it| here.join(&it).is_ok_and(|to| to.path() == self.action))
        })
    }

    /// Several forms may post to one path. They differ in their fields, or in the fixed values of
    /// their hidden fields and buttons.
    fn likeness(&self, form: &[Tag<'_>]) -> usize {
        let was_sent = |tag: &&Tag<'_>| {
            let Some(name) = tag.get("name") else { return false };
            let is_fixed = tag.is("button") || matches!(&*tag.input_type(), "hidden" | "submit");
            match is_fixed {
                true => self.has(&name, &tag.get("value").unwrap_or_default()),
                false => self.fields.iter().any(|(sent, _)| *sent == name),
            }
        };
        form.iter().filter(was_sent).count()
    }

    fn has(&self, name: &str, value: &str) -> bool {
        self.fields.iter().any(|field| field.0 == name && field.1 == value)
    }

    fn edits(&self, form: &[Tag<'_>], html: &str) -> Vec<Edit> {
        let mut unused: Vec<_> = self.fields.iter().collect();
        let mut take = |name: &str| {
            let (_, value) = unused.remove(unused.iter().position(|(sent, _)| sent == name)?);
            Some(escaped(value))
        };
        let mut select = None;
        let edit = |tag: &Tag<'_>| {
            let name = tag.get("name").filter(|_| tag.get("disabled").is_none());
            if tag.is("select") {
                select = name;
                return None;
            }
            if tag.is("option") {
                let text = || unescaped(html[tag.text.clone()].trim());
                let is_chosen = self.has(select.as_ref()?, &tag.get("value").unwrap_or_else(text));
                return Some(tag.with("selected", is_chosen.then_some("")));
            }
            let name = name?;
            if tag.is("textarea") {
                // Browsers drop one line break at the start.
                return Some((tag.text.clone(), format!("\n{}", take(&name)?)));
            }
            match &*tag.input_type() {
                "" | "hidden" | "password" | "file" | "submit" | "button" | "reset" | "image" => {
                    None
                }
                "checkbox" | "radio" => {
                    let is_on = self.has(&name, tag.get("value").as_deref().unwrap_or("on"));
                    Some(tag.with("checked", is_on.then_some("")))
                }
                _ if tag.get("autocomplete").is_some_and(|it| it == "one-time-code") => None,
                _ => Some(tag.with("value", Some(&format!("=\"{}\"", take(&name)?)))),
            }
        };
        form.iter().filter_map(edit).collect()
    }
}

/// Opens each `<details>` that would hide `form`.
fn unfolded(tags: &[Tag<'_>], form: &Tag<'_>) -> Vec<Edit> {
    let mut around = Vec::new();
    for tag in tags.iter().take_while(|tag| tag.span != form.span) {
        if tag.is("details") {
            around.push(tag.with("open", Some("")));
        } else if tag.is("/details") {
            around.pop();
        }
    }
    around
}

/// Puts `text` at the top of the page's content.
pub(super) fn with_notice(mut html: String, text: &str) -> String {
    let tags = tags(&html);
    let after = |name| tags.iter().find(|tag| tag.is(name)).map(|tag| tag.span.end);
    let at = after("main").or_else(|| after("body")).unwrap_or(html.len());
    let text = escaped(text);
    let notice =
        format!(r#"<p class="notice problem" data-tone="warning" role="alert">{text}</p>"#);
    html.insert_str(at, &notice);
    html
}

fn escaped(text: &str) -> String {
    let Ok(escaped) = escape(text, Html);
    escaped.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(sent: &str, html: &str, expected: &str) {
        let fields = url::form_urlencoded::parse(sent.as_bytes()).into_owned().collect();
        assert_eq!(Typed { action: "/a/b".into(), fields }.refill(html, "/a/c"), expected);
    }

    #[test]
    fn of_forms_that_share_a_path_only_the_one_that_was_sent_is_filled() {
        let row = |id, rest| {
            format!(
                "<form action=b><input type=hidden name=id value='{id}'><INPUT name=x{rest}></form>"
            )
        };
        let rows = |second| row("1", "") + &row("2&amp;", second) + &row("3", "");
        check("id=2%26&x=é", &rows(""), &rows(r#" value="é""#));
    }

    #[test]
    fn repeated_names_and_choices_are_filled_in_order() {
        check(
            "x=1&x=2&r=b",
            "<form action='/a/b?q'><input name=x /><input name = x><input type=radio name=r value=a checked><input type=radio name=r value=b>",
            r#"<form action='/a/b?q'><input name=x value="1"><input name = x value="2"><input type=radio name=r value=a><input type=radio name=r value=b checked>"#,
        );
    }

    #[test]
    fn what_is_not_a_field_of_the_form_is_left_alone() {
        for html in [
            "<form><input name=x></form><input name=x>",
            "<form action=b><!-- <input name=x> --><script>'<input name=x>'</script></form>",
            "<form action=b><p title='<input name=x>'>1 < 2<input name=x disabled></form>",
            "<form action=b><input name=x autocomplete=one-time-code><input name='x",
            "é<",
        ] {
            check("x=1", html, html);
        }
    }
}
