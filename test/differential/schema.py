"""Random skewed tables, as the SQL that creates them."""
from dataclasses import dataclass, replace
from random import Random

import datatypes as dt
from poison import poisoned_tables

TABLES = 5
PREAMBLE = (
    "LOAD 'skewsalt'",
    "SET client_min_messages = warning",
    "CREATE EXTENSION IF NOT EXISTS skewsalt",
    "SET jit = off",
    "SET skewsalt.enabled = off",
    "DROP SCHEMA IF EXISTS differential CASCADE",
    "CREATE SCHEMA differential",
    "SET search_path = differential",
    "CREATE FUNCTION uniform(i int, stream int) RETURNS float8 IMMUTABLE "
    "RETURN (hashint4extended(i, stream) & 16777215)::float8 / 16777216",
    # Aggregates with a state passed by reference, with no initial state, and with no combine function.
    "CREATE FUNCTION tally(s int8[], x int8) RETURNS int8[] IMMUTABLE PARALLEL SAFE "
    "RETURN ARRAY[s[1] + (x IS NULL)::int, s[2] + coalesce(x % 1000, 0)]",
    "CREATE FUNCTION add_tallies(a int8[], b int8[]) RETURNS int8[] IMMUTABLE STRICT PARALLEL SAFE "
    "RETURN ARRAY[a[1] + b[1], a[2] + b[2]]",
    "CREATE AGGREGATE tallied(int8) (sfunc = tally, stype = int8[], combinefunc = add_tallies, "
    "initcond = '{0,0}', parallel = safe)",
    "CREATE AGGREGATE greatest_text(text) (sfunc = text_larger, stype = text, combinefunc = text_larger, "
    "finalfunc = md5, parallel = safe)",
    "CREATE AGGREGATE uncombined_xor(int8) (sfunc = int8xor, stype = int8, parallel = safe)",
    "CREATE AGGREGATE unsafe_xor(int8) (sfunc = int8xor, stype = int8, combinefunc = int8xor)",
    # PL/pgSQL returns an expanded array, and array_append() keeps one as an aggregate's state.
    "CREATE FUNCTION expanded(n int4) RETURNS int4[] IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql "
    "AS 'DECLARE a int4[] = ARRAY[n]; BEGIN a[2] = n % 3; RETURN a; END'",
    "CREATE FUNCTION total(a anycompatiblearray) RETURNS int8 IMMUTABLE PARALLEL SAFE LANGUAGE sql "
    "AS 'SELECT sum(x::int4) FROM unnest(a) x'",
    "CREATE AGGREGATE collected(anycompatible) (sfunc = array_append, stype = anycompatiblearray, "
    "combinefunc = array_cat, finalfunc = total, parallel = safe)",
    # These share a builtin's transition function but not its answer.
    "CREATE AGGREGATE sum_from_100(int4) (sfunc = int4_sum, stype = int8, initcond = 100, parallel = safe)",
    "CREATE AGGREGATE negated_count(*) (sfunc = int8inc, stype = int8, combinefunc = int8pl, "
    "finalfunc = int8um, initcond = 0, parallel = safe)",
)
CASELESS_COLLATION = ("CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', "
                      "deterministic = false)")
# Without ICU the collation still exists, so a seed gives the same queries on every server.
STAND_IN_COLLATION = 'CREATE COLLATION caseless FROM "C"'


@dataclass(frozen=True)
class Value:
    """A column or an expression."""
    sql: str
    type: dt.DataType
    # About the largest share of rows that one non-null value has.
    top_share: float = 1.0
    # False once core may choose among equal values, as it does for a group's key.
    is_exact: bool = True
    is_primary_key: bool = False
    # Of the FROM item that it comes from.
    alias: str = ""


@dataclass(frozen=True)
class Relation:
    """A FROM item, with about the most rows that it can have."""
    sql: str
    columns: tuple[Value, ...]
    rows: float
    has_ctid: bool = True
    is_partitioned: bool = False
    has_indexes: bool = False  # besides a primary key

    def aliased(self, alias: str) -> "Relation":
        columns = tuple(replace(column, sql=f"{alias}.{column.sql}", alias=alias) for column in self.columns)
        return replace(self, sql=f"{self.sql} {alias}", columns=columns)


