-- Whose flight costs extra round trips, and how much time does that take in all?
SELECT
    server,
    sni,
    max(chain_bytes) AS chain_bytes,
    max(server_flight_bytes) AS flight_bytes,
    count(*) AS handshakes,
    count(*) FILTER (window_us > 0) AS waited,
    sum(window_us) / 1000 AS total_window_ms
FROM handshakes
GROUP BY server, sni
HAVING sum(window_us) > 0
ORDER BY total_window_ms DESC;
