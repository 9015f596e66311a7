-- Which were the slowest handshakes, and where are their packets?
SELECT start_time, client, server, sni, latency_us / 1000 AS latency_ms, findings, first_frame
FROM handshakes
WHERE outcome = 'complete'
ORDER BY latency_us DESC
LIMIT 20;
