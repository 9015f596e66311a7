#!/usr/bin/env bash
# Seeds a target's corpus from the fixtures and any further folders, then fuzzes it.
# Needs `rustup toolchain install nightly` and `cargo install cargo-fuzz`.
set -euo pipefail

if (($# < 2)); then
    echo "usage: $0 files|keylog|analyzer SECONDS [FOLDER...]" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
target=$1
seconds=$2
shift 2

case $target in
    keylog) pattern='*.keys' max_bytes=4096 ;;
    files) pattern='*.pcap*' max_bytes=4096 ;;
    *) pattern='*.pcap*' max_bytes=40000 ;;
esac

corpus=$here/corpus/$target
mkdir -p "$corpus"
find "$here/../fixtures" "$@" -type f -name "$pattern" | while IFS= read -r file; do
    name=$(basename "$file")
    keys=$(dirname "$file")/${name%%.*}.keys
    {
        # The analyzer's input is a key log, a NUL, and a capture.
        if [[ $target == analyzer ]]; then
            if [[ -f $keys ]]; then tr -d '\0' <"$keys"; fi
            printf '\0'
        fi
        cat "$file"
    } >"$corpus/$name"
done

# The code under test is safe Rust, so overflow checks find more than a sanitizer would.
cd "$here"
exec cargo +nightly fuzz run --sanitizer none --debug-assertions --codegen-units 16 "$target" -- \
    -max_total_time="$seconds" -max_len="$max_bytes" -timeout="${TIMEOUT:-20}" -malloc_limit_mb=256 \
    -print_final_stats=1
