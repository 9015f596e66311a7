#!/usr/bin/env bash
# Installs tlsprof from its packages, outside the checkout, and tries `run` and `profile`.
#
# Arguments go to `cargo install`. With --debug, the dependencies in the target folder are reused.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Verifying would build each package with dependencies of its own. The install below builds them all.
cargo package --workspace --locked --allow-dirty --no-verify --quiet --target-dir "$work/made"
cd "$work"
for package in made/package/*.crate; do tar -xzf "$package"; done
if find tlsprof-* -name fixtures -o -name '*.pcap*' | grep .; then
    echo "The packages must not contain these fixtures." >&2
    exit 1
fi

# The unpacked libraries take the place of those in the registry.
mkdir .cargo
for library in tlsprof-[a-z]*; do
    name=${library%-*}
    echo "patch.crates-io.$name.path = \"$library\""
    echo "profile.dev.package.$name.opt-level = 0"
done >.cargo/config.toml
cd tlsprof-[0-9]*
cargo update --workspace --quiet
CARGO_INCREMENTAL=0 cargo install --locked --path . --root "$work" --target-dir "$target" "$@"

cd "$work"
bin/tlsprof run --handshakes 3 --out run
test "$(grep -c '"outcome":"complete"' run/handshakes.jsonl)" = 3

# Both ends of this handshake are in one process, and use no socket.
openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=localhost -keyout key.pem -out cert.pem 2>/dev/null
bin/tlsprof profile --out profile -- python3 - <<'END'
import contextlib, ssl

server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server.load_cert_chain("cert.pem", "key.pem")
client = ssl.create_default_context(cafile="cert.pem")
up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
ends = [client.wrap_bio(down, up, server_hostname="localhost"), server.wrap_bio(up, down, True)]
for end in 2 * ends:
    with contextlib.suppress(ssl.SSLWantReadError):
        end.do_handshake()
END
test "$(grep -c '"libssl"' profile/spans.jsonl)" = 2
echo "The packages install, and tlsprof from them can run and profile."
