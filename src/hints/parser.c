/*
 * parser.c
 *	  Turns the inside of a hint comment into hints.
 *
 *		comment:	{ hint | "," }
 *		hint:		word [ "(" [ argument { "," argument } ] ")" ]
 *		argument:	name [ "." name ] | string | number | "(" argument { "," argument } ")"
 *
 * Each hint is first read by this grammar, and its arguments are then checked against its kind.
 * After a fault, reading resumes behind the hint's closing parenthesis.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/guc.h"

#include "compat.h"
#include "hints/hint.h"
#include "hints/lexer.h"

#define MAX_SHOWN_BYTES 80

/* SKEW(t, (a, b), ((1, 2), (3, 4))) */
#define MAX_DEPTH 3

typedef struct Argument
{
	TokenKind kind; /* TOKEN_SYMBOL for a list */
	char *qualifier;
	char *value;
	List *items; /* Argument */
} Argument;

typedef struct Parser
{
	Lexer *lexer;
	int depth; /* of open parentheses */
} Parser;

static const struct
{
	const char *word;
	HintKind kind;
} hint_words[] = {
	{"broadcast", HINT_BROADCAST},
	{"broadcastjoin", HINT_BROADCAST},
	{"mapjoin", HINT_BROADCAST},
	{"merge", HINT_MERGE},
	{"shuffle_merge", HINT_MERGE},
	{"mergejoin", HINT_MERGE},
	{"shuffle_hash", HINT_SHUFFLE_HASH},
	{"shuffle_replicate_nl", HINT_SHUFFLE_REPLICATE_NL},
	{"coalesce", HINT_COALESCE},
	{"repartition", HINT_REPARTITION},
	{"repartition_by_range", HINT_REPARTITION_BY_RANGE},
	{"rebalance", HINT_REBALANCE},
	{"skew", HINT_SKEW},
	{"no_skew", HINT_NO_SKEW},
};

static bool
look_up_hint(const Token *token, HintKind *kind)
{
	for (size_t i = 0; token->kind == TOKEN_WORD && i < lengthof(hint_words); i++)
	{
		if (strcmp(token->value, hint_words[i].word) == 0)
		{
			*kind = hint_words[i].kind;
			return true;
		}
	}
	return false;
}

/* The text on one line, and shortened if it is long. */
static char *
abridge(const char *text, int length)
{
	StringInfoData line;
	char *shown;

	initStringInfo(&line);
	for (int i = 0; i < length; i++)
	{
		if (!scanner_isspace(text[i]))
		{
			if (line.len > 0 && scanner_isspace(text[i - 1]))
				appendStringInfoChar(&line, ' ');
			appendStringInfoChar(&line, text[i]);
		}
	}
	shown =
		psprintf("%s%s", pnstrdup(line.data, pg_mbcliplen(line.data, line.len, MAX_SHOWN_BYTES)),
				 line.len > MAX_SHOWN_BYTES ? "..." : "");
	pfree(line.data);
	return shown;
}

/* The grammar.  A function that fails returns NULL or false, and stops on the offending token. */

static void
advance(Parser *parser)
{
	char symbol = parser->lexer->token.symbol;

	if (symbol == '(')
		parser->depth++;
	else if (symbol == ')' && parser->depth > 0)
		parser->depth--;
	lexer_advance(parser->lexer);
}

static bool
accept_symbol(Parser *parser, char symbol)
{
	if (parser->lexer->token.symbol != symbol)
		return false;
	advance(parser);
	return true;
}

static bool
read_token(Parser *parser, TokenKind kind, Argument *argument)
{
	if (parser->lexer->token.kind != kind)
		return false;
	argument->kind = kind;
	argument->value = parser->lexer->token.value;
	advance(parser);
	return true;
}

/* Spark quotes names with backticks, which leave letter case without meaning. */
static bool
read_name(Parser *parser, Argument *argument)
{
	if (accept_symbol(parser, '`'))
		return read_token(parser, TOKEN_WORD, argument) && accept_symbol(parser, '`');
	return read_token(parser, TOKEN_WORD, argument) ||
		   read_token(parser, TOKEN_QUOTED_NAME, argument);
}

static bool read_list(Parser *parser, List **items);

static bool
read_argument(Parser *parser, Argument *argument)
{
	if (parser->depth < MAX_DEPTH && accept_symbol(parser, '('))
	{
		argument->kind = TOKEN_SYMBOL;
		return read_list(parser, &argument->items);
	}
	if (accept_symbol(parser, '-'))
	{
		if (!read_token(parser, TOKEN_NUMBER, argument))
			return false;
		argument->value = psprintf("-%s", argument->value);
		return true;
	}
	if (read_token(parser, TOKEN_NUMBER, argument) || read_token(parser, TOKEN_STRING, argument))
		return true;
	if (!read_name(parser, argument))
		return false;
	if (!accept_symbol(parser, '.'))
		return true;
	argument->qualifier = argument->value;
	return read_name(parser, argument);
}

