"""The column types under test, each with its awkward values."""
from dataclasses import dataclass


@dataclass(frozen=True)
class DataType:
    sql: str
    # SQL for the type's nth value.  It may use the row number, i, to vary how that value is written.
    value: str
    # For a type whose equal values can print differently: an expression of {0} that prints them alike.
    canonical: str | None = None
    # Expressions of {0} that keep its type and map equal values to equal values.
    expressions: tuple[str, ...] = ()
    has_min_max: bool = True
    max_distinct: int = 10**9
    is_long: bool = False

    def nth(self, n: int) -> str:
        """The nth value, as an expression that the planner cannot fold."""
        return f"(SELECT ({self.value})::{self.sql.split(' COLLATE')[0]} FROM (VALUES ({n}, 0)) v (n, i))"


def integer(sql: str, bits: int, rest: str) -> DataType:
    value = (f"CASE n WHEN 1 THEN {-2 ** (bits - 1)} WHEN 2 THEN {2 ** (bits - 1) - 1} WHEN 3 THEN -1 "
             f"ELSE {rest} END")
    return DataType(sql, value, expressions=("({0} / 2)", "({0} % 101)", "coalesce({0}, 0)", "nullif({0}, 0)"))


def text(sql: str, value: str, is_long: bool = False) -> DataType:
    return DataType(sql, value, is_long=is_long,
                    expressions=("lower({0})", "({0} || 'x')", "coalesce({0}, '')", "right({0}, 9)"))


INT2 = integer("int2", 16, "n % 30000")
INT4 = integer("int4", 32, "n")
# Some values differ from an int4 only in their upper half.
INT8 = integer("int8", 64, "CASE n % 7 WHEN 5 THEN n + 4294967295 WHEN 6 THEN n::int8 << 32 ELSE n END")

# Lengths lie on both sides of a machine word, and some values differ only in case or trailing space.
SHORT_TEXT = ("CASE n WHEN 1 THEN '' WHEN 2 THEN 'k0 ' WHEN 3 THEN 'K0' WHEN 4 THEN 'ключ' "
              "ELSE repeat('k', 1 + n % 17) || n END")
TEXT = text("text", SHORT_TEXT)
VARCHAR = text("varchar(40)", SHORT_TEXT)
LONG_TEXT = text("text", f"CASE WHEN n % 3 = 0 THEN {SHORT_TEXT} ELSE repeat('p', 100 + n % 60) || n END")
# Compressed values, values that will not compress, and one that is larger than the least work_mem.
TOASTED_TEXT = text("text", "CASE WHEN n = 37 THEN repeat('huge', 25000) "
                            "WHEN n % 32 = 3 THEN repeat('ab', 1500) || n "
                            "WHEN n % 32 = 4 THEN (SELECT string_agg(md5(n || '.' || j), '') "
                            f"FROM generate_series(1, 80) j) ELSE {SHORT_TEXT} END", is_long=True)
BPCHAR = DataType("bpchar", "'c' || n || repeat(' ', i % 3)", "{0}::text")
CHAR = DataType("char(9)", "'c' || n", "{0}::text")
CASELESS = DataType("text COLLATE caseless", "CASE i % 2 WHEN 0 THEN 'key' ELSE 'KEY' END || n",
                    'lower({0} COLLATE "C")')

NUMERIC = DataType("numeric", "CASE n WHEN 1 THEN 'NaN' WHEN 2 THEN 'Infinity' WHEN 3 THEN 1e30 + 0.5 "
                              "WHEN 4 THEN -1e-20 WHEN 5 THEN 9223372036854775807 "
                              "ELSE round(n * (1 - n % 2 * 2) / 2.0, 1 + i % 4) END",
                   "trim_scale({0})", ("round({0})", "(-{0})"))
DECIMAL = DataType("numeric(12, 2)", "n * (1 - n % 2 * 2) / 4.0", "trim_scale({0})", ("abs({0})",))

# Quarters add up exactly, in any order.
FLOAT = ("CASE n WHEN 0 THEN (ARRAY['0', '-0'])[1 + i % 2]::float8 "
         "WHEN 1 THEN (1 - i % 2 * 2) * 'NaN'::float8 WHEN 2 THEN 'Infinity' "
         "WHEN 3 THEN -('NaN'::float8) WHEN 4 THEN '-Infinity' ELSE n / 4.0 END")
FLOAT4 = DataType("float4", FLOAT, "({0} + 0::float4)", ("(-{0})",))
FLOAT8 = DataType("float8", FLOAT, "({0} + 0)", ("(-{0})", "({0} * 3)", "({0} / 2 - 1)", "({0} + {0})"))

DAY = "CASE n WHEN 1 THEN 'infinity' WHEN 2 THEN '-infinity' ELSE date '2000-01-01' + n * (1 - n % 2 * 2) END"
DATE = DataType("date", DAY, expressions=("({0} + 1)",))
TIMESTAMP = DataType("timestamp", DAY, expressions=("date_trunc('week', {0})",))
INTERVAL = DataType("interval", "CASE i % 2 WHEN 0 THEN n * interval '1 day' ELSE n * interval '24 h' END",
                    "extract(epoch FROM {0})")
BOOL = DataType("bool", "n % 2 = 0", expressions=("(NOT {0})",), has_min_max=False, max_distinct=2)
UUID = DataType("uuid", "lpad(n::text, 32, '0')", has_min_max=False)
BYTEA = DataType("bytea", r"int4send(n) || substr('\x0000'::bytea, 1, n % 3)", has_min_max=False)
ARRAY = DataType("int4[]", "CASE n WHEN 1 THEN '{}' WHEN 2 THEN '{NULL}' WHEN 3 THEN '[0:1]={0,0}' "
                           "ELSE ARRAY[n / 3, n % 3] END", expressions=("array_append({0}, 1)",))
JSONB = DataType("jsonb", "jsonb_build_array(round(n, i % 3))", "trim_scale(({0} -> 0)::numeric)",
                 has_min_max=False)

INTEGERS = (INT2, INT4, INT8)
TEXTS = (TEXT, VARCHAR, LONG_TEXT, TOASTED_TEXT)
NUMERICS = (NUMERIC, DECIMAL)
# The types of a family can be joined with each other.
FAMILIES = (INTEGERS, TEXTS, NUMERICS, (BPCHAR, CHAR), (CASELESS,), (FLOAT4, FLOAT8), (DATE, TIMESTAMP),
            (INTERVAL,), (BOOL,), (UUID,), (BYTEA,), (ARRAY,), (JSONB,))


def family_of(datatype: DataType) -> tuple[DataType, ...]:
    return next(family for family in FAMILIES if datatype in family)
