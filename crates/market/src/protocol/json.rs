//! Reads and writes untrusted JSON as ECMAScript does.
//!
//! `serde_json::Value` does not fit. It rejects `1e999` and deep nesting, which have their own
//! verdicts, and it prints numbers differently, which would shift the size limits. Nothing here
//! recurses, so deep nesting cannot overflow the stack.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

/// A parsed text. Containers name their children by index, and the root comes first.
#[derive(Debug)]
pub(crate) struct Document(Vec<Node>);

#[derive(Debug)]
enum Node {
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<usize>),
    Object(BTreeMap<String, usize>),
}

/// One value of a [`Document`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Json<'a> {
    nodes: &'a [Node],
    node: &'a Node,
}

impl Document {
    /// `None` if `text` is not JSON, or if a string in it holds NUL or half a surrogate pair.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        // Once the grammar is checked, the loop below can skip commas and colons.
        serde_json::from_str::<IgnoredAny>(text).ok()?;
        let (mut nodes, mut open, mut key) = (Vec::new(), Vec::<usize>::new(), None);
        for token in tokens(text) {
            let node = match token.as_bytes()[0] {
                b']' | b'}' => {
                    open.pop();
                    continue;
                }
                b'[' => Node::Array(Vec::new()),
                b'{' => Node::Object(BTreeMap::new()),
                b'n' => Node::Null,
                b't' | b'f' => Node::Bool(token == "true"),
                b'"' => Node::String(unquote(token)?),
                _ => Node::Number(token.parse().ok()?),
            };
            let index = nodes.len();
            match open.last().map(|&parent| &mut nodes[parent]) {
                Some(Node::Array(items)) => items.push(index),
                Some(Node::Object(members)) => match key.take() {
                    Some(key) => drop(members.insert(key, index)),
                    None => {
                        let Node::String(name) = node else { return None };
                        key = Some(name);
                        continue;
                    }
                },
                _ => {}
            }
            if matches!(node, Node::Array(_) | Node::Object(_)) {
                open.push(index);
            }
            nodes.push(node);
        }
        Some(Self(nodes))
    }

    pub(crate) fn root(&self) -> Json<'_> {
        Json { nodes: &self.0, node: &self.0[0] }
    }
}

/// The brackets, strings, numbers and literals of valid JSON.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    const BETWEEN: [char; 6] = [' ', '\t', '\n', '\r', ',', ':'];
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(BETWEEN);
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'[' | b']' | b'{' | b'}' => 1,
            b'"' => {
                let mut end = 1;
                while bytes[end] != b'"' {
                    end += if bytes[end] == b'\\' { 2 } else { 1 };
                }
                end + 1
            }
            _ => rest.find(|c| BETWEEN.contains(&c) || c == ']' || c == '}').unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

fn unquote(token: &str) -> Option<String> {
    serde_json::from_str(token).ok().filter(|text: &String| !text.contains('\0'))
}

impl<'a> Json<'a> {
    pub(crate) fn is_null(self) -> bool {
        matches!(self.node, Node::Null)
    }

    pub(crate) fn is_object(self) -> bool {
        matches!(self.node, Node::Object(_))
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        if let Node::String(text) = self.node { Some(text) } else { None }
    }

    /// Returns `None` for an infinite number too.
    pub(crate) fn as_number(self) -> Option<f64> {
        match *self.node {
            Node::Number(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }

    pub(crate) fn as_array(self) -> Option<Vec<Self>> {
        let Node::Array(items) = self.node else { return None };
        Some(items.iter().map(|&index| self.at(index)).collect())
    }

    pub(crate) fn get(self, key: &str) -> Option<Self> {
        let Node::Object(members) = self.node else { return None };
        members.get(key).map(|&index| self.at(index))
    }

    /// Serializes it as `JSON.stringify` would, except that keys are sorted.
    pub(crate) fn compact(self) -> String {
        enum Piece<'a> {
            Value(&'a Node),
            Key(&'a str),
            Close(char),
        }

        let (mut out, mut to_write) = (String::new(), vec![Piece::Value(self.node)]);
        while let Some(piece) = to_write.pop() {
            let is_first = out.is_empty() || out.ends_with(['[', '{', ':']);
            if !is_first && !matches!(piece, Piece::Close(_)) {
                out.push(',');
            }
            match piece {
                Piece::Close(bracket) => out.push(bracket),
                Piece::Key(key) => out.extend([&quote(key), ":"]),
                Piece::Value(Node::Null) => out.push_str("null"),
                Piece::Value(Node::Bool(flag)) => out.push_str(&flag.to_string()),
                Piece::Value(Node::Number(value)) => out.push_str(&number(*value)),
                Piece::Value(Node::String(text)) => out.push_str(&quote(text)),
                Piece::Value(Node::Array(items)) => {
                    out.push('[');
                    to_write.push(Piece::Close(']'));
                    to_write.extend(items.iter().rev().map(|&at| Piece::Value(&self.nodes[at])));
                }
                Piece::Value(Node::Object(members)) => {
                    out.push('{');
                    to_write.push(Piece::Close('}'));
                    for (key, &at) in members.iter().rev() {
                        to_write.extend([Piece::Value(&self.nodes[at]), Piece::Key(key)]);
                    }
                }
            }
        }
        out
    }

    fn at(self, index: usize) -> Self {
        Self { nodes: self.nodes, node: &self.nodes[index] }
    }
}

pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An object whose values are JSON already.
pub(crate) fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members = members.into_iter().map(|(key, value)| format!("{}:{value}", quote(key)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

/// Formats a number as ECMAScript does. It uses an exponent below 1e-6 and from 1e21.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        f64::INFINITY => "null".to_owned(),
        ..1e-6 => format!("{value:e}"),
        ..1e21 => value.to_string(),
        _ => format!("{value:e}").replace('e', "e+"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(text: &str) -> Option<String> {
        Document::parse(text).map(|document| document.root().compact())
    }

    #[test]
    fn values_are_written_as_ecmascript_writes_them() {
        for (text, expected) in [
            ("[5.0, -0, 1e999, 1e-999, 1E2]", "[5,0,null,0,100]"),
            ("[1e21, 1e20, 1e-6, -1.5e-7]", "[1e+21,100000000000000000000,0.000001,-1.5e-7]"),
            ("12345678901234567890123", "1.2345678901234568e+22"),
            (r#"{"a":1, "b":{}, "a":[true,null,[]]}"#, r#"{"a":[true,null,[]],"b":{}}"#),
            (
                r#"["\u00e9\/\ud83d\ude00", "\u001f\n\"\\", "[", ":"]"#,
                r#"["é/😀","\u001f\n\"\\","[",":"]"#,
            ),
        ] {
            assert_eq!(rewritten(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_not_json_or_cannot_be_stored_is_refused() {
        for text in ["", "{", "[1,]", "01", "{} x", "\u{feff}{}", r#""\u0000""#, r#"{"\ud800":1}"#]
        {
            assert_eq!(rewritten(text), None, "{text}");
        }
    }

    #[test]
    fn depth_costs_no_stack() {
        let text = "[".repeat(200_000) + &"]".repeat(200_000);
        assert_eq!(rewritten(&text), Some(text));
    }
}
