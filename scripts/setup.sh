#!/usr/bin/env bash
# Installs what the named jobs lack: scripts/setup.sh [build|test|lint|spark|bench]...
#
# System packages come from apt, which is the only use of sudo. Without apt they are named.
# All else goes into target/tools. A peer that cannot be had is a warning, because its tests
# then say that they did not run; with CI=true it is an error.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/target/tools
missing=()
PATH=$PATH:/usr/sbin:/sbin

say() { printf 'setup: %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }
in_ci() { [[ ${CI:-} == true ]]; }

do_without() {
    say "WARNING: $*"
    ! in_ci
}

# need PACKAGE CHECK...: lists the Debian package as missing unless the check passes.
need() {
    local package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

has_libpcap() { printf '#include <pcap.h>\nint main(void){return 0;}' | cc -x c - -lpcap -o /dev/null; }

has_libclang() {
    if has dpkg-query; then
        [[ $(dpkg-query -W -f '${Status}\n' 'libclang-*dev') == *'ok installed'* ]]
    else
        has clang
    fi
}

has_browser() { has chromium || has chromium-browser || has google-chrome; }

has_venv() { python3 -c 'import ensurepip, venv'; }

# Ubuntu offers Chromium only as a snap, and few releases have micromamba.
apt_offers() { has apt-cache && [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ [0-9] ]]; }

apt_get() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
}

install_missing() {
    ((${#missing[@]})) || return 0
    local packages=("${missing[@]}")
    missing=()
    if ! has apt-get; then
        say "install these, as Debian names them, with your package manager: ${packages[*]}"
        return 1
    elif ((EUID != 0)) && ! has sudo; then
        say "there is no sudo; as root, run: apt-get install ${packages[*]}"
        return 1
    fi
    say "installing with apt: ${packages[*]}"
    # One stale source fails the update, though the others may have all that we need.
    apt_get update || say "apt-get update failed; trying the package lists as they are"
    apt_get install -y --no-install-recommends "${packages[@]}"
}

# Makes the Python environment, and installs one file of scripts/requirements/ in it.
python_packages() {
    local wanted=scripts/requirements/$1.txt installed=$tools/venv/$1.txt
    cmp -s "$wanted" "$installed" && return
    say "installing $wanted into target/tools/venv"
    [[ -x $tools/venv/bin/pip ]] || python3 -m venv "$tools/venv" || return
    "$tools/venv/bin/pip" install --quiet --requirement "$wanted" && cp "$wanted" "$installed"
}

speaks_post_quantum() { [[ $("$1" list -signature-algorithms 2>/dev/null) == *ML-DSA-65* ]]; }

# The tests look in the same three places, in this order.
has_openssl() {
    speaks_post_quantum "${TLSPROF_OPENSSL:-false}" ||
        speaks_post_quantum "$tools/openssl/bin/openssl" || speaks_post_quantum openssl
}

# from_conda FOLDER PACKAGE...: installs them from conda-forge into target/tools/FOLDER.
from_conda() {
    local folder=$1 manager
    shift
    manager=$(type -P micromamba mamba conda | head -n 1) || true
    if [[ -z $manager ]] && apt_offers micromamba; then
        missing+=(micromamba)
        install_missing || return
        manager=micromamba
    fi
    [[ -n $manager ]] || return
    say "installing $* from conda-forge into target/tools/$folder"
    "$manager" create --quiet --yes --prefix "$tools/$folder" \
        --override-channels --channel conda-forge "$@" >/dev/null
}

for_build() {
    has cargo || { say "Rust is missing; install it with rustup" && return 1; }
    need build-essential has c++
    need cmake has cmake
    need libclang-dev has_libclang
    need libpcap-dev has_libpcap
    need make has make
    install_missing
}

for_test() {
    need default-jdk-headless has javac
    need ethtool has ethtool
    need gnutls-bin has gnutls-serv
    need golang-go has go
    need haproxy has haproxy
    need iproute2 has ip
    need libcap2-bin has setcap
    need nodejs has node
    need openssl has openssl
    need python3-venv has_venv
    need tcpdump has tcpdump
    need tshark has tshark
    install_missing || do_without "the tests that need those packages will not run"
    if apt_offers chromium || in_ci; then need chromium has_browser; fi
    install_missing || true
    has_browser || do_without "there is no Chromium, so the browser tests will not run"
    has_openssl || from_conda openssl 'openssl>=3.5' ||
        do_without "there is no OpenSSL 3.5 or later, so the tests against it will not run." \
            "Install micromamba or conda, or set TLSPROF_OPENSSL to such an openssl"
    [[ -x $tools/servers/bin/nginx ]] || from_conda servers nginx curl 'openssl=3.5' ||
        do_without "there is no nginx on OpenSSL 3.5, so the tests of profile will not run"
    [[ -e $tools/openssl4/lib/libssl.so.4 ]] || from_conda openssl4 'openssl=4' ||
        do_without "there is no OpenSSL 4, so profile will not be tested on two versions at once"
    # Debian's packages of these would start daemons.
    [[ -x $tools/probed/bin/mailpit ]] || from_conda probed caddy mailpit 'postgresql>=18' 'openssl=3.5' ||
        do_without "there is no Caddy, Mailpit or PostgreSQL, so probe will not be tested on them"
    [[ -x $tools/prometheus/bin/prometheus ]] || has prometheus || from_conda prometheus prometheus ||
        do_without "there is no Prometheus, so the test of --metrics will not run"
    python_packages test || do_without "there is no DuckDB, so the Parquet tests will not run"
}

for_spark() {
    need default-jre-headless has java
    need python3-venv has_venv
    install_missing
    python_packages spark
}

for_lint() {
    need git has git
    need python3-venv has_venv
    need shellcheck has shellcheck
    install_missing
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    python_packages lint
    # mypy checks the Spark job against PySpark's own types.
    python_packages spark
}

for_bench() {
    need iproute2 has ip
    need python3 has python3
    need ssldump has ssldump
    need tcpdump has tcpdump
    need tcpreplay has tcpreplay
    need tcptrace has tcptrace
    need time test -x /usr/bin/time
    need tshark has tshark
    need valgrind has valgrind
    install_missing
}

for job in "$@"; do
    case $job in
    build) for_build ;;
    test) for_test ;;
    spark) for_spark ;;
    lint) for_lint ;;
    bench) for_bench ;;
    *) say "no job is called $job; choose from build, test, lint, spark and bench" && exit 2 ;;
    esac
done
