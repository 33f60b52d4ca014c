//! Sets `cfg(dev_profile)` unless the binary is built with the release profile or one that inherits
//! from it. `debug_assertions` would not do: a project may turn that off for its dependencies.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(dev_profile)");
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        println!("cargo::rustc-cfg=dev_profile");
    }
}
