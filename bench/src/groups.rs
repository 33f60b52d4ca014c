//! One module for each group of benchmarks.

pub(crate) mod catch_up;
pub(crate) mod export;
pub(crate) mod http;
pub(crate) mod join;
pub(crate) mod kernel;
pub(crate) mod market;
pub(crate) mod mix;
pub(crate) mod pages;
pub(crate) mod quotes;
pub(crate) mod reads;
pub(crate) mod start;
pub(crate) mod streams;
pub(crate) mod wide;
