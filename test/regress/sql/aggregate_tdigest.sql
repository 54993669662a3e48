-- Another extension's aggregates, whose internal state depends on the order of the rows.
LOAD 'skewsalt';
CREATE EXTENSION tdigest;
CREATE TABLE requests AS
SELECT CASE WHEN i % 2 = 0 THEN 0 ELSE i % 60 END AS site, nullif(i * 37 % 1000, 7)::float8 AS latency
FROM generate_series(1, 6000) i;
ANALYZE requests;

-- A digest's median is near the true one, and its count is exact.  tdigest_count() is not parallel safe.
SELECT same_rows('SELECT site, abs(tdigest_percentile(latency, 100, 0.5)
                                   - percentile_cont(0.5) WITHIN GROUP (ORDER BY latency)) < 40
                  FROM requests GROUP BY site', 'SaltedAggregate');
SELECT same_rows('SELECT site % 3, tdigest_count(tdigest(digest))
                  FROM (SELECT site, tdigest(latency, 100) AS digest FROM requests GROUP BY site) s
                  GROUP BY 1', 'SaltedAggregate');
SELECT same_error('SELECT site, tdigest_percentile(latency, 100, 2) FROM requests GROUP BY site',
                  'SaltedAggregate');

DROP TABLE requests;
DROP EXTENSION tdigest;
