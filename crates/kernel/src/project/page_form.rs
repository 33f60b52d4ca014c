//! Reads a page's forms and builds their requests, by the HTML standard's rules for submitting one.

use gangway_core::{Random, urls};
use gangway_web::host::html::{Tag, tags, unescaped};
use reqwest::header::{CONTENT_TYPE, ORIGIN};
use reqwest::{Client, RequestBuilder};
use url::Url;

use super::Reply;
use super::reply::{label_of, words};

/// A form on a page, to fill in and give to [`Visitor::press`](super::Visitor::press).
///
/// It starts with the values that the page gave it, its hidden fields, and the name and value of
/// the button that was chosen. It goes to its own action, by its own method and encoding. Unlike a
/// browser, it does not check `required` or a number's shape, so a test can reach the server's
/// checks. Its methods panic if the form has no such field or choice.
///
/// ```no_run
/// # use gangway_kernel::project::{PICTURE, Visitor};
/// # async fn example(mut owner: Visitor) {
/// let page = owner.get("/admin/classes/new").await;
/// let form = page.form("Save").fill("title", "Pottery").attach("picture", "pot.png", PICTURE);
/// assert!(owner.press(form).await.shows("Pottery"));
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PageForm {
    page: Url,
    action: Url,
    is_post: bool,
    is_multipart: bool,
    fields: Vec<Field>,
}

#[derive(Clone, Debug)]
struct Field {
    name: String,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    Text(String),
    /// A checkbox, a radio button or an option. `is_single` if it turns the others of its name off.
    Choice {
        value: String,
        is_on: bool,
        is_single: bool,
    },
    /// Each file's name and content.
    Files {
        chosen: Vec<(String, Vec<u8>)>,
        takes_many: bool,
    },
}

impl PageForm {
    /// Types `text` into the field `name`, in place of what it held. For a list or radio buttons,
    /// it chooses the one with that value. For checkboxes, it ticks that one too.
    #[track_caller]
    pub fn fill(mut self, name: &str, text: impl ToString) -> Self {
        let (text, mut is_found) = (text.to_string(), false);
        for field in self.values_of(name) {
            match field {
                Value::Text(held) if !is_found => (*held, is_found) = (text.clone(), true),
                Value::Choice { value, is_on, is_single } => {
                    *is_on = *value == text || (*is_on && !*is_single);
                    is_found |= *value == text;
                }
                _ => {}
            }
        }
        assert!(is_found, "the field `{name}` cannot take `{text}`: {:?}", self.values_of(name));
        self
    }

    /// Ticks or clears each checkbox called `name`.
    #[track_caller]
    pub fn tick(mut self, name: &str, is_ticked: bool) -> Self {
        for field in self.values_of(name) {
            let Value::Choice { is_on, is_single: false, .. } = field else { continue };
            *is_on = is_ticked;
        }
        self
    }

    /// Chooses a file for the field `name`, or one more if the field takes several.
    #[track_caller]
    pub fn attach(mut self, name: &str, file_name: &str, content: impl Into<Vec<u8>>) -> Self {
        let Value::Files { chosen, takes_many } = self.values_of(name).swap_remove(0) else {
            panic!("the field `{name}` takes no file")
        };
        chosen.retain(|_| *takes_many);
        chosen.push((file_name.to_owned(), content.into()));
        self
    }

    /// The first text that it would send as `name`, such as a value that the page filled in.
    pub fn value(&self, name: &str) -> Option<&str> {
        let mut entries = self.entries();
        entries.find(|entry| entry.name == name).map(|entry| entry.text)
    }

    /// Never empty.
    #[track_caller]
    fn values_of(&mut self, name: &str) -> Vec<&mut Value> {
        let names: Vec<_> = self.fields.iter().map(|field| &*field.name).collect();
        assert!(names.contains(&name), "the form has no field `{name}`, only {names:?}");
        self.fields.iter_mut().filter(|it| it.name == name).map(|it| &mut it.value).collect()
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.fields.iter().flat_map(|Field { name, value }| {
            let entry = |text, file| Entry { name, text, file };
            match value {
                Value::Choice { is_on: false, .. } => vec![],
                Value::Text(text) | Value::Choice { value: text, .. } => vec![entry(text, None)],
                Value::Files { chosen, .. } if chosen.is_empty() => vec![entry("", Some(&[]))],
                Value::Files { chosen, .. } => {
                    chosen.iter().map(|(name, content)| entry(name, Some(content))).collect()
                }
            }
        })
    }

