/*
 * fingerprints.c
 *	  Finds, among the many build rows of one key, those whose fingerprints suit a probe row's.
 *
 * For "p.id = b.source OR p.id = b.target", a row's fingerprint is a hash for each arm of the OR,
 * and each arm chains the build rows by its own.  A probe row walks one chain of each arm.  It
 * passes over the rows that share an earlier arm's hash too, so no pair is proposed twice.
 *
 * For "p.tags LIKE b.pattern" or "strpos(p.tags, b.name) > 0", it has a bit for each two adjacent
 * bytes.  A text can match only if it has all the bits of what is sought in it.  Each pair of rows
 * is still looked at, but most for only an instruction or two.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "port/pg_bitutils.h"

#include "join/search.h"

#define TEXT_WORDS 4
#define TEXT_BITS_LOG2 7

/* A longer text would set nearly all bits, so it is not even read. */
#define MAX_PRINTED_BYTES 256

/* In place of an arm's hash, if one of its keys is NULL. */
#define NO_HASH 0

/* One column of each side that a part of the fingerprint is made from. */
typedef struct Operands
{
	int columns[NSIDES];
	Column gathered; /* of build rows */
	int arm;
	KeyColumn keys[NSIDES];
} Operands;

/* A link is a position in rows[] plus one, or zero for none. */
typedef struct PrintedKey
{
	uint32 count;
	BuildRow *rows;
	uint32 *words; /* by position, then word */
	uint32 *next;  /* by position, then arm */
	uint32 *first; /* by bucket, then arm */
	uint32 bucket_mask;
} PrintedKey;

typedef struct Fingerprints
{
	Search base;
	JoinInput *const *inputs;
	List *operands;
	int narms; /* zero for a text */
	int nwords;
	Side text_side;
	bool seeks_pattern;

	/* By probe row. */
	uint32 *words;
	int arm[BATCH_ROWS];
} Fingerprints;

static Operands *
add_operands(Fingerprints *prints, List *arguments)
{
	Operands *operands = palloc0(sizeof(Operands));

	foreach_ptr(Node, argument, arguments)
	{
		int column = as_column(argument)->varattno - 1;
		Side side = column < prints->inputs[BUILD]->first_column ? PROBE : BUILD;

		operands->columns[side] = column - prints->inputs[side]->first_column;
		if (argument == linitial(arguments))
			prints->text_side = side;
	}
	operands->gathered = column_create();
	operands->arm = prints->narms;
	prints->operands = lappend(prints->operands, operands);
	return operands;
}

static void
add_arm(Fingerprints *prints, Expr *arm)
{
	List *clauses = make_ands_implicit(arm);

	foreach_node(OpExpr, clause, clauses)
	{
		Operands *operands = add_operands(prints, clause->args);

		key_column_init(&operands->keys[BUILD], clause->opno, clause->inputcollid, KEY_LEFT);
		key_column_init(&operands->keys[PROBE], clause->opno, clause->inputcollid, KEY_RIGHT);
	}
	prints->narms++;
}

/* A wildcard or an escape only parts its neighbours.  Leaving out bits of a pattern is harmless. */
static void
print_text(Datum value, bool is_pattern, uint32 *words)
{
	text *whole = DatumGetTextPP(value);
	const uint8 *bytes = (const uint8 *) VARDATA_ANY(whole);
	Size length = VARSIZE_ANY_EXHDR(whole);
	uint32 previous = 0;

	for (Size i = 0; i < length; i++)
	{
		uint32 byte = bytes[i];
		uint32 bit = (previous << 8 | byte) * 0x9E3779B1U >> (32 - TEXT_BITS_LOG2);

		if (is_pattern && (byte == '%' || byte == '_' || byte == '\\'))
			byte = 0;
		if (previous != 0 && byte != 0)
			words[bit / 32] |= 1U << (bit % 32);
		previous = byte;
	}
	if ((Pointer) whole != DatumGetPointer(value))
		pfree(whole);
}

static Column
operand_column(const Fingerprints *prints, const Operands *operands, Side side)
{
	return side == BUILD ? operands->gathered :
						   prints->inputs[PROBE]->rows->columns[operands->columns[PROBE]];
}

