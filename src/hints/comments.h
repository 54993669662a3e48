/*
 * comments.h
 *	  Finds the query blocks and the hint comments in a statement's text.
 */
#ifndef SKEWSALT_HINTS_COMMENTS_H
#define SKEWSALT_HINTS_COMMENTS_H

#include "nodes/parsenodes.h"

/* From a SELECT to the next one at its depth, or to the parenthesis that closes around it. */
typedef struct TextBlock
{
	int start; /* byte offsets in the source string, as in a node's location */
	int end;
	List *comments; /* the insides of the hint comments straight after SELECT */
} TextBlock;

typedef struct StatementText
{
	List *blocks;			  /* TextBlock, in order of start */
	List *misplaced_comments; /* the insides of all other hint comments */
} StatementText;

/* A quick test, true for every statement that has a hint. */
extern bool may_have_hints(const Query *query, const char *source);

/* The source may hold several statements.  location is in the one that is wanted, or is -1. */
extern StatementText scan_statement(const Query *query, const char *source, int location);

/* The innermost block around the location, or NULL. */
extern TextBlock *find_text_block(const StatementText *statement, int location);

#endif
