//! JSON as a node reads it, in requests and inside operations, which is not RFC 8259.
//!
//! Strings are bytes, `\u` is not decoded, commas are optional, and a bare word that starts like a
//! number or a literal is a string.

use gangway_graphene::ToJson;
use gangway_graphene::json::Writer;

const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Integer(i128),
    /// A number with a decimal point, as it was written.
    Decimal(Vec<u8>),
    String(Vec<u8>),
    Array(Vec<Json>),
    Object(Vec<(Vec<u8>, Json)>),
}

/// Why even a node's lax parser cannot read a text as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("the JSON is empty")]
    Empty,
    #[error("the JSON ends too soon")]
    Unfinished,
    #[error("something follows the JSON")]
    Trailing,
    #[error("the JSON has {found:?} in place of {wanted:?}")]
    Expected { wanted: char, found: char },
    #[error("no JSON value starts with the byte {0}")]
    Unexpected(u8),
    #[error("an integer in the JSON does not fit 64 bits")]
    Overflow,
    #[error("the JSON nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
}

impl Json {
    /// Reads the first value and ignores what follows, as a node does with a request.
    pub(crate) fn parse(text: &[u8]) -> Result<Self, JsonError> {
        Reader { rest: text }.document()
    }

    /// A node's test of JSON inside an operation: not even white space may follow the value.
    pub(crate) fn check(text: &[u8]) -> Result<(), JsonError> {
        let mut reader = Reader { rest: text };
        reader.document()?;
        if reader.rest.is_empty() { Ok(()) } else { Err(JsonError::Trailing) }
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else { return None };
        members.iter().find(|(key, _)| key == name.as_bytes()).map(|(_, value)| value)
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        let Self::String(bytes) = self else { return None };
        str::from_utf8(bytes).ok()
    }

    /// What a node's errors call this kind of value.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool_type",
            Self::Integer(..0) => "int64_type",
            Self::Integer(_) => "uint64_type",
            Self::Decimal(_) => "double_type",
            Self::String(_) => "string_type",
            Self::Array(_) => "array_type",
            Self::Object(_) => "object_type",
        }
    }
}

impl ToJson for Json {
    fn write_json(&self, out: &mut Writer) {
        match self {
            Self::Null => out.raw(b"null"),
            Self::Bool(value) => value.write_json(out),
            Self::Integer(value) => out.raw(value.to_string().as_bytes()),
            Self::Decimal(bytes) | Self::String(bytes) => out.string(bytes),
            Self::Array(items) => out.array(items),
            Self::Object(members) => out.object(|object| {
                for (key, value) in members {
                    object.member(&String::from_utf8_lossy(key), value);
                }
            }),
        }
    }
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> Result<Json, JsonError> {
        if self.rest.is_empty() { Err(JsonError::Empty) } else { self.value(0) }
    }

    fn value(&mut self, depth: usize) -> Result<Json, JsonError> {
        if depth > MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        self.take_while(|byte| byte.is_ascii_whitespace());
        match *self.rest.first().ok_or(JsonError::Unfinished)? {
            b'"' => self.string().map(Json::String),
            b'[' => self.items(b']', |reader| reader.value(depth + 1)).map(Json::Array),
            b'{' => self.items(b'}', |reader| reader.member(depth + 1)).map(Json::Object),
            b'0'..=b'9' | b'-' | b'.' | b'n' | b't' | b'f' => self.word(),
            other => Err(JsonError::Unexpected(other)),
        }
    }

    fn items<T>(
        &mut self,
        close: u8,
        item: impl Fn(&mut Self) -> Result<T, JsonError>,
    ) -> Result<Vec<T>, JsonError> {
        self.next()?;
        let mut items = Vec::new();
        loop {
            self.take_while(|byte| byte == b',' || byte.is_ascii_whitespace());
            if let Some(rest) = self.rest.strip_prefix(&[close]) {
                self.rest = rest;
                return Ok(items);
            }
            items.push(item(self)?);
        }
    }

    fn member(&mut self, depth: usize) -> Result<(Vec<u8>, Json), JsonError> {
        let key = self.string()?;
        self.take_while(|byte| byte.is_ascii_whitespace());
        self.expect(b':')?;
        Ok((key, self.value(depth)?))
    }

    fn string(&mut self) -> Result<Vec<u8>, JsonError> {
        self.expect(b'"')?;
        let mut bytes = Vec::new();
        loop {
            bytes.push(match self.next()? {
                b'"' => return Ok(bytes),
                b'\\' => match self.next()? {
                    b't' => b'\t',
                    b'n' => b'\n',
                    b'r' => b'\r',
                    itself => itself,
                },
                byte => byte,
            });
        }
    }

    fn word(&mut self) -> Result<Json, JsonError> {
        let word = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte));
        let size = word.strip_prefix(b"-").unwrap_or(word);
        let is_number = size.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
        Ok(match word {
            b"null" => Json::Null,
            b"true" => Json::Bool(true),
            b"false" => Json::Bool(false),
            _ if !is_number => Json::String(word.into()),
            _ if size.contains(&b'.') => Json::Decimal(word.into()),
            _ => {
                let integer = String::from_utf8_lossy(word).parse().ok();
                let fits = |integer: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(integer);
                Json::Integer(integer.filter(fits).ok_or(JsonError::Overflow)?)
            }
        })
    }

    fn expect(&mut self, wanted: u8) -> Result<(), JsonError> {
        match self.next()? {
            found if found == wanted => Ok(()),
            found => Err(JsonError::Expected { wanted: wanted.into(), found: found.into() }),
        }
    }

    fn next(&mut self) -> Result<u8, JsonError> {
        self.rest.split_off_first().copied().ok_or(JsonError::Unfinished)
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().position(|&byte| !wanted(byte)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}
