//! `#[derive(Fields)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::Parse;
use syn::{Data, DeriveInput, Error, Expr, Field, Ident, LitStr, Result, Token, bracketed};

use crate::path_of;

const OPTIONS: &str = "expected `label`, `hint`, `min`, `max`, `long`, `picture`, `choices`, \
                       `autocomplete`, `currency` or `check`";

/// What the derive knows of one of the struct's fields.
struct Declared<'a> {
    name: &'a Ident,
    /// An expression of the type `Field`.
    description: TokenStream,
    check: TokenStream,
}

pub(crate) fn derive(input: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(item) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "Fields can only be derived for a struct"));
    };
    let (name, web) = (&input.ident, path_of("web"));
    let form = quote!(#web::form);
    let fields = item.fields.iter().map(|it| declared(it, &form)).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = fields.iter().map(|field| field.name).collect();
    let places: Vec<_> = (0..fields.len()).collect();
    let descriptions = fields.iter().map(|field| &field.description);
    let checks = fields.iter().map(|field| &field.check);
    let (generics, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #generics #form::Fields for #name #arguments #bounds {
            fn fields() -> ::std::vec::Vec<#form::Field> {
                ::std::vec![#(#descriptions),*]
            }

            fn texts(&self, entries: &#form::Entries) -> ::std::vec::Vec<::std::string::String> {
                ::std::vec![#(entries.show(#places, &self.#names)),*]
            }

            fn read(
                entries: &mut #form::Entries,
                old: ::core::option::Option<&Self>,
            ) -> ::core::option::Option<Self> {
                // Every field is read before the first `?`, so that all problems show together.
                let (#(#names,)*) = (#(entries.read(#places, old.map(|it| &it.#names), #checks),)*);
                ::core::option::Option::Some(Self { #(#names: #names?),* })
            }
        }
    })
}

fn declared<'a>(field: &'a Field, form: &TokenStream) -> Result<Declared<'a>> {
    let name = field.ident.as_ref().ok_or(Error::new_spanned(field, "each field needs a name"))?;
    let (mut settings, mut check) = (Vec::new(), quote!(|_| ::core::result::Result::Ok(())));
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("field")) {
        attribute.parse_nested_meta(|option| {
            let key = option.path.require_ident()?;
            let value = || option.value()?.parse::<Expr>().map(|value| quote!(#value));
            let some = |value| quote!(field.#key = ::core::option::Option::Some(#value));
            match key.to_string().as_str() {
                "label" => settings.push(value().map(|label| quote!(field.label = #label))?),
                "hint" | "autocomplete" | "currency" => settings.push(some(value()?)),
                "min" | "max" => settings.push(some(value().map(|it| quote!((#it) as f64))?)),
                "long" => settings.push(quote!(field.is_long = true)),
                "picture" => settings.push(quote!(field.is_picture = true)),
                "choices" => {
                    let (input, list);
                    input = option.value()?;
                    bracketed!(list in input);
                    let choices = list.parse_terminated(<LitStr as Parse>::parse, Token![,])?;
                    settings.push(quote!(field.choices = &[#choices]));
                }
                "check" => check = value().map(|function| quote!(|value| #function(value)))?,
                _ => return Err(option.error(OPTIONS)),
            }
            Ok(())
        })?;
    }
    let (key, of) = (name.unraw().to_string(), &field.ty);
    let label = label_for(&key);
    let new = quote!(#form::Field::new::<#of>(#key, #label));
    let description = match settings.is_empty() {
        true => new,
        false => quote!({ let mut field = #new; #(#settings;)* field }),
    };
    Ok(Declared { name, description, check })
}

/// `Starts at` for `starts_at`.
fn label_for(name: &str) -> String {
    let words = name.replace('_', " ");
    let mut letters = words.trim().chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