    pub(super) fn into_request(self, client: &Client) -> RequestBuilder {
        let pairs: Vec<_> = self.entries().map(|it| (it.name, with_crlf(it.text))).collect();
        let mut action = self.action.clone();
        if !self.is_post {
            action.query_pairs_mut().clear().extend_pairs(pairs);
            return client.get(action);
        }
        let request = client.post(action).header(ORIGIN, urls::origin(&self.page));
        if !self.is_multipart {
            return request.form(&pairs);
        }
        let boundary = const_hex::encode(Random::system().bytes::<16>());
        let mut body: Vec<_> = self.entries().flat_map(|entry| entry.part(&boundary)).collect();
        body.extend(format!("--{boundary}--\r\n").bytes());
        request.header(CONTENT_TYPE, format!("multipart/form-data; boundary={boundary}")).body(body)
    }

    /// The form of each button that can be pressed, with the button's text.
    pub(super) fn by_button(page: &Reply) -> Vec<(String, Self)> {
        let document = Document::read(page);
        let buttons = document.controls.iter().filter(|it| document.is_button(it));
        buttons.map(|it| (document.label(it), document.form(it.form, Some(it)))).collect()
    }

    pub(super) fn by_field(page: &Reply, name: &str) -> Option<Self> {
        let document = Document::read(page);
        let has_name = |it: &&Control| document.tags[it.at].get("name").as_deref() == Some(name);
        let form = document.controls.iter().find(has_name)?.form;
        let button = document.controls.iter().find(|it| it.form == form && document.is_button(it));
        Some(document.form(form, button))
    }
}

/// One name and value that is sent. A file's `text` is its name.
struct Entry<'a> {
    name: &'a str,
    text: &'a str,
    file: Option<&'a [u8]>,
}

impl Entry<'_> {
    fn part(&self, boundary: &str) -> Vec<u8> {
        let quoted = |it: &str| it.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let (name, text) = (quoted(self.name), with_crlf(self.text));
        let mut head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"");
        if self.file.is_some() {
            let file_name = quoted(self.text);
            head +=
                &format!("; filename=\"{file_name}\"\r\nContent-Type: application/octet-stream");
        }
        [head.as_bytes(), b"\r\n\r\n", self.file.unwrap_or(text.as_bytes()), b"\r\n"].concat()
    }
}

/// Browsers send each line break in this form.
fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace(['\r', '\n'], "\r\n")
}

struct Document<'a> {
    page: &'a Reply,
    tags: Vec<Tag<'a>>,
    controls: Vec<Control>,
}

/// A field or a button that is enabled, and belongs to a form. Both are places in the page's tags.
struct Control {
    at: usize,
    form: usize,
}

impl<'a> Document<'a> {
    fn read(page: &'a Reply) -> Self {
        let (tags, mut controls) = (tags(&page.text), Vec::new());
        // For each open `fieldset` and `template`, whether it disables what it holds.
        let (mut open_form, mut groups) = (None, Vec::new());
        for (at, tag) in tags.iter().enumerate() {
            let is_disabled = tag.get("disabled").is_some();
            if tag.is("form") || tag.is("/form") {
                open_form = tag.is("form").then_some(at);
            } else if tag.is("fieldset") || tag.is("template") {
                groups.push(is_disabled || tag.is("template"));
            } else if tag.is("/fieldset") || tag.is("/template") {
                groups.pop();
            } else if ["input", "button", "select", "textarea"].iter().any(|name| tag.is(name))
                && !is_disabled
                && !groups.contains(&true)
            {
                let named = |id| tags.iter().position(|it| it.get("id").as_ref() == Some(&id));
                let form = tag.get("form").map_or(open_form, named);
                controls.extend(form.map(|form| Control { at, form }));
            }
        }
        Self { page, tags, controls }
    }

