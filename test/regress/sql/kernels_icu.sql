-- A string kernel steps aside for a collation that has its own idea of case, order or equality.
LOAD 'skewsalt';
\pset format unaligned
\pset tuples_only on
CREATE COLLATION turkish (provider = icu, locale = 'tr');
CREATE COLLATION english (provider = icu, locale = 'en');
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE names AS SELECT id, name FROM unnest('{I, i, a, B, ı, É, NULL}'::text[]) WITH ORDINALITY AS names (name, id);
SELECT same_values('names', each_with($${"lower(name COLLATE ?)", "upper(name COLLATE ?)", "name COLLATE ? < 'B'",
                                         "name COLLATE ? = 'i'", "name::bpchar COLLATE ? IN ('i', 'b')"}$$,
                                      '{turkish, english, caseless}') ||
                            each_with($${"name COLLATE ? ILIKE 'i'"}$$, '{turkish, english}'));
DROP TABLE names;
DROP COLLATION turkish, english, caseless;
