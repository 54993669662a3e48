/*
 * lexer.h
 *	  Core's scanner, with token extents and without errors.
 */
#ifndef SKEWSALT_HINTS_LEXER_H
#define SKEWSALT_HINTS_LEXER_H

#include "parser/scanner.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD, /* a keyword or an unquoted name, in lower case */
	TOKEN_QUOTED_NAME,
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_SYMBOL, /* anything else */
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	char *value; /* of a word, a name, a string or a number */
	char symbol; /* a symbol of one character, otherwise zero */
	int start;	 /* byte offsets in the text */
	int end;
} Token;

typedef struct Lexer
{
	const char *text;
	Token token;	  /* the current one */
	int previous_end; /* only white space and comments lie between here and the token */
	char *error;	  /* why the tokens ended before the text did, or NULL */
	core_yyscan_t scanner;
	core_yy_extra_type scanner_state;
} Lexer;

/* Starts on the first token. */
extern Lexer *lexer_create(const char *text);
extern void lexer_advance(Lexer *lexer);

#endif
