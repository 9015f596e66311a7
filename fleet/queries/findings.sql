-- Which findings are the most common, and on how many servers?
SELECT code, count(*) AS handshakes, count(DISTINCT server) AS servers
FROM (SELECT server, unnest(list_distinct(string_split(findings, ' '))) AS code FROM handshakes)
WHERE code <> ''
GROUP BY code
ORDER BY handshakes DESC;