/* Reads what follows an opening parenthesis. */
static bool
read_list(Parser *parser, List **items)
{
	do
	{
		*items = lappend(*items, palloc0(sizeof(Argument)));
		if (!read_argument(parser, llast(*items)))
			return false;
	} while (accept_symbol(parser, ','));
	return accept_symbol(parser, ')');
}

static const char *
describe_syntax_error(const Lexer *lexer)
{
	const Token *token = &lexer->token;

	if (token->kind == TOKEN_END)
		return "a closing parenthesis is missing";
	return psprintf("syntax error at \"%s\"",
					abridge(lexer->text + token->start, token->end - token->start));
}

/* The arguments of each kind of hint.  These functions return the cause of a fault, or NULL. */

static bool
take_names(List *arguments, List **names)
{
	foreach_ptr(const Argument, argument, arguments)
	{
		HintName *name;

		if (argument->kind == TOKEN_NUMBER || argument->kind == TOKEN_SYMBOL)
			return false;
		name = palloc_copy((HintName){.qualifier = argument->qualifier,
									  .name = argument->value,
									  .exact = argument->kind == TOKEN_QUOTED_NAME});
		*names = lappend(*names, name);
	}
	return true;
}

static const char *
take_partitioning(List *arguments, Hint *hint)
{
	const Argument *first = arguments ? linitial(arguments) : NULL;

	if (first && first->kind == TOKEN_NUMBER)
	{
		char *end;
		long count = strtol(first->value, &end, 10);

		if (*end != '\0' || count < 1 || count > MAX_HINT_COUNT)
			return psprintf("the count must be a whole number from 1 to %d", MAX_HINT_COUNT);
		hint->count = (int) count;
		arguments = list_delete_first(arguments);
	}
	if (hint->kind == HINT_COALESCE && (hint->count == 0 || arguments != NIL))
		return "expected one number";
	if (!take_names(arguments, &hint->columns))
		return "expected column names, after an optional count";
	if (hint->kind == HINT_REPARTITION && hint->count == 0 && hint->columns == NIL)
		return "expected a count or column names";
	if (hint->kind == HINT_REPARTITION_BY_RANGE && hint->columns == NIL)
		return "expected at least one column name";
	return NULL;
}

/* One item stands for a list of one. */
static List *
items_of(Argument *argument)
{
	return argument->kind == TOKEN_SYMBOL ? argument->items : list_make1(argument);
}

static const char *
take_key(List *arguments, Hint *hint)
{
	List *values = NIL;

	if (list_length(arguments) != list_length(hint->columns))
		return "expected one value for each column";
	foreach_ptr(const Argument, argument, arguments)
	{
		bool is_word = argument->kind == TOKEN_WORD && !argument->qualifier;

		if (is_word && strcmp(argument->value, "null") == 0)
			values = lappend(values, NULL);
		else if (argument->kind == TOKEN_NUMBER || argument->kind == TOKEN_STRING ||
				 (is_word &&
				  (strcmp(argument->value, "true") == 0 || strcmp(argument->value, "false") == 0)))
			values = lappend(values, argument->value);
		else
			return "a value must be a number, a quoted string, TRUE, FALSE or NULL";
	}
	hint->keys = lappend(hint->keys, values);
	return NULL;
}

static const char *
take_skew(List *arguments, Hint *hint)
{
	int count = list_length(arguments);
	List *keys;

	if (count < 1 || count > 3 || !take_names(list_make1(linitial(arguments)), &hint->relations) ||
		(count > 1 && !take_names(items_of(lsecond(arguments)), &hint->columns)))
		return "expected a table, then optionally its columns, then optionally their values";
	if (count < 3)
		return NULL;

	/* For several columns, (1, 2) is one key and ((1, 2), (3, 4)) is two. */
	keys = items_of(lthird(arguments));
	if (list_length(hint->columns) > 1 && ((Argument *) linitial(keys))->kind != TOKEN_SYMBOL)
		return take_key(keys, hint);

	if (list_length(keys) > MAX_HINT_VALUES)
		return psprintf("it lists more than %d values", MAX_HINT_VALUES);
	foreach_ptr(Argument, key, keys)
	{
		const char *fault = take_key(items_of(key), hint);

		if (fault)
			return fault;
	}
	return NULL;
}

static const char *
take_arguments(List *arguments, Hint *hint)
{
	if (is_join_hint(hint))
		return arguments != NIL && take_names(arguments, &hint->relations) ?
				   NULL :
				   "expected one or more table names or aliases";
	if (is_partitioning_hint(hint))
		return take_partitioning(arguments, hint);
	if (hint->kind == HINT_SKEW)
		return take_skew(arguments, hint);
	return arguments == NIL ? NULL : "expected no arguments";
}