    fn is_button(&self, control: &Control) -> bool {
        let tag = &self.tags[control.at];
        let is_inert = |kind: String| ["button", "reset"].contains(&&*kind.to_ascii_lowercase());
        match tag.is("button") {
            true => !tag.get("type").is_some_and(is_inert),
            false => matches!(&*tag.input_type(), "submit" | "image"),
        }
    }

    fn label(&self, button: &Control) -> String {
        let tag = &self.tags[button.at];
        match &*tag.input_type() {
            "submit" => tag.get("value").unwrap_or_else(|| "Submit".to_owned()),
            "image" => tag.get("alt").unwrap_or_default(),
            _ => label_of(&self.page.text, &self.tags[button.at..], "/button"),
        }
    }

    fn form(&self, form: usize, button: Option<&Control>) -> PageForm {
        let attribute = |name: &str| {
            let of_button = button.and_then(|it| self.tags[it.at].get(&format!("form{name}")));
            of_button.or_else(|| self.tags[form].get(name)).unwrap_or_default()
        };
        let is_sent = |it: &&Control| {
            it.form == form && (!self.is_button(it) || button.is_some_and(|own| own.at == it.at))
        };
        PageForm {
            page: self.page.url.clone(),
            action: self.page.url.join(&attribute("action")).expect("the form's action is valid"),
            is_post: attribute("method").eq_ignore_ascii_case("post"),
            is_multipart: attribute("enctype").eq_ignore_ascii_case("multipart/form-data"),
            fields: self.controls.iter().filter(is_sent).flat_map(|it| self.fields(it)).collect(),
        }
    }

    fn fields(&self, control: &Control) -> Vec<Field> {
        let tag = &self.tags[control.at];
        let Some(name) = tag.get("name").filter(|name| !name.is_empty()) else { return vec![] };
        let values = match &*tag.input_type() {
            "" if tag.is("select") => self.options(control.at),
            "" if tag.is("textarea") => {
                let text = unescaped(&self.page.text[tag.text.clone()]).replace("\r\n", "\n");
                vec![Value::Text(text.strip_prefix('\n').unwrap_or(&text).to_owned())]
            }
            "" | "button" | "reset" if !self.is_button(control) => vec![],
            "image" => {
                let zero =
                    |axis| Field { name: format!("{name}.{axis}"), value: Value::Text("0".into()) };
                return ["x", "y"].map(zero).into();
            }
            "file" => {
                vec![Value::Files { chosen: Vec::new(), takes_many: tag.get("multiple").is_some() }]
            }
            kind @ ("checkbox" | "radio") => vec![Value::Choice {
                value: tag.get("value").unwrap_or_else(|| "on".to_owned()),
                is_on: tag.get("checked").is_some(),
                is_single: kind == "radio",
            }],
            _ => vec![Value::Text(tag.get("value").unwrap_or_default())],
        };
        values.into_iter().map(|value| Field { name: name.clone(), value }).collect()
    }

    fn options(&self, select: usize) -> Vec<Value> {
        let is_single = self.tags[select].get("multiple").is_none();
        let inside = self.tags[select..].iter().take_while(|tag| !tag.is("/select"));
        let options: Vec<_> = inside.filter(|tag| tag.is("option")).collect();
        let is_selected = |option: &&Tag<'_>| option.get("selected").is_some();
        let is_enabled = |option: &&Tag<'_>| option.get("disabled").is_none();
        let shown = options.iter().rposition(is_selected).or(options.iter().position(is_enabled));
        let choice = |(at, option): (usize, &&Tag<'_>)| {
            let text = || words(&self.page.text, std::slice::from_ref(*option));
            let is_on = if is_single { shown == Some(at) } else { is_selected(option) };
            Value::Choice { value: option.get("value").unwrap_or_else(text), is_on, is_single }
        };
        options.iter().enumerate().filter(|(_, option)| is_enabled(option)).map(choice).collect()
    }
}
