/* Generated from browser/src/reload.ts by `cargo xtask bundle`. */
var o=new URL(import.meta.url).search.slice(1);async function a(){try{let e=await fetch("/.gangway/version",{cache:"no-store"});return e.ok&&await e.text()!==o}catch{return!1}}async function t(){await a()?location.reload():setTimeout(t,400)}t();
