//! The accounts app in a running kernel, through its API, its pages and its stores.

mod addresses;
mod admin;
mod apart;
mod apps;
mod authenticator;
mod browser;
mod contract;
mod crowds;
mod forms;
mod layout;
mod links;
mod new_address;
mod oidc_provider;
mod pages;
mod passkeys;
mod passwords;
mod second_factor;
mod sessions;
mod site;
mod tenants;
mod users;
mod words;
