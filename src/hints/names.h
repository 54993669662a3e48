/*
 * names.h
 *	  Looks up the relations and columns that a hint names in its query block.
 *
 * A function that finds nothing, or too much, warns and returns NULL or zero.
 */
#ifndef SKEWSALT_HINTS_NAMES_H
#define SKEWSALT_HINTS_NAMES_H

#include "nodes/parsenodes.h"

#include "hints/hint.h"

extern RangeTblEntry *find_hinted_relation(Query *block, const Hint *hint, const HintName *name);
extern AttrNumber find_hinted_column(RangeTblEntry *rte, const Hint *hint, const HintName *name);

/* The target entry for an output column or a column of FROM.  It may be added as a junk entry. */
extern TargetEntry *find_hinted_output(Query *block, const Hint *hint, const HintName *name,
									   bool *depends_on_role);

/* A Var for a column of FROM, as a clause beneath every outer join would have it. */
extern Var *make_column_var(Query *block, RangeTblEntry *rte, AttrNumber attnum);

#endif
