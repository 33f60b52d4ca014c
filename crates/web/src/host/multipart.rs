//! Reads a `multipart/form-data` body as it arrives, and turns it into an ordinary form with files
//! beside it. The token check, acting once, drafts and the extractors thus know only one encoding.
//!
//! A body is read to its end even if it is refused, because a browser shows no response until it
//! has sent everything. A file that is too large is dropped, and the fields after it still arrive.

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use memchr::memmem::{self, Finder};
use sha2::{Digest, Sha256};
use url::form_urlencoded::Serializer;

use crate::form::{SentFile, SentFiles, Unread};
use crate::request::csrf;
use crate::request::extract::{FORM, MULTIPART, has_media_type, too_large};
use crate::{Declaration, Error, Upload};

/// Stands for the files in the ordinary form, so that other files make another submission.
pub(crate) const FILES_DIGEST: &str = "files.digest";
/// Far above any file that is taken, so that a video that was chosen by mistake gets an answer.
const MAX_BODY_BYTES: usize = 1_000_000_000;
/// The files of one form may together be this many times as large as one may be.
const LARGEST_FILES: usize = 3;
const MAX_HEADER_BYTES: usize = 8 * 1024;

/// Whether the pipeline reads the request as a multipart form. A script that sends its token in a
/// header to a route without files has a handler that reads the body itself.
pub(super) fn is_multipart(route: &Declaration, head: &Parts) -> bool {
    let is_plain_form = || route.gate.has_tokens() && !head.headers.contains_key(csrf::HEADER);
    head.method == Method::POST
        && !route.is_upload
        && has_media_type(&head.headers, MULTIPART)
        && (route.file_limit.is_some() || is_plain_form())
}

/// Returns the body of the ordinary form, and changes `head` to match. Unless `keeps_files`, no
/// file's bytes are held.
pub(super) async fn read(
    route: &Declaration,
    head: &mut Parts,
    body: Body,
    keeps_files: bool,
) -> Result<Bytes, Error> {
    let limit = if route.file_limit.is_some() { MAX_BODY_BYTES } else { route.body_limit };
    let mut upload = Upload::new(body, limit)?;
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let boundary = content_type.and_then(|value| parameter(value, "boundary"));
    let boundary = boundary.ok_or_else(|| malformed("Its content type names no boundary."))?;
    let file_limit = route.file_limit.unwrap_or_default();
    let room = if keeps_files { file_limit.saturating_mul(LARGEST_FILES) } else { 0 };
    let mut reader = Reader::new(boundary, Collected::new(route.body_limit, file_limit, room));
    let mut outcome = Ok(());
    while let Some(chunk) = upload.chunk().await? {
        outcome = outcome.and_then(|()| reader.push(&chunk));
    }
    outcome?;
    let (form, files) = reader.finish()?;
    if form.len() > route.body_limit {
        return Err(too_large(route.body_limit));
    }
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(FORM));
    head.headers.remove(CONTENT_LENGTH);
    head.extensions.insert(files);
    Ok(form.into())
}

/// Finds the parts. It holds back only what may be the start of a boundary, or a part's headers.
pub(crate) struct Reader {
    boundary: Finder<'static>,
    unread: Vec<u8>,
    place: Place,
    parts: Collected,
}

enum Place {
    Content,
    AfterBoundary,
    End,
}