/* The bits of a text are inverted, so that two rows suit each other if they have none in common. */
static void
print_texts(const Fingerprints *prints, Side side, const Selection *rows, uint32 *all_words)
{
	Column values = operand_column(prints, linitial(prints->operands), side);
	bool is_sought = side != prints->text_side;

	foreach_selected(row, rows)
	{
		uint32 *words = all_words + (Size) row * TEXT_WORDS;
		bool is_long =
			!values.nulls[row] && toast_raw_datum_size(values.values[row]) > MAX_PRINTED_BYTES;
		bool has_all_bits = is_sought ? values.nulls[row] : is_long;

		memset(words, has_all_bits ? 0xFF : 0, TEXT_WORDS * sizeof(uint32));
		if (!values.nulls[row] && !is_long)
			print_text(values.values[row], is_sought && prints->seeks_pattern, words);
		for (int w = 0; w < TEXT_WORDS && !is_sought; w++)
			words[w] = ~words[w];
	}
}

/* Core fetches no toasted text to compare it with one of another length, so neither do we. */
static void
hash_operand(KeyColumn *key, Column values, const Selection *rows, uint32 *hashes)
{
	Selection read;

	read.count = 0;
	foreach_selected(row, rows)
	{
		Size length = key->kind == KEY_BYTES ? toast_raw_datum_size(values.values[row]) : 0;

		if (length > TOAST_TUPLE_THRESHOLD)
			hashes[row] = murmurhash32(hashes[row] + length);
		else
			read.rows[read.count++] = row;
	}
	keys_hash_more(key, 1, &values, &read, hashes);
}

static void
hash_arm(const Fingerprints *prints, int arm, Side side, const Selection *rows, uint32 *words)
{
	uint32 hashes[BATCH_ROWS] = {0};
	Selection keyed = *rows;

	foreach_ptr(Operands, operands, prints->operands)
	{
		Column values = operand_column(prints, operands, side);

		if (operands->arm != arm)
			continue;
		select_not_null(&keyed, &keyed, values);
		hash_operand(&operands->keys[side], values, &keyed, hashes);
	}
	foreach_selected(row, rows)
		words[row * prints->narms + arm] = NO_HASH;
	foreach_selected(row, &keyed)
		words[row * prints->narms + arm] = Max(hashes[row], NO_HASH + 1);
}

static void
print_rows(const Fingerprints *prints, Side side, const Selection *rows, uint32 *words)
{
	if (prints->narms == 0)
		print_texts(prints, side, rows, words);
	for (int arm = 0; arm < prints->narms; arm++)
		hash_arm(prints, arm, side, rows, words);
}

static uint32 *
allocate_words(JoinTable *table, Size nrows, int words_per_row)
{
	Size size = nrows * words_per_row * sizeof(uint32);

	return memset(arena_alloc(table->values, size, sizeof(uint32)), 0, size);
}

static inline uint32 *
first_link(const PrintedKey *key, int narms, int arm, uint32 hash)
{
	return &key->first[(Size) (hash & key->bucket_mask) * narms + arm];
}

static void
chain_rows(PrintedKey *key, int narms, JoinTable *table)
{
	key->bucket_mask = pg_nextpower2_32(key->count) * 2 - 1;
	key->first = allocate_words(table, (Size) key->bucket_mask + 1, narms);
	key->next = allocate_words(table, key->count, narms);
	for (Size position = 0; position < key->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int arm = 0; arm < narms; arm++)
		{
			uint32 hash = key->words[position * narms + arm];

			if (hash == NO_HASH)
				continue;
			key->next[position * narms + arm] = *first_link(key, narms, arm, hash);
			*first_link(key, narms, arm, hash) = position + 1;
		}
	}
}

/* The result lasts as long as the table's contents. */
static PrintedKey *
print_key_rows(const Fingerprints *prints, JoinTable *table, const KeyRows *rows)
{
	PrintedKey *key = arena_alloc(table->values, sizeof(PrintedKey), MAXIMUM_ALIGNOF);
	Selection all;

	*key = (PrintedKey){rows->count, allocate_words(table, rows->count, 1),
						allocate_words(table, rows->count, prints->nwords)};

	/* Searches run backwards, and a first match should come as soon as it does in core's loop. */
	for (uint32 i = 0; i < key->count; i++)
		key->rows[key->count - 1 - i] = table->by_key[rows->first + i];
	for (Size done = 0; done < key->count; done += BATCH_ROWS)
	{
		CHECK_FOR_INTERRUPTS();
		select_all(&all, (int) Min(key->count - done, BATCH_ROWS));
		foreach_ptr(Operands, operands, prints->operands)
		{
			join_table_gather(table, operands->columns[BUILD], key->rows + done, all.count, false,
							  operands->gathered);
		}
		print_rows(prints, BUILD, &all, key->words + done * prints->nwords);
	}
	if (prints->narms > 0)
		chain_rows(key, prints->narms, table);
	return key;
}

