EXTENSION = skewsalt
MODULE_big = skewsalt
DATA = $(wildcard sql/skewsalt--*.sql)
OBJS = $(patsubst %.c,%.o,$(wildcard src/*.c src/*/*.c))
PGFILEDESC = "skewsalt - salted aggregates and joins for skewed data"

# -O3 lets the compiler vectorize the batch kernels.
PG_CFLAGS = -O3
PG_CPPFLAGS = -I$(srcdir)/src

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*.h src/*/*.h)
