/*
 * lexer.c
 *	  Core's scanner, with token extents and without errors.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "hints/lexer.h"

/* The token codes that parser/scanner.h promises, but does not define. */
enum
{
	CORE_IDENT = 258,
	CORE_FCONST = 260,
	CORE_SCONST = 261,
	CORE_ICONST = 266,
};

/* No word is short enough to be looked up in this list, so keywords scan as names. */
static const ScanKeywordList no_keywords = {.max_kw_len = 0};

static void
scan_token(Lexer *lexer)
{
	core_YYSTYPE value;
	int start;
	int code = core_yylex(&value, &start, lexer->scanner);
	Token token = {.kind = TOKEN_SYMBOL};

	if (code == 0)
	{
		start = (int) lexer->scanner_state.scanbuflen;
		lexer->token = (Token){.kind = TOKEN_END, .start = start, .end = start};
		return;
	}

	/* The scanner ends the current token with a zero byte in its copy of the text. */
	token.start = start;
	token.end = start + (int) strlen(lexer->scanner_state.scanbuf + start);

	switch (code)
	{
		case CORE_IDENT:
			token.kind = lexer->text[start] == '"' ? TOKEN_QUOTED_NAME : TOKEN_WORD;
			token.value = value.str;
			break;
		case CORE_SCONST:
			token.kind = TOKEN_STRING;
			token.value = value.str;
			break;
		case CORE_FCONST:
		case CORE_ICONST:
			token.kind = TOKEN_NUMBER;
			token.value = pnstrdup(lexer->text + start, token.end - start);
			break;
		default:
			if (token.end == start + 1)
				token.symbol = lexer->text[start];
			break;
	}
	lexer->token = token;
}

Lexer *
lexer_create(const char *text)
{
	Lexer *lexer = palloc0(sizeof(Lexer));

	lexer->text = text;
	lexer->scanner = scanner_init(text, &lexer->scanner_state, &no_keywords, NULL);
	lexer->scanner_state.escape_string_warning = false;
	lexer_advance(lexer);
	return lexer;
}

void
lexer_advance(Lexer *lexer)
{
	MemoryContext context = CurrentMemoryContext;

	CHECK_FOR_INTERRUPTS();
	if (lexer->error)
		return;
	lexer->previous_end = lexer->token.end;

	/* The scanner holds nothing but memory, so its errors need no subtransaction. */
	PG_TRY();
	{
		scan_token(lexer);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
			category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_FEATURE_NOT_SUPPORTED)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		lexer->error = CopyErrorData()->message;
		FlushErrorState();
		lexer->token =
			(Token){.kind = TOKEN_END, .start = lexer->previous_end, .end = lexer->previous_end};
	}
	PG_END_TRY();
}
