#!/bin/sh
# Cargo calls this in place of rustc for the workspace's crates. Those with a fuzz target report
# their branches and comparisons to libFuzzer. They forbid unsafe code, so no sanitizer is needed.
# Join is left out, since it is the largest crate and its two parsers have few branches.
case "${CARGO_PKG_NAME#gangway-}" in
accounts | chain | core | files | fuzz | graphene | market | pay | prices | relay | web)
    exec "$@" -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
        -Cllvm-args=-sanitizer-coverage-pc-table \
        -Cllvm-args=-sanitizer-coverage-trace-compares \
        -Copt-level=1 -Cdebug-assertions=on
    ;;
*) exec "$@" ;;
esac
