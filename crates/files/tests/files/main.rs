//! Files in a running site, on disk and in a real S3 server.

mod console;
mod forms;
mod minio;
mod pictures;
mod site;
mod storing;
