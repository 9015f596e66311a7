#!/usr/bin/env bash
# Captures one DTLS handshake between real peers into dtls.pcap. Run it in a network namespace of its own.
set -euo pipefail

ip link set lo up
dumpcap -q -i lo -f udp -P -w dtls.pcap 2>dumpcap.log &
trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT

wait_for() {
    while ((SECONDS < 100)); do
        if "$@"; then return; fi
        sleep 0.1
    done
    echo "Gave up waiting for: $*" >&2
    return 1
}
is_listening() { ss -Hunl 'sport = :5684' | grep -q .; }
has_two_like() { [[ $(tshark -r dtls.pcap -Y "$1" 2>/dev/null | wc -l) -ge 2 ]]; }

wait_for grep -q File: dumpcap.log
if [[ $1 == browser ]]; then
    cat >call.html <<'END'
<script>
const [a, b] = [new RTCPeerConnection(), new RTCPeerConnection()];
a.onicecandidate = (event) => b.addIceCandidate(event.candidate);
b.onicecandidate = (event) => a.addIceCandidate(event.candidate);
a.createDataChannel("chat");
(async () => {
  await a.setLocalDescription();
  await b.setRemoteDescription(a.localDescription);
  await b.setLocalDescription();
  await a.setRemoteDescription(b.localDescription);
})();
</script>
END
    # A browser offers no candidate without a route out.
    ip link add out type veth peer name back
    ip address add 10.7.0.1/24 dev out
    ip link set out up
    ip link set back up
    ip route add default via 10.7.0.2
    "$2" --headless --no-sandbox --user-data-dir="$PWD/browser" --remote-debugging-port=0 \
        --disable-features=WebRtcHideLocalIpsWithMdns "file://$PWD/call.html" >browser.log 2>&1 &
    # Application data, in DTLS 1.2 or 1.3.
    wait_for has_two_like 'udp.payload[0] == 17 or udp.payload[0] == 2f'
    exit
fi

openssl req -x509 -newkey rsa:3072 -noenc -subj /CN=media.test -keyout key.pem -out cert.pem 2>/dev/null
mkfifo input
exec 3<>input
if [[ $1 == openssl ]]; then
    openssl s_server -dtls1_2 -mtu 600 -accept 127.0.0.1:5684 -key key.pem -cert cert.pem -Verify 1 <&3 >server.log 2>&1 &
else
    gnutls-serv --udp --mtu 600 --port 5684 --x509keyfile key.pem --x509certfile cert.pem >server.log 2>&1 &
fi
wait_for is_listening
echo hello >hello.txt
timeout 60 openssl s_client -dtls1_2 -connect 127.0.0.1:5684 -servername media.test -key key.pem -cert cert.pem \
    <hello.txt >client.log 2>&1
wait_for has_two_like 'dtls.record.epoch == 1 and dtls.record.content_type == 22'
