-- Which handshakes do not complete, and why?
SELECT server, outcome, reached, failure_by, failure_reason, count(*) AS handshakes
FROM handshakes
WHERE outcome <> 'complete'
GROUP BY ALL
ORDER BY handshakes DESC;