/* Passes over the rest of a faulty hint, and over anything else that cannot start one. */
static void
skip_to_next_hint(Parser *parser)
{
	const Token *token = &parser->lexer->token;

	while (token->kind != TOKEN_END &&
		   (parser->depth > 0 || (token->kind != TOKEN_WORD && token->symbol != ',')))
		advance(parser);
}

/* Reads one hint, or whatever stands in its place, and returns the cause of a fault, or NULL. */
static const char *
read_hint(Parser *parser, Hint *hint)
{
	Lexer *lexer = parser->lexer;
	Token first = lexer->token;
	List *arguments = NIL;
	const char *fault = NULL;

	if (first.kind == TOKEN_WORD)
		advance(parser);

	if (first.kind == TOKEN_WORD && !look_up_hint(&first, &hint->kind))
		fault = "there is no such hint";
	else if (first.kind != TOKEN_WORD ||
			 (accept_symbol(parser, '(') && !accept_symbol(parser, ')') &&
			  !read_list(parser, &arguments)))
		fault = describe_syntax_error(lexer);

	if (fault)
		skip_to_next_hint(parser);
	hint->text = abridge(lexer->text + first.start, lexer->previous_end - first.start);
	return fault ? fault : take_arguments(arguments, hint);
}

/* pg_hint_plan reads the same comments, and reports those that are neither its own nor ours. */
static bool
pg_hint_plan_is_on(void)
{
	const char *value = GetConfigOption("pg_hint_plan.enable_hint", true, false);

	return value && strcmp(value, "on") == 0;
}

static List *
parse_comment(const char *comment)
{
	int length = (int) strlen(comment);
	Parser parser = {0};
	List *hints = NIL;
	int read_up_to = 0;

	if (length > MAX_HINT_COMMENT_BYTES)
	{
		warn_hint_ignored(abridge(comment, MAX_HINT_COMMENT_BYTES),
						  psprintf("the comment is longer than %d bytes", MAX_HINT_COMMENT_BYTES));
		return NIL;
	}

	parser.lexer = lexer_create(comment);
	while (parser.lexer->token.kind != TOKEN_END)
	{
		Hint *hint;
		const char *fault;

		if (accept_symbol(&parser, ','))
			continue;
		hint = palloc0(sizeof(Hint));
		fault = read_hint(&parser, hint);
		if (fault && read_up_to == 0 && pg_hint_plan_is_on())
			return NIL;
		if (fault && parser.lexer->error && parser.depth > 0)
			break;
		if (fault)
			warn_hint_ignored(hint->text, fault);
		else
			hints = lappend(hints, hint);
		read_up_to = parser.lexer->token.start;
	}

	if (parser.lexer->error)
		warn_hint_ignored(abridge(comment + read_up_to, length - read_up_to),
						  abridge(parser.lexer->error, (int) strlen(parser.lexer->error)));
	else if (read_up_to == 0)
		warn_hint_ignored("/*+ */", "the comment is empty");
	return hints;
}

List *
parse_hints(List *comments)
{
	List *hints = NIL;
	int names = 0;
	int values = 0;

	foreach_ptr(const char, comment, comments)
	{
		CHECK_FOR_INTERRUPTS();
		foreach_ptr(Hint, hint, parse_comment(comment))
		{
			names += Max(list_length(hint->relations) + list_length(hint->columns), 1);
			values += list_length(hint->keys);
			if (names > MAX_BLOCK_HINT_NAMES || values > MAX_BLOCK_HINT_VALUES)
			{
				warn_hint_ignored(
					psprintf("%s and any after it", hint->text),
					psprintf("a query block's hints may list at most %d names and %d values",
							 MAX_BLOCK_HINT_NAMES, MAX_BLOCK_HINT_VALUES));
				return hints;
			}
			hints = lappend(hints, hint);
		}
	}
	return hints;
}

void
warn_of_misplaced_hints(const char *comment)
{
	Parser parser = {.lexer = lexer_create(comment)};

	while (parser.lexer->token.kind != TOKEN_END)
	{
		Token first = parser.lexer->token;
		Hint hint = {0};
		const char *fault;

		if (accept_symbol(&parser, ','))
			continue;
		fault = read_hint(&parser, &hint);

		/* pg_hint_plan has a MergeJoin too, but its names have no commas between them. */
		if (look_up_hint(&first, &hint.kind) && !(fault && strcmp(first.value, "mergejoin") == 0))
			warn_hint_ignored(
				hint.text, "its comment must come straight after SELECT, UPDATE, DELETE or MERGE");
	}
}
