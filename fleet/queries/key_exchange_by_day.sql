-- How far has each key exchange spread, and what latency goes with it?
SELECT
    CAST(start_time AS DATE) AS day,
    group_name,
    count(*) AS handshakes,
    count(*) / sum(count(*)) OVER (PARTITION BY day) AS share,
    avg(CAST(hello_retry AS INTEGER)) AS retried_share,
    quantile_disc(latency_us, 0.5) / 1000 AS p50_ms
FROM handshakes
WHERE outcome = 'complete'
GROUP BY day, group_name
ORDER BY day, handshakes DESC;