@dataclass(frozen=True)
class Schema:
    seed: int
    statements: list[str]
    tables: list[Relation]


def random_column(rng: Random, name: str, datatype: dt.DataType, rows: int) -> tuple[Value, str]:
    """A column, and the SQL for its value in row i."""
    stream = rng.choice([1, 1, rng.randrange(10**6)])  # columns that share a stream are correlated
    distinct = rng.choice([3, 40, 300, 300, rows + 1, 3 * rows + 1])
    null_share = rng.choice([0, 0, 0, 0, 0.02, 0.3, 0.8] * 5 + [1])
    hot_share = rng.choice([0, 0.02, 0.1, 0.3, 0.5, 0.9] * 5 + [1])
    hot_keys = rng.choice([1, 1, 1, 3, 20])
    # Hot rows lie together, or are spread over the table.
    position = f"i / {rows + 1}.0" if rng.random() < 0.3 else f"uniform(i, {stream})"
    is_zipf = rng.random() < 0.25
    cold = f"uniform(i, {stream + 1})"
    cold = f"power({distinct + 1}, {cold}) - 1" if is_zipf else f"{distinct} * {cold}"
    n = (f"CASE WHEN {position} < {hot_share} THEN {rng.choice([0] * 8 + [1, 2, 3, 4])} + i % {hot_keys} "
         f"ELSE floor({cold})::int END")
    value = (f"(SELECT ({datatype.value})::{datatype.sql} FROM (SELECT {n} OFFSET 0) v (n) "
             f"WHERE uniform(i, {stream + 2}) >= {null_share})")
    cold_share = max(1 / min(distinct, datatype.max_distinct), 0.1 * is_zipf)
    return Value(name, datatype, (1 - null_share) * min(1, hot_share / hot_keys + cold_share)), value


def create_table(rng: Random, name: str, columns: list[Value], rows: int, layout: str) -> list[str]:
    definitions = [f"{column.sql} {column.type.sql}" for column in columns]
    definitions.insert(rng.randrange(len(definitions)), "dropped text DEFAULT 'dropped'")
    create = f"CREATE TABLE {name} ({', '.join(definitions)})"
    options = f"WITH (autovacuum_enabled = off, fillfactor = {rng.choice([100, 100, 30])})"
    if layout == "plain":
        return [f"{create} {options}"]

    if layout == "hash":
        statements = [f"{create} PARTITION BY HASH (c0)"]
        bounds = [f"FOR VALUES WITH (MODULUS 3, REMAINDER {i})" for i in range(3)]
    else:
        statements = [f"{create} PARTITION BY RANGE (id)"]
        bounds = ["FOR VALUES FROM (-9) TO (0)", f"FOR VALUES FROM (0) TO ({rows // 3 + 1})", "DEFAULT"]
    for i, bound in enumerate(bounds):
        rng.shuffle(definitions)  # a partition's columns need not be in its parent's order
        statements += [f"CREATE TABLE {name}_{i} ({', '.join(definitions)}) {options}",
                       f"ALTER TABLE {name} ATTACH PARTITION {name}_{i} {bound}"]
    return statements


