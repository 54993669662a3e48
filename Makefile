EXTENSION = skewsalt
MODULE_big = skewsalt
DATA = $(wildcard sql/skewsalt--*.sql)
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c))
PGFILEDESC = "skewsalt - salted aggregates and joins for skewed data"

REGRESS = $(shell PG_CONFIG='$(PG_CONFIG)' test/list-regress)
REGRESS_OPTS = --encoding=UTF8 --no-locale
EXTRA_CLEAN = build

# -O3 lets the compiler vectorize the batch kernels.
PG_CFLAGS = -O3
PG_CPPFLAGS = -I$(srcdir)/src

# JIT inlines only functions that expressions call, so our bitcode would go unused.
override with_llvm = no

PG_CONFIG ?= pg_config
export PG_CONFIG

# These goals install the server if it is missing, so they cannot need PGXS.
SCRIPT_GOALS = test differential

ifneq ($(filter-out $(SCRIPT_GOALS),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error $(PG_CONFIG) names no PGXS: install the server's development files, or set PG_CONFIG)
endif
include $(PGXS)

# conda-forge keeps the server's compiler beside the server.
export PATH := $(PATH):$(bindir)

$(OBJS): $(wildcard src/*.h src/*/*.h)
endif

.PHONY: $(SCRIPT_GOALS)

test:
	@test/run $(TESTS)

differential:
	@test/with-server python3 test/differential $(SEED:%=--seed %) $(QUERIES:%=--queries %)
