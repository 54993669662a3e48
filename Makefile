EXTENSION = skewsalt
MODULE_big = skewsalt
DATA = $(wildcard sql/skewsalt--*.sql)
SOURCES := $(sort $(shell find src -name '*.[ch]'))
OBJS = $(patsubst %.c,%.o,$(filter %.c,$(SOURCES)))
PGFILEDESC = "skewsalt - salted aggregates and joins for skewed data"

REGRESS = tour
REGRESS_OPTS = --encoding=UTF8 --no-locale
EXTRA_CLEAN = build/*/src build/mypy dist results

PG_CFLAGS = -fno-semantic-interposition
PG_CPPFLAGS = -I$(srcdir)/src
SHLIB_LINK = -Wl,--version-script=$(srcdir)/src/exports.map

# JIT inlines only functions that expressions call, so our bitcode would go unused.
override with_llvm = no

PG_CONFIG ?= pg_config
export PG_CONFIG

# These goals install the server if it is missing, so they cannot need PGXS.  See docs/internals/testing.md.
SCRIPT_GOALS = demo bench test test-all test-packages test-upgrade differential mutations test-assert \
	test-core differential-assert sqlsmith valgrind format lint dist deb

ifneq ($(filter-out $(SCRIPT_GOALS),$(or $(MAKECMDGOALS),all)),)
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h),)
$(error $(PG_CONFIG) names no server headers: install the server's development files, or set PG_CONFIG)
endif
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# -O3 lets the compiler vectorize the batch kernels.  It must come last: some servers' CPPFLAGS have -O2.
override CPPFLAGS += -O3

# conda-forge keeps the server's compiler beside the server.
export PATH := $(PATH):$(bindir)

$(OBJS): $(filter %.h,$(SOURCES))
endif

.PHONY: $(SCRIPT_GOALS)

MAJORS = 15 16 17 18
BENCH_PYTHON = python3
RELEASE = skewsalt-$(shell sed -n "s/^default_version = '\(.*\)'/\1/p" skewsalt.control)
ON_ASSERT_SERVER = PG_CONFIG=$$(test/build-assert-server) &&
DIFFERENTIAL = test/with-server python3 test/differential $(ONLY:%=--only %) $(SEED:%=--seed %) \
	$(QUERIES:%=--queries %)

demo:
	@test/with-server shared_buffers=1GB bench/demo

bench:
	@SERVER_MEMORY_KB=16777216 test/with-server shared_buffers=5GB max_wal_size=8GB \
		temp_file_limit=20GB $(BENCH_PYTHON) bench $(BENCH_OPTS)

test:
	@test/run $(TESTS)

test-all:
	@test/all-versions $(MAJORS)

test-packages:
	@test/packages

test-upgrade:
	@test/upgrade

differential:
	@$(DIFFERENTIAL)

mutations:
	@test/mutations $(MUTATIONS)

test-assert:
	@$(ON_ASSERT_SERVER) test/run $(TESTS)

test-core:
	@test/core-suite/run

differential-assert:
	@$(ON_ASSERT_SERVER) $(DIFFERENTIAL)

sqlsmith:
	@$(ON_ASSERT_SERVER) test/sqlsmith "$(QUERIES)" "$(SEED)"

valgrind:
	@$(ON_ASSERT_SERVER) VALGRIND=$${PG_CONFIG%/install/*}/source/src/tools/valgrind.supp \
		QUERIES=$(or $(QUERIES),100) test/run $(or $(TESTS),regress isolation differential)

format:
	clang-format-14 -i $(SOURCES)

lint:
	@test/lint

dist:
	mkdir -p dist
	git archive --prefix=$(RELEASE)/ -o dist/$(RELEASE).zip HEAD

deb:
	@packaging/build-deb
