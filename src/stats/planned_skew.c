/*
 * planned_skew.c
 *	  Carries a key's skew in a plan, and shows it in EXPLAIN.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "settings.h"
#include "stats/planned_skew.h"

/* Shares travel as integers, which survive the trip to a worker unchanged. */
#define SHARE_SCALE 1e6

/* Text output lists only the hottest keys, unless it is VERBOSE. */
#define KEYS_ON_A_LINE 3

typedef struct ShownKey
{
	const char *label; /* NULL if hidden */
	double share;
	int salts;
	bool declared;
} ShownKey;

List *
pack_skew(PlannerInfo *root, const KeySkew *skew)
{
	/* debug_print_plan would show a SECURITY DEFINER function's plan to its caller. */
	bool printed_to_another = Debug_print_plan && GetUserId() != GetOuterUserId();
	List *keys = NIL;

	/* The values that the plan holds depend on the role, so another must plan again. */
	if (skew->hot_keys != NIL)
		root->glob->dependsOnRole = true;

	foreach_ptr(HotKey, key, list_copy_head(skew->hot_keys, MAX_HOT_KEYS))
	{
		keys = lappend(keys, list_make2(printed_to_another ? NIL : key->values,
										list_make3_int((int) rint(key->share * SHARE_SCALE),
													   key->salts, key->declared)));
	}
	return list_make3(keys, skew->sources, skew->row_sources);
}

KeySkew
unpack_skew(List *packed)
{
	KeySkew skew = {.sources = lsecond(packed), .row_sources = lthird(packed)};

	skew.visible = may_see_sources(skew.sources);
	foreach_ptr(List, fields, linitial(packed))
	{
		List *numbers = lsecond(fields);
		HotKey key = {linitial(fields), linitial_int(numbers) / SHARE_SCALE,
					  .salts = lsecond_int(numbers), .declared = lthird_int(numbers)};

		skew.hot_keys = lappend(skew.hot_keys, palloc_copy(key));
	}
	return skew;
}

/* These would break a line, or are not legal in XML or in YAML. */
static bool
is_unprintable(pg_wchar code)
{
	return code < ' ' || (code >= 0x7F && code < 0xA0) || code == 0xFFFE || code == 0xFFFF;
}

/* Quotes as much of a string as a label could show. */
static char *
quote_start(const char *string)
{
	const char *end = string + pg_mbcliplen(string, (int) strlen(string), 2 * KEY_LABEL_SIZE);
	bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;
	StringInfo text = makeStringInfo();
	bool escaped = false;
	int length;

	for (const char *c = string; c < end; c += length)
	{
		const unsigned char *bytes = (const unsigned char *) c;
		pg_wchar code = is_utf8 ? utf8_to_unicode(bytes) : *bytes;
		bool by_code = (is_utf8 || !IS_HIGHBIT_SET(*c)) && is_unprintable(code);

		length = is_utf8 ? pg_utf_mblen(bytes) : 1;
		if (by_code)
			appendStringInfo(text, length == 1 ? "\\x%02X" : "\\u%04X", code);
		else if (*c == '\'' || *c == '\\')
			appendStringInfo(text, "%c%c", *c, *c);
		else
			appendBinaryStringInfo(text, c, length);
		escaped |= by_code || *c == '\\';
	}
	return psprintf("%s'%s'", escaped ? "E" : "", text->data);
}

static const char *
value_text(const Const *value)
{
	Oid output;
	bool is_varlena;
	char *text;

	if (value->constisnull)
		return "NULL";
	getTypeOutputInfo(value->consttype, &output, &is_varlena);
	text = OidOutputFunctionCall(output, value->constvalue);
	return TypeCategory(value->consttype) == TYPCATEGORY_NUMERIC ? text : quote_start(text);
}