def random_table(rng: Random, name: str, families: list[tuple[dt.DataType, ...]]) -> tuple[Relation, list[str]]:
    rows = rng.choices([0, 1, 9, 60, 300, 1200, 4000, 15000], [1, 1, 1, 4, 7, 9, 9, 3])[0]
    generated = [random_column(rng, f"c{i}", rng.choice(family), rows) for i, family in enumerate(families)]
    layout = rng.choice(["plain"] * 6 + ["hash", "range"])
    has_key = layout != "hash" and rng.random() < 0.3
    generated += [(Value("id", dt.INT4, 1 / max(rows, 1), is_primary_key=has_key), "i"),
                  (Value("amount", dt.INT4, 0.01), "nullif((uniform(i, 0) * 200)::int - 50, 7)")]
    rng.shuffle(generated)
    columns = [column for column, _ in generated]
    names = [column.sql for column in columns]

    def insert(first: int, last: int) -> str:
        return (f"INSERT INTO {name} ({', '.join(names)}) SELECT {', '.join(sql for _, sql in generated)} "
                f"FROM generate_series({first}, {last}) i")

    statements = create_table(rng, name, columns, rows, layout)
    if has_key:
        statements.append(f"ALTER TABLE {name} ADD PRIMARY KEY (id)")
    statements += [f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY",
                   f"CREATE POLICY visible ON {name} USING ({rng.choice(['id % 11 <> 0', 'c0 <> 0', 'true'])})"]
    for column in columns:
        if column.type.is_long and rng.random() < 0.4:
            statements.append(f"ALTER TABLE {name} ALTER {column.sql} SET STORAGE EXTERNAL")
    if rng.random() < 0.2:
        statements.append(f"CREATE INDEX ON {name} ({rng.choice(['c0', 'id'])})")
    if rng.random() < 0.5:
        short = [column.sql for column in columns if not column.type.is_long and column.type.has_min_max]
        # A btree on texts that differ only in their padding fails one of core's own assertions.
        padded = {column.sql for column in columns if column.type is dt.BPCHAR}
        for first in short:
            others = rng.sample(short, rng.choice([0, 0, 1, len(short)]))
            if padded.isdisjoint([first, *others]):
                statements.append(f"CREATE INDEX ON {name} ({', '.join(dict.fromkeys([first, *others]))})")
    if rng.random() < 0.2:
        statements.append(f"CREATE STATISTICS {name}_mcv (mcv) ON {', '.join(rng.sample(names, 2))} FROM {name}")

    # The statistics are missing, stale or fresh.  Early rows lack the added column in the heap.
    statistics = rng.choice(["missing", "stale", "fresh", "fresh", "fresh"])
    early_rows = rows // rng.choice([2, 20])
    statements.append(insert(rows - early_rows + 1, rows))
    if statistics == "stale":
        statements.append(f"ANALYZE {name}")
    if rng.random() < 0.3:
        datatype, default = rng.choice([(dt.INT8, "0"), (dt.TEXT, "'k0'"), (dt.NUMERIC, "0.0"), (dt.INT4, "NULL")])
        statements.append(f"ALTER TABLE {name} ADD added {datatype.sql} DEFAULT {default}")
        columns.append(Value("added", datatype))
    statements.append(insert(1, rows - early_rows))
    if rng.random() < 0.5:
        statements.append(f"ALTER TABLE {name} DROP dropped")
    if rng.random() < 0.4:
        statements += [f"DELETE FROM {name} WHERE id % 5 = 0 OR id BETWEEN {rows // 2} AND {rows * 2 // 3}",
                       f"UPDATE {name} SET amount = amount + 1 WHERE id % 7 = 0",
                       "BEGIN", insert(rows + 1, rows + rows // 10), "ROLLBACK"]
    if statistics == "fresh":
        statements.append(f"{rng.choice(['ANALYZE', 'VACUUM ANALYZE', 'VACUUM FREEZE ANALYZE'])} {name}")
    has_indexes = any(statement.startswith("CREATE INDEX") for statement in statements)
    return Relation(name, tuple(columns), rows, is_partitioned=layout != "plain", has_indexes=has_indexes), statements


def random_schema(seed: int, has_icu: bool) -> Schema:
    rng = Random(f"schema {seed}")
    # Every table draws on the same families, so any two can be joined.
    families = [dt.INTEGERS, dt.INTEGERS, dt.TEXTS, *rng.sample(dt.FAMILIES, 3)]
    schema = Schema(seed, [*PREAMBLE, CASELESS_COLLATION if has_icu else STAND_IN_COLLATION], [])
    for i in range(TABLES):
        table, statements = random_table(rng, f"t{i}", families)
        schema.tables.append(table)
        schema.statements.extend(statements)
    schema.statements.extend(poisoned_tables(rng))
    return schema