static inline uint32
find_text(const PrintedKey *key, const uint32 *probe_words, uint32 link)
{
	for (; link > 0; link--)
	{
		const uint32 *words = key->words + (Size) (link - 1) * TEXT_WORDS;

		if (((load_word((const char *) words, 8) & load_word((const char *) probe_words, 8)) |
			 (load_word((const char *) (words + 2), 8) &
			  load_word((const char *) (probe_words + 2), 8))) == 0)
			break;
	}
	return link;
}

static inline bool
is_first_equal_arm(const uint32 *build_words, const uint32 *probe_words, int arm)
{
	for (int earlier = 0; earlier < arm; earlier++)
	{
		if (build_words[earlier] == probe_words[earlier] && probe_words[earlier] != NO_HASH)
			return false;
	}
	return build_words[arm] == probe_words[arm];
}

/* A probe row's first candidate from this link on, in its arm or a later one, to which it moves. */
static inline uint32
find_candidate(Fingerprints *prints, const PrintedKey *key, RowIndex row, uint32 link)
{
	const uint32 *words = prints->words + (Size) row * prints->nwords;
	int narms = prints->narms;
	int arm = prints->arm[row];

	if (narms == 0)
		return find_text(key, words, link);
	for (;;)
	{
		while (link > 0 && !is_first_equal_arm(key->words + (Size) (link - 1) * narms, words, arm))
			link = key->next[(Size) (link - 1) * narms + arm];
		if (link > 0 || ++arm == narms)
			break;
		link = words[arm] == NO_HASH ? 0 : *first_link(key, narms, arm, words[arm]);
	}
	prints->arm[row] = arm;
	return link;
}

static void
start_searches(Search *base, JoinTable *table, const Selection *rows, uint32 *links)
{
	Fingerprints *prints = (Fingerprints *) base;

	print_rows(prints, PROBE, rows, prints->words);
	foreach_selected(row, rows)
	{
		const PrintedKey *key = sorted_rows(table, row);

		CHECK_FOR_INTERRUPTS();
		if (key == NULL)
			key = table->sorted[table->heads[row]] =
				print_key_rows(prints, table, key_rows(table, row));
		prints->arm[row] = -1;
		links[row] = find_candidate(prints, key, row, prints->narms == 0 ? key->count : 0);
	}
}

/* The skipped rows that follow leave the chain, so that a hot value's rows are passed only once. */
static inline uint32
link_after(PrintedKey *key, int narms, int arm, Size position, Marks skipped)
{
	uint32 *next = &key->next[position * narms + arm];

	while (*next > 0 && is_marked(skipped, key->rows[*next - 1]))
		*next = key->next[(Size) (*next - 1) * narms + arm];
	return *next;
}

static int
list_candidates(Search *base, const JoinTable *table, RowIndex probe_row, uint32 *link,
				Marks skipped, BuildRow *rows, int max_rows)
{
	Fingerprints *prints = (Fingerprints *) base;
	PrintedKey *key = sorted_rows(table, probe_row);
	int count = 0;

	CHECK_FOR_INTERRUPTS();
	while (*link > 0 && count < max_rows)
	{
		uint32 position = --*link;

		if (!is_marked(skipped, key->rows[position]))
			rows[count++] = key->rows[position];
		if (prints->narms > 0)
			*link = link_after(key, prints->narms, prints->arm[probe_row], position, skipped);
		*link = find_candidate(prints, key, probe_row, *link);
	}
	return count;
}

Search *
fingerprints_create(Expr *condition, JoinInput *const *inputs)
{
	Fingerprints *prints = palloc0(sizeof(Fingerprints));

	prints->base = (Search){start_searches, list_candidates};
	prints->inputs = inputs;
	prints->seeks_pattern = IsA(condition, OpExpr);
	if (IsA(condition, BoolExpr))
	{
		foreach_ptr(Expr, arm, ((BoolExpr *) condition)->args)
			add_arm(prints, arm);
	}
	else
		add_operands(prints, prints->seeks_pattern ? ((OpExpr *) condition)->args :
													 ((FuncExpr *) condition)->args);
	prints->nwords = prints->narms > 0 ? prints->narms : TEXT_WORDS;
	prints->words = palloc(sizeof(uint32) * BATCH_ROWS * prints->nwords);
	return &prints->base;
}