char *
key_label(List *values)
{
	StringInfo text = makeStringInfo();
	bool is_row = list_length(values) > 1;

	foreach_node(Const, value, values)
		appendStringInfo(text, "%s%s", text->len > 0 ? ", " : is_row ? "(" : "", value_text(value));
	appendStringInfoString(text, is_row ? ")" : "");
	if (text->len < KEY_LABEL_SIZE)
		return text->data;
	return psprintf("%.*s...", pg_mbcliplen(text->data, text->len, KEY_LABEL_SIZE - sizeof("...")),
					text->data);
}

static void
show_as_text(const char *label, const ShownKey *keys, int count, ExplainState *es)
{
	StringInfo line = makeStringInfo();
	int shown = 0;

	for (; shown < count && (shown < KEYS_ON_A_LINE || es->verbose || keys[shown].declared);
		 shown++)
	{
		const ShownKey *key = &keys[shown];

		appendStringInfo(line, "%s%s (", shown > 0 ? ", " : "", key->label ? key->label : "hidden");
		if (key->declared)
			appendStringInfoString(line, "declared");
		else
			appendStringInfo(line, "%.1f%%", key->share * 100);
		appendStringInfo(line, ", %d %s)", key->salts, key->salts == 1 ? "salt" : "salts");
	}
	if (shown < count)
		appendStringInfo(line, " and %d more", count - shown);
	if (count > 0)
		ExplainPropertyText(label, line->data, es);
}

static void
show_keys(const char *label, const ShownKey *keys, int count, ExplainState *es)
{
	if (es->format == EXPLAIN_FORMAT_TEXT)
	{
		show_as_text(label, keys, count, es);
		return;
	}

	ExplainOpenGroup(label, label, false, es);
	for (int i = 0; i < count; i++)
	{
		ExplainOpenGroup("Hot Key", NULL, true, es);
		if (keys[i].label)
			ExplainPropertyText("Value", keys[i].label, es);
		ExplainPropertyFloat("Share", NULL, keys[i].share, 4, es);
		ExplainPropertyInteger("Salts", NULL, keys[i].salts, es);
		ExplainPropertyBool("Declared", keys[i].declared, es);
		ExplainCloseGroup("Hot Key", NULL, true, es);
	}
	ExplainCloseGroup(label, label, false, es);
}

static int
hottest_first(const void *a, const void *b)
{
	double left = ((const ShownKey *) a)->share;
	double right = ((const ShownKey *) b)->share;

	return (right > left) - (right < left);
}

static void
explain_observed(const char *label, bool visible, NodeCounters *counters, int input,
				 ExplainState *es)
{
	const ObservedKeys *observed = &counters->observed[input];
	int readers = skewsalt_salt_buckets == 1 ? 1 : counters_participants(counters);
	ShownKey keys[MAX_HOT_KEYS];
	int count = 0;

	for (int i = 0; i < observed->count; i++)
	{
		const ObservedKey *key = &observed->keys[i];

		/* A key's rows are estimated from a sample, so they can exceed the input's. */
		double share = Min((double) key->rows / (double) Max(observed->input_rows, 1), 1);

		if (share_is_hot(share))
			keys[count++] = (ShownKey){.label = visible && key->label[0] ? key->label : NULL,
									   .share = share,
									   .salts = key->salts > 0 ? key->salts : readers};
	}
	qsort(keys, count, sizeof(ShownKey), hottest_first);
	show_keys(psprintf("Observed %s", label), keys, count, es);
}

void
explain_hot_keys(const char *label, const KeySkew *expected, NodeCounters *counters, int input,
				 ExplainState *es)
{
	ShownKey keys[MAX_HOT_KEYS];

	foreach_ptr(HotKey, key, expected->hot_keys)
	{
		bool named = key->values != NIL && (expected->visible || key->declared);

		keys[foreach_current_index(key)] = (ShownKey){named ? key_label(key->values) : NULL,
													  key->share, key->salts, key->declared};
	}
	show_keys(label, keys, list_length(expected->hot_keys), es);

	if (es->analyze && counters)
		explain_observed(label, expected->visible && may_see_sources(expected->row_sources),
						 counters, input, es);
}
