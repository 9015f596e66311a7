#!/bin/sh
# Usage: unshare -Urnm sh three_hosts.sh TLSPROF [FLAG...]
# Runs `serve` in this network namespace, and `load` in two others at once. The flags go to both.
set -eu
tlsprof=$1
shift
PATH=$PATH:/usr/sbin:/sbin

mount -t tmpfs none /run
for n in 1 2; do
    ip netns add "host$n"
    ip link add "to$n" type veth peer name eth0 netns "host$n"
    ip address add "10.0.$n.1/24" dev "to$n"
    ip link set "to$n" up
    ip -n "host$n" address add "10.0.$n.2/24" dev eth0
    ip -n "host$n" link set eth0 up
done

"$tlsprof" serve --listen 0.0.0.0:4433 --out server --duration 2min --server-delay 5ms "$@" &
server=$!
trap 'kill "$server"; wait "$server"' EXIT
until [ -e server/root.pem ]; do
    kill -0 "$server"
    sleep 0.05
done

load() {
    n=$1
    shift
    ip netns exec "host$n" "$tlsprof" load "10.0.$n.1:4433" --ca server/root.pem \
        --handshakes 10 --out "load$n" "$@"
}
load 1 "$@" &
first=$!
load 2 "$@"
wait "$first"
