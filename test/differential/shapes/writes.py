"""UPDATE, DELETE, MERGE and INSERT over joins, alone and in a CTE."""
import datatypes as dt
import expressions as ex
from features import Feature
from queries import MAX_JOIN_ROWS, QueryMaker, Select
from schema import Relation, Value
from shapes.range_joins import comparison

QUERIES_PER_SCHEMA = 15
WRITES = True
SETTINGS = {"skewsalt.min_scan_rows": ["0", None]}
FEATURES = {
    "update": Feature(r"Update on (?s:.*)SaltedJoin", 0.1),
    "delete": Feature(r"Delete on (?s:.*)SaltedJoin", 0.1),
    "merge": Feature(r"Merge on (?s:.*)SaltedJoin", 0.05),
    "insert": Feature(r"Insert on (?s:.*)SaltedJoin", 0.02),
    "partitioned target": Feature(r"(Update|Delete|Merge) on \S+_\d(?s:.*)SaltedJoin", 0.02),
}


def condition(maker: QueryMaker, target: Relation, source: Relation) -> str:
    keys, _ = maker.join_keys(target, source, MAX_JOIN_ROWS) or (["false"], 0)
    conditions = keys + [comparison(maker, target, source)] * maker.chance(0.4)
    return " AND ".join(conditions + [ex.condition(maker.rng, target.columns)] * maker.chance(0.3))


def with_unique_key(maker: QueryMaker) -> Relation:
    """What a row is set to may depend on its match only if it has but one."""
    table = maker.table()
    alias = table.columns[0].alias
    sql = maker.rng.choice([
        table.sql, f"(SELECT {alias}.id, max({alias}.amount) AS amount FROM {table.sql} GROUP BY 1) {alias}"])
    return Relation(sql, (Value(f"{alias}.id", dt.INT4), Value(f"{alias}.amount", dt.INT4)), table.rows)


def select(maker: QueryMaker) -> Select:
    rng = maker.rng
    target, source, unique = maker.table(), maker.join_input(), with_unique_key(maker)
    name, alias = target.sql.split()
    key, amount = (column.sql for column in unique.columns)
    on = condition(maker, target, source)
    matched = f"{key} = {alias}.{rng.choice(['id', 'amount'])}"
    exists = f"{rng.choice(['', 'NOT'])} EXISTS (SELECT FROM {source.sql} WHERE {on})"
    # This moves rows between partitions, and to places that the scan has yet to reach.
    change = rng.choice([f"amount = {alias}.amount + 1", f"id = {alias}.id + 1000000", f"c0 = {alias}.id % 100"])
    columns = [column.sql.split(".")[1] for column in target.columns if column.sql.startswith(f"{alias}.")]
    copied = ", ".join(f"{alias}.id + 1000000" if column == "id" else f"{alias}.{column}" for column in columns)

    write = rng.choice([
        f"UPDATE {target.sql} SET {change} FROM {source.sql} WHERE {on}",
        f"UPDATE {target.sql} SET {change} WHERE {exists}",
        f"UPDATE {target.sql} SET {change} WHERE {ex.condition(rng, target.columns)}",
        f"UPDATE {target.sql} SET amount = {amount} FROM {unique.sql}, {source.sql} WHERE {matched} AND {on}",
        f"DELETE FROM {target.sql} USING {source.sql} WHERE {on}",
        f"DELETE FROM {target.sql} WHERE {exists}",
        f"DELETE FROM {target.sql} WHERE {alias}.amount IN (SELECT {amount} FROM {unique.sql})",
        f"INSERT INTO {name} AS inserted ({', '.join(columns)}) SELECT {copied} FROM {target.sql} WHERE {exists}",
        *[f"MERGE INTO {target.sql} USING {unique.sql} ON {matched} WHEN MATCHED AND {amount} % 3 = 0 THEN DELETE "
          f"WHEN MATCHED THEN UPDATE SET {change}"
          + rng.choice(["", f" WHEN NOT MATCHED THEN INSERT (id, amount) VALUES ({key} + 2000000, {amount})"])] * 2])
    if not write.startswith("MERGE") and maker.chance(0.4):
        write += f" RETURNING {'inserted' if write.startswith('INSERT') else alias}.id"
        if maker.chance(0.5):
            write = f"WITH changed AS ({write}) SELECT count(*), sum(t.id) FROM changed JOIN {name} t USING (id)"
    return Select([Value(name, dt.INT4)], write, target.rows)