impl Reader {
    pub(crate) fn new(boundary: &str, parts: Collected) -> Self {
        let boundary = Finder::new(&format!("\r\n--{boundary}")).into_owned();
        // The first boundary needs no line break before it.
        Self { boundary, unread: b"\r\n".to_vec(), place: Place::Content, parts }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        self.unread.extend_from_slice(chunk);
        let (mut rest, width) = (&self.unread[..], self.boundary.needle().len());
        loop {
            match self.place {
                Place::Content => {
                    let found = self.boundary.find(rest);
                    let content;
                    (content, rest) =
                        rest.split_at(found.unwrap_or(rest.len().saturating_sub(width)));
                    self.parts.write(content)?;
                    if found.is_none() {
                        break;
                    }
                    self.parts.end();
                    (rest, self.place) = (&rest[width..], Place::AfterBoundary);
                }
                Place::AfterBoundary if rest.starts_with(b"--") => self.place = Place::End,
                Place::AfterBoundary => {
                    match memmem::find(&rest[..rest.len().min(MAX_HEADER_BYTES)], b"\r\n\r\n") {
                        Some(end) => {
                            self.parts.begin(&String::from_utf8_lossy(&rest[..end]))?;
                            (rest, self.place) = (&rest[end + 4..], Place::Content);
                        }
                        None if rest.len() < MAX_HEADER_BYTES => break,
                        None => return Err(malformed("A part's headers are over 8 KiB.")),
                    }
                }
                Place::End => {
                    rest = &[];
                    break;
                }
            }
        }
        self.unread = rest.to_vec();
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<(String, SentFiles), Error> {
        match self.place {
            Place::End => Ok(self.parts.finish()),
            _ => Err(malformed("It ends before its last boundary.")),
        }
    }
}

/// The parts so far, within their limits.
pub(crate) struct Collected {
    fields: Vec<(String, String)>,
    files: Vec<SentFile>,
    current: Option<Part>,
    digest: Sha256,
    /// Counts headers too, which limits the number of parts.
    text_bytes: usize,
    text_limit: usize,
    file_limit: usize,
    /// How many more bytes of files may be held.
    room: usize,
}

enum Part {
    Text { name: String, bytes: Vec<u8> },
    File { file: SentFile, size: usize },
}

impl Collected {
    pub(crate) fn new(text_limit: usize, file_limit: usize, room: usize) -> Self {
        let (fields, files, current, digest, text_bytes) = Default::default();
        Self { fields, files, current, digest, text_bytes, text_limit, file_limit, room }
    }

    fn begin(&mut self, headers: &str) -> Result<(), Error> {
        self.count_text(headers.len())?;
        let mut lines = headers.lines().filter_map(|line| line.split_once(':'));
        let found = lines.find(|(name, _)| name.eq_ignore_ascii_case("content-disposition"));
        // Browsers escape only quotes and line breaks, and a name keeps none of the latter.
        let text = |key| Some(parameter(found?.1, key)?.replace("%22", "\""));
        let field = text("name").ok_or_else(|| malformed("A part has no name."))?;
        self.current = Some(match text("filename") {
            Some(name) => Part::File { file: SentFile { field, name, bytes: Ok(vec![]) }, size: 0 },
            None => Part::Text { name: field, bytes: Vec::new() },
        });
        Ok(())
    }

    fn write(&mut self, content: &[u8]) -> Result<(), Error> {
        match &mut self.current {
            None => {}
            Some(Part::Text { bytes, .. }) => {
                bytes.extend_from_slice(content);
                self.count_text(content.len())?;
            }
            Some(Part::File { file, size }) => {
                // A file over the limit is refused whatever follows, so the rest need not count.
                let within_limit = self.file_limit.saturating_sub(*size).min(content.len());
                self.digest.update(&content[..within_limit]);
                *size += content.len();
                match &mut file.bytes {
                    _ if *size > self.file_limit => file.bytes = Err(Unread::TooLarge),
                    Ok(bytes) if *size <= self.room => bytes.extend_from_slice(content),
                    _ => file.bytes = Err(Unread::NoRoom),
                }
            }
        }
        Ok(())
    }

    fn end(&mut self) {
        match self.current.take() {
            Some(Part::Text { name, bytes }) => {
                self.fields.push((name, String::from_utf8_lossy(&bytes).into_owned()));
            }
            // An input in which nothing was chosen sends a file with no name and no bytes.
            Some(Part::File { file, size }) if size > 0 || !file.name.is_empty() => {
                self.digest.update(format!("{:?} {:?} {size};", file.field, file.name));
                self.room -= file.bytes.as_ref().map_or(0, Vec::len);
                self.files.push(file);
            }
            _ => {}
        }
    }

    fn count_text(&mut self, bytes: usize) -> Result<(), Error> {
        self.text_bytes += bytes;
        if self.text_bytes > self.text_limit { Err(too_large(self.text_limit)) } else { Ok(()) }
    }

    fn finish(self) -> (String, SentFiles) {
        let mut form = Serializer::new(String::new());
        form.extend_pairs(self.fields);
        if !self.files.is_empty() {
            form.append_pair(FILES_DIGEST, &const_hex::encode(self.digest.finalize()));
        }
        (form.finish(), SentFiles(self.files))
    }
}

/// The value of `key` in a header such as `form-data; name="a"; filename="b;c.txt"`.
fn parameter<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = header;
    loop {
        let (name, after) = rest.split_once(';')?.1.split_once('=')?;
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_at(after.find(';').unwrap_or(after.len())),
        };
        if name.trim().eq_ignore_ascii_case(key) {
            return Some(value.trim());
        }
    }
}

fn malformed(why: &str) -> Error {
    Error::bad_request("invalid_body").message(format!("This is not a multipart form. {why}"))
}
