-- Where does each server's time go? Means add up to the mean latency.
SELECT
    server,
    count(*) AS handshakes,
    quantile_disc(latency_us, 0.5) / 1000 AS p50_ms,
    quantile_disc(latency_us, 0.99) / 1000 AS p99_ms,
    avg(propagation_us) / 1000 AS propagation_ms,
    avg(transmission_us) / 1000 AS transmission_ms,
    avg(window_us) / 1000 AS window_ms,
    avg(loss_us) / 1000 AS loss_ms,
    avg(nagle_us) / 1000 AS nagle_ms,
    avg(network_queue_us) / 1000 AS network_queue_ms,
    avg(server_us) / 1000 AS server_ms,
    avg(client_us) / 1000 AS client_ms,
    avg(unattributed_us) / 1000 AS unattributed_ms
FROM handshakes
WHERE outcome = 'complete'
GROUP BY server
ORDER BY sum(latency_us) DESC;
