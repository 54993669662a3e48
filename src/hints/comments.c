/*
 * comments.c
 *	  Finds the query blocks and the hint comments in a statement's text.
 *
 * Core's scanner drops comments, so we look for them in the gaps between its tokens.  That leaves
 * every rule of quoting to the scanner.
 */
#include "postgres.h"

#include "compat.h"
#include "hints/hint.h"
#include "hints/lexer.h"

#define HINT_OPENER "/*+"
#define HINT_OPENER_LENGTH 3
#define COMMENT_MARK_LENGTH 2

/* The query's part of the source.  A query inside EXPLAIN and the like knows of no bounds. */
static int
statement_bounds(const Query *query, const char *source, int *length)
{
	int start = Max(query->stmt_location, 0);

	if (query->stmt_location >= 0 && query->stmt_len > 0)
		*length = query->stmt_len;
	else
		*length = (int) strlen(source + start);

	/* Leading comments may lie outside its bounds, and are its own if it comes first. */
	if (memchr(source, ';', start) != NULL)
		return start;
	*length += start;
	return 0;
}

bool
may_have_hints(const Query *query, const char *source)
{
	int length;
	int start = statement_bounds(query, source, &length);

	/* Every statement comes here, and memchr() is much the faster. */
	return memchr(source + start, '+', length) != NULL &&
		   memmem(source + start, length, HINT_OPENER, HINT_OPENER_LENGTH) != NULL;
}

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The scanner has passed over this comment, so it is known to end. */
static const char *
skip_block_comment(const char *cursor)
{
	int depth = 0;

	do
	{
		int step = starts_with(cursor, "/*") - starts_with(cursor, "*/");

		depth += step;
		cursor += step ? COMMENT_MARK_LENGTH : 1;
	} while (depth > 0);
	return cursor;
}

/* The insides of the hint comments just before the current token. */
static List *
comments_before_token(const Lexer *lexer)
{
	const char *cursor = lexer->text + lexer->previous_end;
	List *comments = NIL;

	while (cursor < lexer->text + lexer->token.start)
	{
		if (starts_with(cursor, "--"))
			cursor += strcspn(cursor, "\r\n");
		else if (starts_with(cursor, "/*"))
		{
			const char *inside = cursor + HINT_OPENER_LENGTH;
			bool is_hint = starts_with(cursor, HINT_OPENER);

			cursor = skip_block_comment(cursor);
			if (is_hint)
				comments =
					lappend(comments, pnstrdup(inside, cursor - COMMENT_MARK_LENGTH - inside));
		}
		else
			cursor++;
	}
	return comments;
}

/* open_blocks has a TextBlock or NULL for each level of parentheses. */
static void
end_innermost_block(List *open_blocks, int end)
{
	TextBlock *block = llast(open_blocks);

	if (block)
		block->end = end;
	llast(open_blocks) = NULL;
}

/* The other words may be names, or parts of FOR UPDATE and the like, but a write is in no block. */
static bool
opens_block(const char *word, const List *open_blocks)
{
	if (strcmp(word, "select") == 0)
		return true;
	foreach_ptr(const TextBlock, block, open_blocks)
	{
		if (block != NULL)
			return false;
	}
	return strcmp(word, "update") == 0 || strcmp(word, "delete") == 0 || strcmp(word, "merge") == 0;
}

/* Reads up to the next semicolon outside parentheses.  The lexer's text starts at offset. */
static StatementText
scan_to_semicolon(Lexer *lexer, int offset)
{
	StatementText statement = {0};
	List *open_blocks = list_make1(NULL);
	TextBlock *just_opened = NULL;

	for (;; lexer_advance(lexer))
	{
		const Token *token = &lexer->token;
		List *comments = comments_before_token(lexer);

		if (just_opened)
			just_opened->comments = comments;
		else
			statement.misplaced_comments = list_concat(statement.misplaced_comments, comments);
		just_opened = NULL;

		if (token->kind == TOKEN_END || (token->symbol == ';' && list_length(open_blocks) == 1))
			return statement;

		if (token->symbol == '(')
			open_blocks = lappend(open_blocks, NULL);
		else if (token->symbol == ')' && list_length(open_blocks) > 1)
		{
			end_innermost_block(open_blocks, offset + token->start);
			open_blocks = list_delete_last(open_blocks);
		}
		else if (token->kind == TOKEN_WORD && opens_block(token->value, open_blocks))
		{
			end_innermost_block(open_blocks, offset + token->start);
			just_opened = palloc_copy(
				(TextBlock){.start = offset + token->start, .end = PG_INT32_MAX, .taken_at = -1});
			llast(open_blocks) = just_opened;
			statement.blocks = lappend(statement.blocks, just_opened);
		}
	}
}

StatementText
scan_statement(const Query *query, const char *source, int location)
{
	int length;
	int offset = statement_bounds(query, source, &length);
	Lexer *lexer = lexer_create(pnstrdup(source + offset, length));

	for (;; lexer_advance(lexer))
	{
		StatementText statement = scan_to_semicolon(lexer, offset);

		if (lexer->token.kind == TOKEN_END || offset + lexer->token.start > location)
			return statement;
	}
}

TextBlock *
find_text_block(const StatementText *statement, int location)
{
	for (int i = list_length(statement->blocks) - 1; i >= 0; i--)
	{
		TextBlock *block = list_nth(statement->blocks, i);

		if (block->start <= location && location < block->end)
			return block;
	}
	return NULL;
}
