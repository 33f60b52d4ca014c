//! The kernel's procedural macros. Apps reach them through `gangway_web::asset!`,
//! `gangway_web::Fields`, `gangway_core::db::FromRow` and `gangway_core::word_enum`.

mod compress;
mod fields;
mod row;
mod word_enum;

use std::path::PathBuf;

use proc_macro::{Literal, TokenStream};
use proc_macro_crate::{FoundCrate, crate_name};
use quote::{format_ident, quote};
use syn::LitStr;

/// Reads a struct from a row. See the trait of the same name.
#[proc_macro_derive(FromRow, attributes(row))]
pub fn from_row(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(row::derive).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Reads a struct from a form. See the trait of the same name.
#[proc_macro_derive(Fields, attributes(field))]
pub fn fields(item: TokenStream) -> TokenStream {
    syn::parse(item).and_then(fields::derive).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes an enum whose values are words. It gets `ALL` and `as_str`, is ordered as it is written,
/// and has the same word in `Display`, `FromStr` and JSON. The crate needs `serde` and `strum`.
///
/// The words are in snake case, unless another is named, as in `#[word_enum("lowercase")]`. An enum
/// with a `#[serde]` attribute of its own chooses its words in JSON itself.
#[proc_macro_attribute]
pub fn word_enum(casing: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || word_enum::expand(syn::parse(casing)?, syn::parse(item)?);
    expand().unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The gzip, brotli and zstd forms of a file, named from the calling crate's folder. An app's
/// assets are thus compressed at build time, with no build script.
#[proc_macro]
pub fn compressed(path: TokenStream) -> TokenStream {
    expand(path).unwrap_or_else(|error| error.into_compile_error().into())
}

fn expand(path: TokenStream) -> syn::Result<TokenStream> {
    let path: LitStr = syn::parse(path)?;
    let folder = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let file = folder.join(path.value());
    let unreadable = |why| syn::Error::new(path.span(), format!("{}: {why}", file.display()));
    let bytes = std::fs::read(&file).map_err(unreadable)?;
    let [gzip, brotli, zstd] = compress::compress(&bytes).map(|form| Literal::byte_string(&form));
    Ok(format!("[{gzip}, {brotli}, {zstd}]").parse().expect("an array of literals is Rust"))
}

/// The path to `core` or `web`. An app depends on the kernel alone, and Gangway's own crates on
/// those two.
fn path_of(part: &str) -> proc_macro2::TokenStream {
    let found = |package: &str| match crate_name(package) {
        Ok(FoundCrate::Name(name)) => Some(format_ident!("{name}")),
        Ok(FoundCrate::Itself) => Some(format_ident!("{}", package.replace('-', "_"))),
        Err(_) => None,
    };
    let module = format_ident!("{part}");
    match (found(&format!("gangway-{part}")), found("gangway-kernel")) {
        (None, Some(kernel)) => quote!(::#kernel::#module),
        (own, _) => {
            let own = own.unwrap_or(format_ident!("gangway_{part}"));
            quote!(::#own)
        }
    }
}
