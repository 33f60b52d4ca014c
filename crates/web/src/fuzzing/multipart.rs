//! A multipart body gives the same form however it is cut into chunks, its limits hold, and what a
//! browser sends comes back whole.

use axum::http::StatusCode;
use memchr::memmem;
use url::form_urlencoded;

use crate::form::{SentFile, Unread};
use crate::host::multipart::{Collected, FILES_DIGEST, Reader};

/// Small, so that short inputs meet them.
const TEXT_LIMIT: usize = 400;
const FILE_LIMIT: usize = 16;
const ROOM: usize = 24;

/// Takes the bytes as a body with the boundary `b`, and as the content of a field and of a file.
pub fn multipart(bytes: &[u8]) {
    let whole = read([bytes]);
    for size in [1, 2, 7, 64] {
        assert_eq!(read(bytes.chunks(size)), whole, "in chunks of {size}");
    }
    if let Ok((form, files)) = whole {
        assert!(form.is_ascii());
        let held = files.iter().filter_map(|file| file.bytes.as_ref().ok()).map(Vec::len);
        assert!(held.clone().all(|size| size <= FILE_LIMIT) && held.sum::<usize>() <= ROOM);
    }
    if memmem::find(bytes, b"\r\n--b").is_none() {
        comes_back_whole(bytes);
    }
}

fn read<'a>(
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<(String, Vec<SentFile>), StatusCode> {
    let mut reader = Reader::new("b", Collected::new(TEXT_LIMIT, FILE_LIMIT, ROOM));
    let pushed = chunks.into_iter().try_for_each(|chunk| reader.push(chunk));
    let (form, files) = pushed.and_then(|()| reader.finish()).map_err(|error| error.status())?;
    Ok((form, files.0))
}

fn comes_back_whole(content: &[u8]) {
    let text = String::from_utf8_lossy(content);
    // A browser does not escape `%`, so a name with `%22` is read as one with a quote.
    let name: String = text.chars().filter(|c| !"\r\n%".contains(*c)).take(16).collect();
    let name = format!("{}.txt", name.trim_start());
    let start = "--b\r\nContent-Disposition: form-data; name=";
    let file = format!("{start}\"file\"; filename=\"{}\"\r\n\r\n", name.replace('"', "%22"));
    let field = format!("\r\n{start}\"note\"\r\n\r\n");

    match read([file.as_bytes(), content, field.as_bytes(), content, b"\r\n--b--\r\n"]) {
        Ok((form, files)) => {
            assert!(content.len() <= TEXT_LIMIT);
            let fields: Vec<_> = form_urlencoded::parse(form.as_bytes()).collect();
            assert_eq!(fields, [("note".into(), text), (FILES_DIGEST.into(), fields[1].1.clone())]);
            let bytes = (content.len() <= FILE_LIMIT).then(|| content.to_vec());
            let bytes = bytes.ok_or(Unread::TooLarge);
            assert_eq!(files, [SentFile { field: "file".into(), name, bytes }]);
        }
        Err(status) => {
            assert_eq!(status, StatusCode::PAYLOAD_TOO_LARGE);
            assert!(file.len() + field.len() + content.len() > TEXT_LIMIT);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BODY: &str = "(--b\r\nContent-Disposition: form-data; name=\"[a;é]\"(; filename=\"a?\")?\
        \r\n\r\n(x{1,12}|\r\n|\r\n-|--b){0,3}\r\n){0,6}--b(--|--\r\nx|-|\r\n)";

    proptest! {
        #[test]
        fn any_chunks_give_the_same_form(body in BODY) {
            multipart(body.as_bytes());
        }

        #[test]
        fn a_field_and_a_file_come_back_whole(content in "([-b\"; =é\0]|\r\n|x{150}){0,12}") {
            multipart(content.as_bytes());
        }
    }
}
