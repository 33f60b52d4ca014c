//! The derives and methods that every enum of words shares.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, LitStr};

pub(crate) fn expand(casing: Option<LitStr>, mut item: DeriveInput) -> syn::Result<TokenStream> {
    let attributes = std::mem::take(&mut item.attrs);
    let DeriveInput { vis, ident, data: Data::Enum(data), .. } = &item else {
        return Err(syn::Error::new(item.ident.span(), "`word_enum` needs an enum"));
    };
    let casing = casing.map_or("snake_case".to_owned(), |casing| casing.value());
    let has_own_json = attributes.iter().any(|attribute| attribute.path().is_ident("serde"));
    let json_casing = (!has_own_json).then(|| quote!(#[serde(rename_all = #casing)]));
    let (count, variants) = (data.variants.len(), data.variants.iter().map(|it| &it.ident));
    Ok(quote! {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        #[derive(::strum::Display, ::strum::EnumString, ::strum::IntoStaticStr)]
        #(#attributes)*
        #json_casing
        #[strum(serialize_all = #casing)]
        #item

        impl #ident {
            /// Every value, in order.
            #vis const ALL: [Self; #count] = [#(Self::#variants),*];

            /// Its word, as it is printed and stored.
            #vis fn as_str(self) -> &'static str {
                self.into()
            }
        }
    })
}
