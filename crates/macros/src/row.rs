//! `#[derive(FromRow)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, LitStr, Result, Type};

use crate::path_of;

pub(crate) fn derive(input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(item) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "FromRow can only be derived for a struct"));
    };
    let (name, core) = (&input.ident, path_of("core"));
    let db = quote!(#core::db);
    let fields = item.fields.iter().map(|field| read(field, &db)).collect::<Result<Vec<_>>>()?;
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        impl #generics #db::FromRow for #name #arguments #bounds {
            fn from_row(row: &#db::Row) -> ::core::result::Result<Self, #db::DbError> {
                ::core::result::Result::Ok(Self { #(#fields),* })
            }
        }
    })
}

/// The field's part of the struct expression.
fn read(field: &Field, db: &TokenStream) -> Result<TokenStream> {
    let name = field.ident.as_ref().ok_or(Error::new_spanned(field, "each field needs a name"))?;
    let (mut column, mut how) = (name.unraw().to_string(), String::new());
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("row")) {
        attribute.parse_nested_meta(|option| {
            match option.path.require_ident()?.to_string().as_str() {
                "column" => column = option.value()?.parse::<LitStr>()?.value(),
                word @ ("parse" | "json" | "flatten" | "skip") => how = word.to_owned(),
                _ => {
                    return Err(
                        option.error("expected `column`, `parse`, `json`, `flatten` or `skip`")
                    );
                }
            }
            Ok(())
        })?;
    }
    let value = match (how.as_str(), is_option(&field.ty)) {
        ("parse", false) => quote!(row.parse(#column)?),
        ("parse", true) => quote!(row.parse_optional(#column)?),
        ("json", false) => quote!(row.get::<#db::Json<_>>(#column)?.0),
        ("json", true) => quote!(row.get::<Option<#db::Json<_>>>(#column)?.map(|json| json.0)),
        ("flatten", _) => quote!(#db::FromRow::from_row(row)?),
        ("skip", _) => quote!(::core::default::Default::default()),
        _ => quote!(row.get(#column)?),
    };
    Ok(quote!(#name: #value))
}

fn is_option(of: &Type) -> bool {
    matches!(of, Type::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == "Option"))
}
