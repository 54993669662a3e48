/*
 * hot_keys.h
 *	  What "hot" means, and the hot keys that the statistics predict.
 */
#ifndef SKEWSALT_STATS_HOT_KEYS_H
#define SKEWSALT_STATS_HOT_KEYS_H

#include "stats/visibility.h"

typedef struct HotKey
{
	List *values;  /* a Const for each key column; NIL if the user may not see them */
	double share;  /* of the input's rows */
	bool declared; /* by a DeclaredSkew */
	int salts;	   /* from salt_count(); a join replaces it with its own estimate */
} HotKey;

/* A hint's claim that a table, a column or some of its values are hot. */
typedef struct DeclaredSkew
{
	Index relid;	   /* range table index in the query block */
	AttrNumber attnum; /* InvalidAttrNumber for any column */
	List *values;	   /* Consts of the column's type; may be NIL */
} DeclaredSkew;

typedef struct KeySkew
{
	List *hot_keys;		 /* HotKey, hottest first */
	bool has_statistics; /* for every key column */
	bool stale;			 /* a key's table is unanalyzed or has grown far past its statistics */
	bool declared;		 /* a DeclaredSkew covers a key column */
	bool visible;		 /* the current user may see the key's values */
	List *sources;		 /* what the key is computed from, for may_see_sources() */
	List *row_sources;	 /* what selects the rows, and so the keys that turn out hot */
} KeySkew;

extern bool share_is_hot(double share);
extern Const *make_key_value(Oid type, Datum value, bool isnull);

/* The number of salt values for a key with this share of its node's work. */
extern int salt_count(double share);

/* The skew of a key made of these expressions.  declared_skew is a list of DeclaredSkew. */
extern KeySkew estimate_key_skew(PlannerInfo *root, List *key_exprs, List *declared_skew);

/* The skew of a table's column; of its whole tree if it has children. */
extern KeySkew estimate_column_skew(Oid relid, AttrNumber attnum);

#endif
