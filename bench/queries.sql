-- Each query follows a line with its name.  A "control" is one that salting cannot help.

-- agg_few_groups
SELECT country, count(*), sum(revenue), avg(latency_ms) FROM clicks GROUP BY country;
-- agg_long_tail
SELECT user_id, count(*) AS n, sum(latency_ms), avg(revenue) FROM clicks GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10;
-- agg_text_zipf
SELECT page, count(*) AS n, max(latency_ms) FROM clicks GROUP BY page ORDER BY n DESC, page LIMIT 10;
-- agg_distinct
SELECT country, count(DISTINCT user_id) FROM clicks GROUP BY country;
-- agg_distinct_mixed
SELECT country, count(DISTINCT user_id), count(DISTINCT page), avg(latency_ms) FROM clicks GROUP BY country;
-- agg_percentile
SELECT country, percentile_disc(0.99) WITHIN GROUP (ORDER BY latency_ms) FROM clicks GROUP BY country;
-- agg_dashboard
SELECT lower(country), latency_ms > 100, count(*) FILTER (WHERE revenue > 50), count(DISTINCT user_id), percentile_cont(0.5) WITHIN GROUP (ORDER BY latency_ms) FROM clicks GROUP BY 1, 2 HAVING count(*) > 1000;

-- join_hot_probe
SELECT m.category, count(*), sum(t.cents) FROM transactions t JOIN merchants m USING (merchant_id) GROUP BY m.category;
-- join_left_nulls
SELECT count(*), count(m.name), sum(t.cents) FROM transactions t LEFT JOIN merchants m USING (merchant_id);
-- join_hot_build
SELECT count(*), sum(s.seconds + t.cents), max(s.token) FROM transactions t JOIN sessions s USING (user_id);
-- join_full
SELECT count(*), count(t.id), count(s.token) FROM transactions t FULL JOIN sessions s USING (user_id);
-- join_anti
SELECT count(*) FROM transactions t WHERE NOT EXISTS (SELECT 1 FROM sessions s WHERE s.user_id = t.user_id);
-- join_three_tables
SELECT m.category, count(DISTINCT t.user_id), sum(s.seconds) FROM transactions t JOIN merchants m USING (merchant_id) JOIN sessions s USING (user_id) GROUP BY m.category;
-- join_fanout
SELECT count(*), sum(p.score - f.min_score) FROM posts p JOIN followers f ON f.tag = p.tag AND p.score > f.min_score;
-- join_fanout_grouped
SELECT p.tag, count(*) AS n, sum(p.score) FROM posts p JOIN followers f USING (tag) GROUP BY p.tag ORDER BY n DESC, p.tag LIMIT 10;

-- window_top
SELECT count(*), sum(id) FROM (SELECT id, row_number() OVER (PARTITION BY user_id ORDER BY latency_ms DESC, id) AS place FROM clicks) ranked WHERE place <= 3;
-- window_running
SELECT count(*), sum(balance) FROM (SELECT sum(cents) OVER (PARTITION BY merchant_id ORDER BY id) AS balance FROM transactions) t;
-- latest_per_key
SELECT count(*), sum(id), max(page) FROM (SELECT DISTINCT ON (user_id) id, page FROM clicks ORDER BY user_id, id DESC) t;
-- ordered_list
SELECT count(*), sum(length(pages)), max(left(pages, 99)) FROM (SELECT string_agg(page, ' ' ORDER BY id) AS pages FROM clicks GROUP BY user_id) t;
-- rollup_plain
SELECT country, latency_ms > 100, count(*), sum(revenue) FROM clicks GROUP BY ROLLUP (1, 2);
-- set_except
SELECT count(*) FROM (SELECT user_id FROM clicks EXCEPT SELECT user_id FROM sessions) t;
-- subquery_average
SELECT count(*) FROM posts p WHERE id % 50 = 0 AND score > (SELECT avg(min_score) FROM followers f WHERE f.tag = p.tag);
-- range_exists
SELECT count(*) FROM posts p WHERE EXISTS (SELECT 1 FROM followers f WHERE f.tag = p.tag AND f.id BETWEEN p.id * 5 AND p.id * 5 + 3);

-- real_word_counts
SELECT word, count(*) AS n, min(entry), max(entry) FROM words GROUP BY word ORDER BY n DESC, word LIMIT 20;
-- real_word_spread
SELECT word, count(DISTINCT entry) AS n FROM words GROUP BY word ORDER BY n DESC, word LIMIT 20;
-- real_cross_references
SELECT count(*), max(abs(w.entry - h.entry)) FROM words w JOIN headwords h ON h.word = w.word AND h.entry <> w.entry;

-- uniform_agg control
SELECT cents, count(*), max(id) FROM transactions GROUP BY cents;
-- uniform_join control
SELECT count(*), sum(t.cents + m.category) FROM transactions t JOIN merchants m ON m.merchant_id = t.user_id;
-- selective_join control
SELECT count(*), sum(t.cents) FROM transactions t JOIN merchants m USING (merchant_id) WHERE t.cents < 10;
