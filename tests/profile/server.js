// An HTTPS server on port 8443: node server.js MILLISECONDS [TLS VERSION]
// The event loop stalls for that long, again and again.

const pem = require("fs").readFileSync("rsa.pem");
const stall = Number(process.argv[2]);
const options = { key: pem, cert: pem, maxVersion: process.argv[3] };
require("https").createServer(options, (_, response) => response.end()).listen(8443);

function stallLater() {
  setTimeout(() => {
    for (const end = Date.now() + stall; Date.now() < end; );
    stallLater();
  }, 5);
}
if (stall > 0) stallLater();
