/* Generated from browser/src/reload.ts by `cargo xtask bundle`. */
var o=new URL(import.meta.url).search.slice(1);async function a(){try{let t=await fetch("/.gangway/version",{cache:"no-store"});return t.ok&&await t.text()!==o}catch{return!1}}async function e(){await a()?location.reload():setTimeout(e,400)}e();
