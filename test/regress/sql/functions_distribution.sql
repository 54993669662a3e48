-- skewsalt.distribution().  Which partition a key hashes to is not promised, so none is shown.
LOAD 'skewsalt';
CREATE TABLE visits WITH (autovacuum_enabled = off) AS
SELECT i AS id, CASE WHEN i % 10 > 0 THEN 'US' ELSE 'C' || i END AS country,
       CASE WHEN i % 2 = 0 THEN i END AS merchant, point(0, 0) AS place,
       round(1, i % 7) AS "Odd ""one""; --", repeat('long', 3000) AS toasted
FROM generate_series(1, 20000) i;

CREATE FUNCTION shape(rel regclass, column_name name, partitions int, salt_buckets int)
RETURNS TABLE (partitions bigint, rows numeric, tallest numeric, tall bigint) LANGUAGE sql AS $$
    SELECT count(*), sum(rows), round(max(share), 1), count(*) FILTER (WHERE share > 0.15)
    FROM skewsalt.distribution($1, $2, $3, $4)
$$;

-- With no statistics, the hot key is found as the nodes find it.
SELECT salts, shape.* FROM unnest('{1, 16}'::int[]) salts, shape('visits', 'country', 16, salts);
SET skewsalt.adaptive = off;
SELECT * FROM shape('visits', 'country', 16, 16);
ANALYZE visits;
SELECT * FROM shape('visits', 'country', 16, 16);
RESET skewsalt.adaptive;

SELECT salts, shape.*
FROM unnest('{1, 2, 3, 16, 1024, 0}'::int[]) salts, shape('visits', 'country', 16, salts);
SELECT * FROM shape('visits', 'country', 1, 16);
SELECT * FROM shape('visits', 'country', 1024, 1024);
SELECT length(bar) AS bar, count(*) FROM skewsalt.distribution('visits', 'country', 16, 1)
GROUP BY 1 ORDER BY 1;
SELECT min(partition), max(partition), min(length(bar)), max(length(bar))
FROM skewsalt.distribution('visits', 'country');

-- Salt moves no cold key.
SELECT * FROM skewsalt.distribution('visits', 'id', 16, 1)
EXCEPT SELECT * FROM skewsalt.distribution('visits', 'id', 16, 16);

-- NULL is a key, and equal values are one key however they are stored.
SELECT name, salts, shape.*
FROM unnest('{merchant, "Odd \"one\"; --", toasted}'::name[]) name, unnest('{1, 16}'::int[]) salts,
     shape('visits', name, 16, salts)
ORDER BY 1, 2;

CREATE TEMP TABLE "em pty" (key uuid);
SELECT * FROM skewsalt.distribution('"em pty"', 'key', 2);

SELECT skewsalt.distribution('nowhere', 'id');
SELECT skewsalt.distribution('visits', 'id FROM visits; DROP TABLE visits; --');
SELECT skewsalt.distribution('visits', 'place');
SELECT skewsalt.distribution('visits', 'id', 0);
SELECT skewsalt.distribution('visits', 'id', 1025);
SELECT skewsalt.distribution('visits', 'id', 16, -1);
SELECT skewsalt.distribution('visits', 'id', 16, 1025);

DROP TABLE visits;
DROP FUNCTION shape;
